/*
 * feed_store.c
 *		Keeps feeds in the system catalogs.
 *
 * Each feed is a foreign server of the extension's wrapper, which has no handler.
 * A table would be published by FOR ALL TABLES, but no output plugin is given the
 * rows of pg_foreign_server.  Decoding reads them as of each change, the server
 * announces when one changes, and standbys and pg_upgrade keep them.
 *
 * The server's option "name" has the feed's name, "options" its options as an
 * array, and the others its memory.  That can be large, so a feed with auto-identity
 * is marked by giving its server a type.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "base/closest_match.h"
#include "feeds/feed_store.h"
#include "lookup/catalog_scan.h"

#define SERVER_PREFIX "filterdecode feed "

/* Far more than a server can have slots for. */
#define MAX_FEEDS 10000

/* Of a name that is too long, the server's name has this much, and then a hash. */
#define KEPT_NAME_LENGTH 24

/* The name of the foreign server that holds a feed. */
char *
feed_store_server_name(const char *name)
{
	uint64 hash = 0;

	if (strlen(SERVER_PREFIX) + strlen(name) < NAMEDATALEN)
		return psprintf(SERVER_PREFIX "%s", name);

	/* By characters, since hashing bytes would depend on the machine's byte order. */
	for (const char *c = name; *c != '\0'; c++)
		hash = hash_bytes_uint32_extended((unsigned char) *c, hash);
	return psprintf(SERVER_PREFIX "%.*s %016llx",
					KEPT_NAME_LENGTH,
					name,
					(unsigned long long) hash);
}

/* Is the row one of our wrapper's?  Anybody can give another wrapper's server such a name. */
static bool
is_feed(HeapTuple tuple)
{
	Form_pg_foreign_server server = (Form_pg_foreign_server) GETSTRUCT(tuple);

	return strncmp(NameStr(server->srvname), SERVER_PREFIX, strlen(SERVER_PREFIX)) == 0 &&
		   server->srvfdw == get_foreign_data_wrapper_oid(EXTENSION_NAME, true);
}

/* The stamp of a feed as a snapshot sees it, or the catalog snapshot if that is NULL. */
FeedStamp
feed_store_stamp(const char *name, const SnapshotData *snapshot)
{
	Relation catalog = table_open(ForeignServerRelationId, AccessShareLock);
	FeedStamp stamp = {0};
	NameData server;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	namestrcpy(&server, feed_store_server_name(name));
	ScanKeyInit(&key,
				Anum_pg_foreign_server_srvname,
				BTEqualStrategyNumber,
				F_NAMEEQ,
				NameGetDatum(&server));
	scan = systable_beginscan(catalog,
							  ForeignServerNameIndexId,
							  true,
							  unconstify(SnapshotData *, snapshot),
							  1,
							  &key);
	tuple = systable_getnext(scan);

	/* The wrapper is looked up in the present, where it may have gone with the feed. */
	if (HeapTupleIsValid(tuple) &&
		(is_feed(tuple) ||
		 !SearchSysCacheExists1(FOREIGNDATAWRAPPEROID,
								ObjectIdGetDatum(
									((Form_pg_foreign_server) GETSTRUCT(tuple))->srvfdw))))
		stamp = (FeedStamp){HeapTupleHeaderGetRawXmin(tuple->t_data), tuple->t_self};
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return stamp;
}

/* Makes an option. */
static DefElem *
make_option(const char *name, const char *value)
{
	return makeDefElem(pstrdup(name), (Node *) makeString(pstrdup(value)), -1);
}

/* Raises the error for a feed that feed_store_write() did not leave so. */
static void
report_malformed(const char *server)
{
	ereport(ERROR,
			errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("server \"%s\" does not hold a feed", server),
			errhint("Change a feed only with filterdecode.set_feed()."));
}

/* Reads the text of an array of names and values into DefElems. */
static List *
parse_options(const char *server, char *literal)
{
	ArrayType *array = DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, literal, TEXTOID, -1));
	List *options = NIL;
	Datum *items;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	if (count % 2 != 0)
		report_malformed(server);
	for (int i = 0; i < count; i += 2)
		options =
			lappend(options,
					make_option(TextDatumGetCString(items[i]), TextDatumGetCString(items[i + 1])));
	return options;
}

/* The reverse of that. */
static char *
print_options(List *options)
{
	ArrayBuildState *items = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);
		const char *pair[] = {option->defname, defGetString(option)};

		for (size_t i = 0; i < lengthof(pair); i++)
			accumArrayResult(items,
							 CStringGetTextDatum(pair[i]),
							 false,
							 TEXTOID,
							 CurrentMemoryContext);
	}
	return OidOutputFunctionCall(F_ARRAY_OUT, makeArrayResult(items, CurrentMemoryContext));
}

/* Makes a Feed of a server's options.  Its name goes into paths, so must be that asked for. */
static Feed *
feed_of_server(const ForeignServer *server, const char *name)
{
	Feed *feed = palloc0(sizeof(Feed));
	char *options = NULL;
	ListCell *cell;

	foreach (cell, server->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, "name") == 0)
			feed->name = defGetString(option);
		else if (strcmp(option->defname, "options") == 0)
			options = defGetString(option);
		else
			feed->memory = lappend(feed->memory, option);
	}
	if (feed->name == NULL || strcmp(feed->name, name) != 0 || options == NULL)
		report_malformed(server->servername);
	feed->options = parse_options(server->servername, options);
	return feed;
}

/* Reads a feed under the catalog snapshot, or returns NULL if there is none. */
Feed *
feed_store_read(const char *name)
{
	if (!feed_stamp_is_valid(feed_store_stamp(name, NULL)))
		return NULL;
	return feed_of_server(GetForeignServerByName(feed_store_server_name(name), false), name);
}

/* The names of some feeds. */
List *
feed_store_names(FeedChoice choice)
{
	List *names = NIL;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan, ForeignServerRelationId, InvalidOid, 0, InvalidOid, NULL);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
	{
		bool isnull;
		Datum options = heap_getattr(tuple,
									 Anum_pg_foreign_server_srvoptions,
									 RelationGetDescr(scan.catalog),
									 &isnull);
		ListCell *cell;

		if (isnull || !is_feed(tuple) ||
			(choice == FEEDS_WITH_AUTO_IDENTITY &&
			 heap_attisnull(tuple, Anum_pg_foreign_server_srvtype, NULL)))
			continue;
		foreach (cell, untransformRelOptions(options))
			if (strcmp(lfirst_node(DefElem, cell)->defname, "name") == 0)
				names = lappend(names, defGetString(lfirst(cell)));
	}
	catalog_scan_end(&scan);
	return names;
}

/* Like feed_store_read(), but raises an error if there is none. */
Feed *
feed_store_require(const char *name)
{
	Feed *feed = feed_store_read(name);
	ClosestMatch closest = {.given = name};
	ListCell *cell;

	if (feed != NULL)
		return feed;
	foreach (cell, feed_store_names(ALL_FEEDS))
		closest_match_consider(&closest, lfirst(cell));
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("feed \"%s\" does not exist", name_excerpt(name)),
			closest_match_errhint(&closest, "Create it with filterdecode.set_feed()."));
}

/*
 * Locks a feed until the transaction ends: in ExclusiveLock mode to change it, else in
 * ShareLock.
 */
void
feed_store_lock(const char *name, LOCKMODE mode)
{
	Oid wrapper = get_foreign_data_wrapper_oid(EXTENSION_NAME, false);
	uint32 hash = hash_bytes((const unsigned char *) name, (int) strlen(name));

	/* A feed that does not exist yet has no OID to lock.  Sub-ID 0 is the wrapper itself. */
	LockDatabaseObject(ForeignDataWrapperRelationId, wrapper, 0, AccessShareLock);
	LockDatabaseObject(ForeignDataWrapperRelationId,
					   wrapper,
					   (uint16) (hash % PG_UINT16_MAX + 1),
					   mode);
}

/* Removes a feed, which must exist and be locked. */
void
feed_store_remove(const char *name)
{
	ObjectAddress server = {ForeignServerRelationId,
							get_foreign_server_oid(feed_store_server_name(name), false)};

	performDeletion(&server, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

/* Refuses a feed beyond the limit.  Those that others are adding at the same time do not count. */
static void
require_room(void)
{
	int count = 0;
	CatalogScan scan;
	HeapTuple tuple;

	catalog_scan_begin(&scan, ForeignServerRelationId, InvalidOid, 0, InvalidOid, NULL);
	while (HeapTupleIsValid(tuple = catalog_scan_next(&scan)))
		count += is_feed(tuple);
	catalog_scan_end(&scan);
	if (count >= MAX_FEEDS)
		ereport(
			ERROR,
			errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a database can have at most %d feeds", MAX_FEEDS),
			errhint(
				"Drop those that no slot needs. One feed with \"route-by\" serves many tenants."));
}

/*
 * Stores a locked feed in place of any of that name.  It belongs to the wrapper's
 * owner, so that no other role can alter it, or take it along when it is dropped.
 */
void
feed_store_write(const Feed *feed)
{
	ForeignDataWrapper *wrapper = GetForeignDataWrapperByName(EXTENSION_NAME, false);
	CreateForeignServerStmt create = {T_CreateForeignServerStmt,
									  .servername = feed_store_server_name(feed->name),
									  .servertype = feed->auto_identity ? "auto-identity" : NULL,
									  .fdwname = wrapper->fdwname};
	ObjectAddress server;
	Oid user;
	int security_context;

	create.options = list_concat(list_make2(make_option("name", feed->name),
											make_option("options", print_options(feed->options))),
								 feed->memory);
	if (feed_stamp_is_valid(feed_store_stamp(feed->name, NULL)))
		feed_store_remove(feed->name);
	else
		require_room();

	/* After an error, the abort restores the user. */
	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(wrapper->owner, security_context | SECURITY_LOCAL_USERID_CHANGE);
	server = CreateForeignServer(&create);
	SetUserIdAndSecContext(user, security_context);

	/* It goes with the extension, which feed_guard.c keeps while the slot exists. */
	recordDependencyOn(&server,
					   &(ObjectAddress){ForeignDataWrapperRelationId, wrapper->fdwid},
					   DEPENDENCY_AUTO);
	CommandCounterIncrement();
}
