/*
 * screen_cache.h
 *		The screens of the tables, as of the record that is being read.
 */
#ifndef FILTERDECODE_SCREEN_CACHE_H
#define FILTERDECODE_SCREEN_CACHE_H

#include "pipeline/ddl_tracker.h"
#include "prefilter/screen.h"

typedef struct ScreenCache ScreenCache;

extern ScreenCache *screen_cache_create(DdlTracker *tracker);
extern uint64 screen_cache_epoch(const ScreenCache *cache);
extern bool screen_cache_refresh(ScreenCache *cache);
extern Screen *screen_cache_get(ScreenCache *cache, WalFile file);

#endif
