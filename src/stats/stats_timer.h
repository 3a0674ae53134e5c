/*
 * stats_timer.h
 *		Decides when a walsender writes its slot's statistics.
 */
#ifndef FILTERDECODE_STATS_TIMER_H
#define FILTERDECODE_STATS_TIMER_H

#include <signal.h>

#include "stats/stats_file.h"

extern volatile sig_atomic_t stats_timer_expired;

extern void stats_timer_attach(const SlotStats *stats);
extern void stats_timer_start(void);
extern void stats_timer_flush(void);

/* Writes the statistics if they have waited long enough.  Call it often, busy or idle. */
static inline void
stats_timer_check(void)
{
	if (unlikely(stats_timer_expired))
		stats_timer_flush();
}

#endif
