/*
 * slot_lookup.h
 *		Looks at a replication slot that somebody else may be using.
 */
#ifndef FILTERDECODE_SLOT_LOOKUP_H
#define FILTERDECODE_SLOT_LOOKUP_H

#include "replication/slot.h"

extern bool slot_lookup(const char *name, ReplicationSlotPersistentData *data);
extern bool slot_loads_this_plugin(const ReplicationSlotPersistentData *data);

#endif
