/*
 * resync_definition.h
 *		Notices DDL that changed a table while a resync had no lock on it.
 */
#ifndef FILTERDECODE_RESYNC_DEFINITION_H
#define FILTERDECODE_RESYNC_DEFINITION_H

typedef struct TableDefinition TableDefinition;

extern TableDefinition *resync_definition_read(Oid relid);
extern void resync_definition_check(const TableDefinition *before);

#endif
