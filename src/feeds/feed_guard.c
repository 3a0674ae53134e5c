/*
 * feed_guard.c
 *		Keeps a slot from being left without its feed.
 *
 * This knows only the slots of this server.  A standby's are stopped by
 * feed_rules_refuse_drop() instead.
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "miscadmin.h"

#include "base/compat.h"
#include "feeds/feed_guard.h"
#include "feeds/feed_store.h"
#include "lookup/slot_lookup.h"

/* Refuses a feed for an existing slot that would ignore it. */
void
feed_guard_check_slot(const char *name)
{
	ReplicationSlotPersistentData slot;

	if (!slot_lookup(name, &slot))
		return;
	if (slot.database != MyDatabaseId)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("replication slot \"%s\" is not a logical slot of this database", name),
				errdetail("A feed applies only to a slot of its own database."),
				errhint("Connect to the slot's database, or choose another name."));

	/* Its reader may well have the stand-in folder, though we do not. */
	if (!slot_loads_this_plugin(&slot))
		ereport(
			WARNING,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("replication slot \"%s\" is for plugin \"%s\", which ignores feeds",
				   name,
				   NameStr(slot.plugin)),
			errhint(
				"Unless its reader uses the stand-in folder, create the slot again for plugin \"filterdecode\"."));
}

/* Refuses to go on with dropping a feed if its slot exists. */
void
feed_guard_refuse_if_in_use(const char *name)
{
	ReplicationSlotPersistentData slot;

	if (slot_lookup(name, &slot) && slot.database == MyDatabaseId)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot drop feed \"%s\" while its replication slot exists", name),
				errdetail("The slot would be left without rules."),
				errhint("Drop the slot first, with pg_drop_replication_slot()."));
}

/* Does a DROP statement name the feed's server, or something that takes all feeds along? */
static bool
drops_feed(const DropStmt *drop, const char *name)
{
	const char *target;

	switch (drop->removeType)
	{
		case OBJECT_EXTENSION:
		case OBJECT_FDW:
		case OBJECT_SCHEMA:
			target = EXTENSION_NAME;
			break;
		case OBJECT_FOREIGN_SERVER:
			target = feed_store_server_name(name);
			break;
		default:
			return false;
	}
	return list_member(drop->objects, makeString(unconstify(char *, target)));
}

COMPAT_SQL_FUNCTION(filterdecode_guard_feeds);

/* An event trigger on ddl_command_start, since none on sql_drop would outlive its extension. */
Datum
filterdecode_guard_feeds(PG_FUNCTION_ARGS)
{
	Node *statement;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function can only be called as an event trigger"));
	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	foreach (cell, IsA(statement, DropStmt) ? feed_store_names(ALL_FEEDS) : NIL)
		if (drops_feed((DropStmt *) statement, lfirst(cell)))
			feed_guard_refuse_if_in_use(lfirst(cell));
	PG_RETURN_VOID();
}
