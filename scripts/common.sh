# shellcheck shell=bash
# Set-up that the scripts share.  It installs missing Debian packages, and keeps
# a private PostgreSQL tree for each major, so that no existing cluster is
# touched and the plugin never lands in a system folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Newest first.
majors=(18 17 16 15)

# Debian's Python packages are installed for this interpreter only.
export PYTHON=/usr/bin/python3

# A make that a script starts is no part of the make that started the script.
unset MAKEFLAGS MAKELEVEL MFLAGS

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" > /dev/null; }

version() {
	sed -n "s/^default_version = '\(.*\)'$/\1/p" "$root/filterdecode.control"
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	else
		have sudo || die "this needs root or sudo: $*"
		sudo "$@"
	fi
}

apt_update_once() {
	[ -z "${apt_updated:-}" ] || return 0
	have apt-get || die "this script needs Debian or Ubuntu; elsewhere, use \"make install\""
	say "Updating apt's package lists"
	as_root apt-get update -qq >&2 || say "Going on with the lists that apt has"
	apt_updated=yes
}

is_installed() {
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2> /dev/null)" = installed ]
}

apt_lists() {
	LC_ALL=C apt-cache policy "$1" 2> /dev/null | grep 'Candidate: [0-9]' > /dev/null
}

apt_offers() {
	is_installed "$1" || apt_lists "$1" || { have apt-get && apt_update_once && apt_lists "$1"; }
}

# Left alone, a server package creates a cluster and starts it on port 5432.
apt_install() (
	local override=/etc/postgresql-common/createcluster.d/filterdecode-$$.conf

	if [[ " $* " =~ \ postgresql-[0-9]+\  ]]; then
		trap 'as_root rm -f "$override"' EXIT
		as_root install -D -m 644 /dev/null "$override"
		echo 'create_main_cluster = false' | as_root tee "$override" > /dev/null
	fi
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
		-o DPkg::Lock::Timeout=300 --no-install-recommends --no-upgrade --no-remove "$@" > /dev/null
)

need_packages() {
	local package missing=()

	for package in "$@"; do
		is_installed "$package" || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	apt_update_once
	say "Installing with apt-get: ${missing[*]}"
	apt_install "${missing[@]}" || die "apt-get could not install ${missing[*]}"
}

# The newest supported major that is installed, else that can be had.
default_major() {
	local source major

	for source in is_installed apt_offers; do
		for major in "${majors[@]}"; do
			"$source" "postgresql-$major" && echo "$major" && return
		done
	done
	have micromamba || die "apt offers none of PostgreSQL ${majors[*]}; install micromamba to get one"
	echo "${majors[0]}"
}

# Outside the checkout, which the unprivileged user of a server started by root
# may be unable to read.
work_base() {
	local base=${FILTERDECODE_WORK:-/var/tmp/filterdecode-$(id -u)}

	(umask 022 && mkdir -p "$base")
	if [ -L "$base" ] || [ ! -O "$base" ]; then
		die "$base belongs to someone else; set FILTERDECODE_WORK"
	fi
	(cd "$base" && pwd)
}

# Each checkout has its own, which names the checkout.
work_folder() {
	local folder

	folder=$(work_base) || exit
	folder+=/$(printf '%s' "$root" | cksum | cut -d ' ' -f 1)
	(umask 022 && mkdir -p "$folder")
	[ -L "$folder/checkout" ] || ln -sfn "$root" "$folder/checkout"
	echo "$folder"
}

remove_orphaned_work_folders() {
	local base link

	base=$(work_base) || exit
	for link in "$base"/[0-9]*/checkout; do
		if [ -L "$link" ] && [ ! -e "$link" ]; then
			say "Removing $(dirname "$link"), as $(readlink "$link") is gone"
			rm -rf "$(dirname "$link")"
		fi
	done
}

# Debian's tree finds its parts relative to the binaries, so a copy runs.  A
# filterdecode that is installed on the system is left out.
copy_debian_tree() {
	local major=$1 tree=$2

	mkdir -p "$tree"
	(cd / && find -L usr/{lib,share}/postgresql/"$major" \
		\( -name 'filterdecode*' -o -name bitcode -o -name man \) -prune -o -type f -print0 |
		xargs -0 cp -Lu --parents -t "$tree")
	ln -sfn /usr/include "$tree/usr/include"
}

# The header is written last, so it also marks a finished tree.
is_conda_tree() { [ -e "$1/include/xlocale.h" ]; }

# conda-forge's builds cannot be moved, so the environment is the private tree.
create_conda_tree() {
	local major=$1 tree=$2

	have micromamba || return 1
	say "Installing PostgreSQL $major from conda-forge into $tree"
	rm -rf "$tree"
	micromamba create -y -q -p "$tree" -c conda-forge "postgresql=$major" >&2 || return 1

	# Its headers ask for this, which current C libraries have dropped.
	echo '#include <locale.h>' > "$tree/include/xlocale.h"
}

# Sets PG_BINDIR, and the array make_args for building against that server.
# Further arguments are Debian packages that go with Debian's server.  Returns
# false only if the major is not to be had.
find_server() {
	local major=$1 tree
	shift

	[[ " ${majors[*]} " == *" $major "* ]] || die "PG_MAJOR is \"$major\", not one of ${majors[*]}"
	umask 022
	tree=$(work_folder)/pg$major || exit
	remove_orphaned_work_folders
	need_packages gcc make libc6-dev
	if ! is_conda_tree "$tree" && apt_offers "postgresql-$major"; then
		need_packages "postgresql-$major" "postgresql-server-dev-$major" "$@"
		copy_debian_tree "$major" "$tree" || die "could not copy PostgreSQL $major into $tree"
		PG_BINDIR=$tree/usr/lib/postgresql/$major/bin
		make_args=()
	else
		is_conda_tree "$tree" || create_conda_tree "$major" "$tree" || return 1
		PG_BINDIR=$tree/bin

		# The recorded compiler and flags are those of conda's own toolchain.
		make_args=(CC=gcc "CFLAGS=$("$PG_BINDIR/pg_config" --cflags |
			sed -e 's/-Wmissing-variable-declarations//' -e 's/-m\(arch\|tune\)=[^ ]*//g') \$(COPT)")
	fi
	export PG_BINDIR
	make_args+=("PG_CONFIG=$PG_BINDIR/pg_config")
}

get_server() {
	find_server "$@" || die "neither apt nor micromamba (conda-forge) could provide PostgreSQL $1"
}

# Runs make in build/NAME, against the server that get_server chose.  The path
# is relative because make cannot cope with a space in the checkout's.
make_in() {
	local folder=$root/build/$1
	shift

	mkdir -p "$folder"
	make -s -j "$(nproc)" -C "$folder" -f "$(realpath --relative-to="$folder" "$root/Makefile")" \
		"${make_args[@]}" "$@" >&2
}

build_plugin() { make_in "$@" install; }

need_python_test_packages() {
	need_packages python3-pytest python3-pytest-xdist python3-psycopg2 python3-hypothesis
}

# For a script of several steps that all run, whichever of them fail.
outcomes=()

step() {
	local name=$1 started=$SECONDS outcome=passed
	shift

	say "== $name"
	"$@" || outcome=FAILED
	outcomes+=("$outcome: $name ($((SECONDS - started)) s)")
}

skip() { outcomes+=("SKIPPED: $1 ($2)"); }

report_steps() {
	printf '%s\n' "" "${outcomes[@]}" >&2
	[[ ${outcomes[*]} != *FAILED:* ]]
}
