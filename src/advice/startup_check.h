/*
 * startup_check.h
 *		Reports at start what the catalogs already show to be wrong.
 */
#ifndef FILTERDECODE_STARTUP_CHECK_H
#define FILTERDECODE_STARTUP_CHECK_H

#include "plan/table_plan.h"

extern void startup_check_tables(const PlanEnv *env);
extern void startup_check_server(const RuleSet *rules);

#endif
