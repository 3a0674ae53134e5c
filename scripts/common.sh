# shellcheck shell=bash
# Set-up that the scripts share.  It installs missing Debian packages, and keeps
# a private PostgreSQL tree for each major, so that no existing cluster and no
# system folder is touched.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Debian's Python packages are installed for this interpreter only.
export PYTHON=/usr/bin/python3

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	else
		command -v sudo > /dev/null || die "this needs root or sudo: $*"
		sudo "$@"
	fi
}

apt_update_once() {
	[ -n "${apt_updated:-}" ] || as_root apt-get update -qq >&2
	apt_updated=yes
}

is_installed() {
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2> /dev/null)" = installed ]
}

need_packages() {
	local package missing=()

	for package in "$@"; do
		is_installed "$package" || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	say "Installing with apt-get: ${missing[*]}"
	apt_update_once
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends --no-upgrade "${missing[@]}" > /dev/null
}

# The newest supported major that is installed, else that apt offers.
default_major() {
	local major

	for major in 18 17 16 15; do
		is_installed "postgresql-$major" && echo "$major" && return
	done
	apt_update_once
	for major in 18 17 16 15; do
		apt_offers "$major" && echo "$major" && return
	done
	die "apt offers none of PostgreSQL 15 to 18; install micromamba and set PG_MAJOR"
}

apt_offers() {
	is_installed "postgresql-$1" || apt-cache policy "postgresql-$1" | grep 'Candidate: [0-9]' > /dev/null
}

can_get_major() {
	apt_offers "$1" || command -v micromamba > /dev/null
}

# Outside the checkout, which the unprivileged user of a server started by root
# may be unable to read.
work_folder() {
	local base=${FILTERDECODE_WORK:-/var/tmp/filterdecode-$(id -u)}

	(umask 022 && mkdir -p "$base")
	if [ -L "$base" ] || [ ! -O "$base" ]; then
		die "$base belongs to someone else; set FILTERDECODE_WORK"
	fi
	echo "$base/$(printf '%s' "$root" | cksum | cut -d ' ' -f 1)"
}

# Debian's tree finds its parts relative to the binaries, so a copy runs.
copy_debian_tree() {
	local major=$1 tree=$2

	mkdir -p "$tree/usr/lib/postgresql" "$tree/usr/share/postgresql"
	cp -rLu "/usr/lib/postgresql/$major" "$tree/usr/lib/postgresql/"
	cp -rLu "/usr/share/postgresql/$major" "$tree/usr/share/postgresql/"
	ln -sfn /usr/include "$tree/usr/include"
}

# conda-forge's builds cannot be moved, so the environment is the private tree.
create_conda_tree() {
	local major=$1 tree=$2

	[ ! -e "$tree/include/xlocale.h" ] || return 0
	say "Installing PostgreSQL $major from conda-forge into $tree"
	rm -rf "$tree"
	micromamba create -y -q -p "$tree" -c conda-forge "postgresql=$major" >&2 || return 1

	# Its headers ask for this, which current C libraries have dropped.
	echo '#include <locale.h>' > "$tree/include/xlocale.h"
}

# Sets PG_BINDIR, and the array make_args for building against that server.
get_server() {
	local major=$1 tree

	umask 022
	tree=$(work_folder)/pg$major
	need_packages gcc make libc6-dev
	if apt_offers "$major"; then
		need_packages "postgresql-$major" "postgresql-server-dev-$major"
		copy_debian_tree "$major" "$tree"
		PG_BINDIR=$tree/usr/lib/postgresql/$major/bin
		make_args=()
	else
		create_conda_tree "$major" "$tree" || return 1
		PG_BINDIR=$tree/bin

		# The recorded compiler and flags are those of conda's own toolchain.
		make_args=(CC=gcc "CFLAGS=$("$PG_BINDIR/pg_config" --cflags |
			sed -e 's/-Wmissing-variable-declarations//' -e 's/-m\(arch\|tune\)=[^ ]*//g') \$(COPT)")
	fi
	export PG_BINDIR
	make_args+=("PG_CONFIG=$PG_BINDIR/pg_config")
}

# Builds in build/NAME, and installs into the tree that get_server chose.
build_plugin() {
	local folder=$root/build/$1
	shift

	mkdir -p "$folder"
	env -u MAKEFLAGS -u MAKELEVEL make -s -j "$(nproc)" -C "$folder" -f "$root/Makefile" "${make_args[@]}" "$@" install >&2
}
