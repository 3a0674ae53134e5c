/*
 * wal2json_options.h
 *		The options of wal2json 2.6.
 */
#ifndef FILTERDECODE_WAL2JSON_OPTIONS_H
#define FILTERDECODE_WAL2JSON_OPTIONS_H

#include "nodes/pg_list.h"

#include "base/option_spec.h"

typedef struct Wal2jsonOptions
{
	int version;

	bool include_transaction;
	bool include_xids;
	bool include_timestamp;
	bool include_origin;
	bool include_lsn;
	bool include_schemas;
	bool include_types;
	bool include_type_oids;
	bool include_typmod;
	bool include_domain_data_type;
	bool include_column_positions;
	bool include_not_null;
	bool include_default;
	bool include_pk;
	bool numbers_as_strings;
	bool pretty_print;
	bool write_in_chunks;

	List *add_tables;
	List *filter_tables;
	List *add_prefixes; /* NIL admits all */
	List *filter_prefixes;
	List *filter_origins; /* of ints */
} Wal2jsonOptions;

extern const OptionSpec wal2json_option_specs[];

#endif
