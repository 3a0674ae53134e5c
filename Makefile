# "make", "make install" and "make installcheck" are PGXS's.  The other targets
# run scripts, so that they work before pg_config is installed.

here := $(dir $(firstword $(MAKEFILE_LIST)))

ifneq ($(abspath $(here)),$(CURDIR))
VPATH = $(here)
endif

MODULE_big = filterdecode
OBJS = $(patsubst $(here)%.c,%.o,$(sort $(wildcard $(addprefix $(here),*.c src/*/*.c src/*/*/*.c))))
PGFILEDESC = "filterdecode - logical decoding with row filters and masks"

EXTENSION = filterdecode
DATA = $(notdir $(wildcard $(here)filterdecode--*.sql))

REGRESS = $(sort $(basename $(notdir $(wildcard $(here)sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard $(here)specs/*.spec))))
ISOLATION_OPTS = --encoding=UTF8 --no-locale

# Before 16 every symbol is exported, where it could clash with the server's.
PG_CPPFLAGS = -I$(srcdir) -I$(srcdir)/src -DPGDLLEXPORT='__attribute__((visibility("default")))'
PG_CFLAGS = -fvisibility=hidden -Wextra -Wno-unused-parameter -Wno-missing-field-initializers

# Nothing here is worth inlining into a JIT-compiled query.
override with_llvm = no

PG_CONFIG ?= pg_config
SCRIPTED = demo test lint bench soak deb dist

ifneq ($(filter-out $(SCRIPTED),$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS was not found: install postgresql-server-dev-NN, set PG_CONFIG, or try "make demo")
endif
include $(PGXS)

# Take only sources from there, never the objects of a build in that folder.
ifdef VPATH
srcdir := $(srcdir)
override VPATH =
vpath %.c $(srcdir)
vpath %.control $(srcdir)
endif

# Says what the server lacks, where the tests would only show a long diff.
installcheck: check-server
.PHONY: check-server
check-server:
	@'$(bindir)/psql' -Xq -d postgres -v ON_ERROR_STOP=1 -v SHOW_CONTEXT=never -f $(srcdir)/scripts/check-server.sql

# PGXS tracks no header dependencies, and makes no folders in a VPATH build.
$(OBJS): $(wildcard $(addprefix $(here),*.h src/*/*.h src/*/*/*.h)) | folders
.PHONY: folders
folders:
	@mkdir -p $(sort $(dir $(OBJS)))

# A role whose dynamic_library_path is this folder gets filterdecode under any
# of these names.  The folder cannot be called "filterdecode": the server's
# search for a library tries the name without a suffix first.
STAND_IN = $(DESTDIR)$(pkglibdir)/filterdecode-stand-in
STAND_IN_LINKS = $(addsuffix $(DLSUFFIX),pgoutput wal2json filterdecode)

install: install-stand-in
uninstall: uninstall-stand-in

.PHONY: install-stand-in uninstall-stand-in
install-stand-in:
	$(MKDIR_P) '$(STAND_IN)'
	cd '$(STAND_IN)' && for link in $(STAND_IN_LINKS); do ln -sf ../$(shlib) $$link || exit; done

uninstall-stand-in:
	rm -f $(foreach link,$(STAND_IN_LINKS),'$(STAND_IN)/$(link)')
	test ! -d '$(STAND_IN)' || rmdir '$(STAND_IN)'

include $(here)client/client.mk
endif

.PHONY: $(SCRIPTED)
$(SCRIPTED):
	@$(here)scripts/$@
