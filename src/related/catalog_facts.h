/*
 * catalog_facts.h
 *		What the conditions on a parent's rows look up in the catalogs as they run.
 */
#ifndef FILTERDECODE_CATALOG_FACTS_H
#define FILTERDECODE_CATALOG_FACTS_H

#include "nodes/pg_list.h"

extern List *catalog_facts(List *conditions);
extern bool catalog_facts_hold(List *facts, List *conditions);

#endif
