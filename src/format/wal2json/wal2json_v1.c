/*
 * wal2json_v1.c
 *		wal2json's format 1: an object for each transaction.
 *
 * A row is a set of parallel arrays.  All but the last, which has the values,
 * make up its header, and that is constant unless the row leaves a column out.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "format/encode/json_string.h"
#include "format/encode/scalar.h"
#include "format/wal2json/wal2json.h"
#include "format/wal2json/wal2json_columns.h"

/* How far pretty-printing indents. */
typedef enum IndentLevel
{
	TOP_LEVEL,
	IN_TRANSACTION,
	IN_CHANGE_LIST,
	IN_CHANGE,
	IN_KEY,
} IndentLevel;

/* A buffer, and whether the JSON in it is pretty-printed. */
typedef struct JsonBuffer
{
	StringInfo out;
	bool pretty;
} JsonBuffer;

/* The names of a set of parallel arrays; NULL for those that it never has. */
typedef struct ArrayNames
{
	const char *object; /* that holds them, or NULL if the change does */
	const char *properties[NUM_PROPERTIES];
	const char *values;
} ArrayNames;

static const ArrayNames new_row_names = {
	NULL,
	{"columnnames",
	 "columntypes",
	 "columntypeoids",
	 "columnpositions",
	 "columnoptionals",
	 "columndefaults"},
	"columnvalues",
};
static const ArrayNames old_key_names = {"oldkeys",
										 {"keynames", "keytypes", "keytypeoids"},
										 "keyvalues"};
static const ArrayNames primary_key_names = {"pk", {"pknames", "pktypes"}, NULL};

/* Some of a shape's columns, by index. */
typedef struct ColumnSubset
{
	int count;
	int *columns;
} ColumnSubset;

/* A set of parallel arrays: the new row, or the old key. */
typedef struct ArrayGroup
{
	const ArrayNames *names;
	ColumnSubset all;
	Fragment header; /* for a row that has "all" */
} ArrayGroup;

/* A shape's constant text, escaped ahead of time. */
typedef struct PreparedShape
{
	Wal2jsonColumn *columns;
	Fragment openings[EVENT_DELETE + 1];
	ArrayGroup new_row;
	ArrayGroup old_key;
	Fragment primary_key;
	int *present; /* scratch space for the columns that one row has */
} PreparedShape;

/* Pairs a buffer with the pretty-print option. */
static inline JsonBuffer
make_buffer(const Wal2json *self, StringInfo out)
{
	return (JsonBuffer){out, self->options.pretty_print};
}

/* Indents a line, if pretty-printing. */
static inline void
indent(JsonBuffer buf, IndentLevel depth)
{
	if (buf.pretty)
		writer_append(buf.out, "\t\t\t\t", depth);
}

/* Ends a line, if pretty-printing. */
static inline void
break_line(JsonBuffer buf)
{
	if (buf.pretty)
		writer_append_char(buf.out, '\n');
}

/* Writes the comma between two elements of an array. */
static inline void
separate_elements(JsonBuffer buf)
{
	writer_append_char(buf.out, ',');
	if (buf.pretty)
		writer_append_char(buf.out, ' ');
}

/* Writes a member's name.  "before" is the brace that opens the object, or a comma. */
static void
open_member(JsonBuffer buf, char before, IndentLevel depth, const char *name)
{
	writer_append_char(buf.out, before);
	break_line(buf);
	indent(buf, depth);
	json_write_cstring(buf.out, name);
	writer_append_char(buf.out, ':');
	if (buf.pretty)
		writer_append_char(buf.out, ' ');
}

/* Writes an object's closing brace. */
static inline void
close_object(JsonBuffer buf, IndentLevel depth)
{
	break_line(buf);
	indent(buf, depth);
	writer_append_char(buf.out, '}');
}

/* Writes a member of a change whose value is a string. */
static void
write_string_member(JsonBuffer buf, char before, const char *name, const char *value)
{
	open_member(buf, before, IN_CHANGE, name);
	json_write_cstring(buf.out, value);
}

/* Does a group have the array of this property, under these options? */
static bool
has_array(const Wal2jsonOptions *options, const ArrayNames *names, ColumnProperty property)
{
	const bool asked_for[NUM_PROPERTIES] = {
		[PROPERTY_NAME] = true,
		[PROPERTY_TYPE] = options->include_types || names == &primary_key_names,
		[PROPERTY_TYPE_OID] = options->include_type_oids,
		[PROPERTY_POSITION] = options->include_column_positions,
		[PROPERTY_OPTIONAL] = options->include_not_null,
		[PROPERTY_DEFAULT] = options->include_default,
	};

	return names->properties[property] != NULL && asked_for[property];
}

/* Writes the array of one property, with an element for each column in the subset. */
static void
write_property_array(JsonBuffer buf, const Wal2jsonColumn *columns, ColumnSubset subset,
					 ColumnProperty property)
{
	writer_append_char(buf.out, '[');
	for (int i = 0; i < subset.count; i++)
	{
		if (i > 0)
			separate_elements(buf);
		writer_append_fragment(buf.out, &columns[subset.columns[i]].properties[property]);
	}
	writer_append_char(buf.out, ']');
}

/* Writes a group's arrays of properties, and the name of its array of values. */
static void
write_header(JsonBuffer buf, const Wal2jsonOptions *options, const ArrayNames *names,
			 const Wal2jsonColumn *columns, ColumnSubset subset)
{
	IndentLevel depth = names->object ? IN_KEY : IN_CHANGE;

	if (names->object != NULL)
		open_member(buf, ',', IN_CHANGE, names->object);
	for (ColumnProperty property = 0; property < NUM_PROPERTIES; property++)
	{
		/* Without types, wal2json leaves these two arrays empty. */
		bool empty =
			!options->include_types && (property == PROPERTY_TYPE || property == PROPERTY_OPTIONAL);

		if (!has_array(options, names, property))
			continue;
		open_member(buf,
					names->object && property == PROPERTY_NAME ? '{' : ',',
					depth,
					names->properties[property]);
		write_property_array(buf, columns, empty ? (ColumnSubset){0} : subset, property);
	}
	if (names->values != NULL)
		open_member(buf, ',', depth, names->values);
}

/* Does output column "i" belong in the group that has these names? */
static bool
group_has_column(const ArrayNames *names, const Shape *shape, const Wal2jsonColumn *columns, int i)
{
	if (names == &primary_key_names)
		return columns[i].in_primary_key;
	return names == &new_row_names || shape->columns[i].in_identity;
}

/* Returns the columns that belong in a group. */
static ColumnSubset
select_columns(const ArrayNames *names, const Shape *shape, const Wal2jsonColumn *columns)
{
	ColumnSubset subset = {0, palloc(shape->ncolumns * sizeof(int))};

	for (int i = 0; i < shape->ncolumns; i++)
		if (group_has_column(names, shape, columns, i))
			subset.columns[subset.count++] = i;
	return subset;
}

/* Prepares a group, with the header of a row that leaves no column out. */
static ArrayGroup
prepare_group(JsonBuffer scratch, const Wal2jsonOptions *options, const ArrayNames *names,
			  const Shape *shape, const Wal2jsonColumn *columns)
{
	ArrayGroup group = {names, select_columns(names, shape, columns)};

	write_header(scratch, options, names, columns, group.all);
	group.header = writer_take_fragment(scratch.out);
	return group;
}

/* Prepares the "pk" member, which is empty if no column is marked for it. */
static Fragment
prepare_primary_key(JsonBuffer scratch, const Wal2jsonOptions *options, const Shape *shape,
					const Wal2jsonColumn *columns)
{
	ColumnSubset key = select_columns(&primary_key_names, shape, columns);

	if (key.count > 0)
	{
		write_header(scratch, options, &primary_key_names, columns, key);
		close_object(scratch, IN_CHANGE);
	}
	return writer_take_fragment(scratch.out);
}

/* Wal2jsonVersion.prepare callback. */
static void *
v1_prepare(const Wal2json *self, Shape *shape)
{
	static const char *const kinds[] = {"insert", "update", "delete"};
	const Wal2jsonOptions *options = &self->options;
	PreparedShape *text = palloc(sizeof(PreparedShape));
	JsonBuffer scratch = make_buffer(self, makeStringInfo());

	for (EventKind kind = 0; kind <= EVENT_DELETE; kind++)
	{
		write_string_member(scratch, '{', "kind", kinds[kind]);
		if (options->include_schemas)
			write_string_member(scratch, ',', "schema", shape->schema);
		write_string_member(scratch, ',', "table", shape->table);
		text->openings[kind] = writer_take_fragment(scratch.out);
	}
	text->columns = wal2json_describe_columns(options, shape);
	text->new_row = prepare_group(scratch, options, &new_row_names, shape, text->columns);
	text->old_key = prepare_group(scratch, options, &old_key_names, shape, text->columns);
	text->primary_key = prepare_primary_key(scratch, options, shape, text->columns);
	text->present = palloc(shape->ncolumns * sizeof(int));
	pfree(scratch.out->data);
	return text;
}

/* Writes the name of a transaction's member.  The first one also opens the object. */
static void
open_transaction_member(JsonBuffer buf, char *before, const char *name)
{
	open_member(buf, *before, IN_TRANSACTION, name);
	*before = ',';
}

/* Opens a transaction's object, up to the bracket of its "change" array. */
static void
v1_begin(Wal2json *self, const ReorderBufferTXN *txn)
{
	JsonBuffer buf = make_buffer(self, self->out);
	char before = '{';

	if (self->options.include_xids)
	{
		open_transaction_member(buf, &before, "xid");
		scalar_append_int(buf.out, txn->xid);
	}
	if (self->options.include_lsn)
	{
		char lsn[SCALAR_ROOM];

		open_transaction_member(buf, &before, "nextlsn");
		json_write_string(buf.out, lsn, scalar_lsn(lsn, txn->end_lsn) - lsn);
	}
	if (self->options.include_timestamp)
	{
		open_transaction_member(buf, &before, "timestamp");
		json_write_cstring(buf.out, timestamptz_to_str(txn->xact_time.commit_time));
	}
	if (self->options.include_origin)
	{
		open_transaction_member(buf, &before, "origin");
		scalar_append_int(buf.out, txn->origin_id);
	}
	open_transaction_member(buf, &before, "change");
	writer_append_char(buf.out, '[');
}

/* Starts a change or the commit on a new line.  Under write-in-chunks each has one already. */
static inline JsonBuffer
open_chunk(const Wal2json *self)
{
	JsonBuffer buf = make_buffer(self, self->out);

	if (!self->options.write_in_chunks)
		break_line(buf);
	return buf;
}

/* Closes the "change" array and the transaction's object. */
static void
close_transaction(JsonBuffer buf)
{
	indent(buf, IN_TRANSACTION);
	writer_append_char(buf.out, ']');
	close_object(buf, TOP_LEVEL);
}

/* Wal2jsonVersion.commit callback. */
static void
v1_commit(Wal2json *self, const ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	close_transaction(open_chunk(self));
}

/* Starts an element of the "change" array. */
static inline JsonBuffer
open_change(const Wal2json *self)
{
	JsonBuffer buf = open_chunk(self);

	indent(buf, IN_CHANGE_LIST);
	if (self->changes_sent > 0)
		writer_append_char(buf.out, ',');
	return buf;
}

/* Returns the columns of a group that this row has.  An old key leaves out its NULLs. */
static inline ColumnSubset
select_present(const ArrayGroup *group, const Event *event, const Cell *row, int *room)
{
	ColumnSubset present = {0, room};

	for (int i = 0; i < group->all.count; i++)
	{
		const Cell *cell = &row[group->all.columns[i]];

		if (group->names == &new_row_names
				? wal2json_sends_cell(event->kind, cell)
				: cell->state != CELL_NULL && cell->state != CELL_UNKNOWN)
			present.columns[present.count++] = group->all.columns[i];
	}
	return present;
}

/* Writes a row as a group of parallel arrays. */
static void
write_group(const Wal2json *self, const ArrayGroup *group, const Event *event, const Cell *row)
{
	const PreparedShape *text = event->shape->encoding;
	ColumnSubset present = select_present(group, event, row, text->present);
	JsonBuffer buf = make_buffer(self, self->out);

	if (present.count == group->all.count)
		writer_append_fragment(buf.out, &group->header);
	else
		write_header(buf, &self->options, group->names, text->columns, present);

	writer_append_char(buf.out, '[');
	for (int i = 0; i < present.count; i++)
	{
		int column = present.columns[i];

		if (i > 0)
			separate_elements(buf);
		wal2json_write_cell(buf.out, &text->columns[column].value, &row[column]);
	}
	writer_append_char(buf.out, ']');
	if (group->names->object != NULL)
		close_object(buf, IN_CHANGE);
}

/* Wal2jsonVersion.row callback. */
static void
v1_row(const Wal2json *self, const Event *event)
{
	const PreparedShape *text = event->shape->encoding;
	JsonBuffer buf = open_change(self);

	Assert(event->kind < (int) lengthof(text->openings));
	writer_append_fragment(buf.out, &text->openings[event->kind]);
	if (event->kind != EVENT_DELETE)
		write_group(self, &text->new_row, event, event->new_row);
	writer_append_fragment(buf.out, &text->primary_key);
	if (event->kind != EVENT_INSERT)
		write_group(self, &text->old_key, event, event->old_row ? event->old_row : event->new_row);
	close_object(buf, IN_CHANGE_LIST);
}

/* Writes a logical message as a change. */
static void
write_message(JsonBuffer buf, const Message *message)
{
	const char *transactional = message->transactional ? "true" : "false";

	write_string_member(buf, '{', "kind", "message");
	open_member(buf, ',', IN_CHANGE, "transactional");
	writer_append(buf.out, transactional, strlen(transactional));
	write_string_member(buf, ',', "prefix", message->prefix);
	open_member(buf, ',', IN_CHANGE, "content");
	json_write_string(buf.out, message->content, message->size);
	close_object(buf, IN_CHANGE_LIST);
}

/* Wal2jsonVersion.message callback.  A non-transactional one gets a transaction's object. */
static void
v1_message(const Wal2json *self, const Message *message)
{
	JsonBuffer buf = make_buffer(self, self->out);

	if (message->transactional)
	{
		write_message(open_change(self), message);
		return;
	}
	open_member(buf, '{', IN_TRANSACTION, "change");
	writer_append_char(buf.out, '[');
	break_line(buf);
	indent(buf, IN_CHANGE_LIST);
	write_message(buf, message);
	break_line(buf);
	close_transaction(buf);
}

const Wal2jsonVersion wal2json_version_1 = {
	.prepare = v1_prepare,
	.begin = v1_begin,
	.commit = v1_commit,
	.row = v1_row,
	.message = v1_message,
};
