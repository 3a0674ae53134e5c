/*
 * catalog_snapshot.h
 *		Reads the present catalogs as of one moment.
 */
#ifndef FILTERDECODE_CATALOG_SNAPSHOT_H
#define FILTERDECODE_CATALOG_SNAPSHOT_H

#include "base/try_catch.h"

extern void catalog_snapshot_run(TryFunction function, void *arg);

#endif
