# The benchmark's server modules.  scripts/bench installs them into a private tree.

VPATH = $(dir $(firstword $(MAKEFILE_LIST)))

MODULES = bench_limits bench_usage

PG_CFLAGS = -Wextra -Wno-unused-parameter
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
