/*
 * slot_lookup.c
 *		Looks at a replication slot that somebody else may be using.
 */
#include "postgres.h"

#include "fmgr.h"

#include "lookup/slot_lookup.h"

/* Copies a slot's data without acquiring it.  Returns false if there is no such slot. */
bool
slot_lookup(const char *name, ReplicationSlotPersistentData *data)
{
	ReplicationSlot *slot;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	slot = SearchNamedReplicationSlot(name, false);
	if (slot != NULL)
	{
		SpinLockAcquire(&slot->mutex);
		*data = slot->data;
		SpinLockRelease(&slot->mutex);
	}
	LWLockRelease(ReplicationSlotControlLock);
	return slot != NULL;
}

/*
 * Does a slot's plugin name load this library?  Another plugin's name does where
 * "dynamic_library_path" has the stand-in folder.
 */
bool
slot_loads_this_plugin(const ReplicationSlotPersistentData *data)
{
	const char *symbol = "_PG_output_plugin_init";
	const char *plugin = NameStr(data->plugin);

	if (strcmp(plugin, "filterdecode") == 0)
		return true;
	if (strcmp(Dynamic_library_path, "$libdir") == 0 ||
		(strcmp(plugin, "pgoutput") != 0 && strcmp(plugin, "wal2json") != 0))
		return false;
	return load_external_function(plugin, symbol, false, NULL) ==
		   load_external_function("$libdir/filterdecode", symbol, true, NULL);
}
