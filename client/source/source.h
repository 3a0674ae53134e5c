/*
 * source.h
 *		The database that is copied, and the slot that serves the copy.
 */
#ifndef FILTERDECODE_SOURCE_H
#define FILTERDECODE_SOURCE_H

#include "access/xlogdefs.h"

#include "base/db.h"

typedef struct Source
{
	Endpoint *endpoint;
	Db *db; /* an ordinary connection, for short statements */
	const char *slot; /* also the feed's name */
	List options; /* that give the plugin the rule, as names and values in turn */
	bool may_omit_actions; /* the target keeps events, not rows, so the rule may leave some out */
} Source;

typedef struct Slot
{
	bool exists;
	bool is_ours; /* of this plugin and this database */
	bool is_lost; /* the WAL that it needs is gone */
	bool is_active;
	XLogRecPtr confirmed;
} Slot;

extern Source *source_connect(Endpoint *endpoint);
extern const char *source_system(const Source *source);
extern const char *source_timeline(const Source *source);
extern const char *source_database_oid(const Source *source);
extern bool source_is_standby(const Source *source);
extern void source_report_uncopied(const Source *source);
extern void source_install_extension(const Source *source);
extern XLogRecPtr source_current_position(const Source *source);
extern XLogRecPtr source_flushed_position(const Source *source);
extern XLogRecPtr source_reachable_position(const Source *source);
extern Slot source_slot(const Source *source);
extern void source_refuse_foreign_slot(const Source *source, Slot slot);
extern const char *source_find_gap(const Source *source, Slot slot, XLogRecPtr position,
								   bool is_same_timeline);
extern XLogRecPtr source_create_slot(const Source *source);
extern void source_await_slot(const Source *source);
extern void source_drop_slot(const Source *source);

#endif
