/*
 * survey.h
 *		Reports at start what the catalogs already show to be wrong.
 */
#ifndef FILTERDECODE_SURVEY_H
#define FILTERDECODE_SURVEY_H

#include "plan.h"

extern void survey_tables(const Planner *planner);

#endif
