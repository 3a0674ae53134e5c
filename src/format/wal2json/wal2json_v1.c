/*
 * wal2json_v1.c
 *		wal2json's format 1: an object for each transaction.
 *
 * A row is a set of parallel arrays.  All but the last, which has the values,
 * make up its heading, and that is constant unless the row leaves a column out.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "format/encode/json_string.h"
#include "format/encode/scalar.h"
#include "format/wal2json/wal2json.h"
#include "format/wal2json/wal2json_columns.h"

/* How far pretty-printing indents. */
typedef enum Depth
{
	TOP_LEVEL,
	IN_TRANSACTION,
	IN_CHANGE_LIST,
	IN_CHANGE,
	IN_KEY,
} Depth;

/* Where text goes, and whether it gets white space. */
typedef struct Sheet
{
	StringInfo out;
	bool pretty;
} Sheet;

/* The names of a set of parallel arrays; NULL for those that it never has. */
typedef struct Layout
{
	const char *object; /* that holds them, or NULL if the change does */
	const char *facts[NUM_FACTS];
	const char *values;
} Layout;

static const Layout new_row_layout = {
	NULL,
	{"columnnames",
	 "columntypes",
	 "columntypeoids",
	 "columnpositions",
	 "columnoptionals",
	 "columndefaults"},
	"columnvalues",
};
static const Layout old_key_layout = {"oldkeys",
									  {"keynames", "keytypes", "keytypeoids"},
									  "keyvalues"};
static const Layout primary_key_layout = {"pk", {"pknames", "pktypes"}, NULL};

typedef struct Selection
{
	int count;
	int *columns;
} Selection;

typedef struct Section
{
	const Layout *layout;
	Selection all;
	Fragment heading; /* of all */
} Section;

/* A shape's constant text, escaped ahead of time. */
typedef struct ShapeText
{
	Wal2jsonColumn *columns;
	Fragment openings[EVENT_DELETE + 1];
	Section new_row;
	Section old_key;
	Fragment primary_key;
	int *present; /* room for one row's selection */
} ShapeText;

static inline Sheet
sheet_of(const Wal2json *self, StringInfo out)
{
	return (Sheet){out, self->options.pretty_print};
}

static inline void
indent(Sheet sheet, Depth depth)
{
	if (sheet.pretty)
		writer_append(sheet.out, "\t\t\t\t", depth);
}

static inline void
break_line(Sheet sheet)
{
	if (sheet.pretty)
		writer_append_char(sheet.out, '\n');
}

static inline void
separate_elements(Sheet sheet)
{
	writer_append_char(sheet.out, ',');
	if (sheet.pretty)
		writer_append_char(sheet.out, ' ');
}

/* "before" is the brace that opens the object, or a comma. */
static void
open_member(Sheet sheet, char before, Depth depth, const char *name)
{
	writer_append_char(sheet.out, before);
	break_line(sheet);
	indent(sheet, depth);
	json_write_cstring(sheet.out, name);
	writer_append_char(sheet.out, ':');
	if (sheet.pretty)
		writer_append_char(sheet.out, ' ');
}

static inline void
close_object(Sheet sheet, Depth depth)
{
	break_line(sheet);
	indent(sheet, depth);
	writer_append_char(sheet.out, '}');
}

static void
write_string_member(Sheet sheet, char before, const char *name, const char *value)
{
	open_member(sheet, before, IN_CHANGE, name);
	json_write_cstring(sheet.out, value);
}

static bool
has_array(const Wal2jsonOptions *options, const Layout *layout, ColumnFact fact)
{
	const bool asked_for[NUM_FACTS] = {
		[FACT_NAME] = true,
		[FACT_TYPE] = options->include_types || layout == &primary_key_layout,
		[FACT_TYPE_OID] = options->include_type_oids,
		[FACT_POSITION] = options->include_column_positions,
		[FACT_OPTIONAL] = options->include_not_null,
		[FACT_DEFAULT] = options->include_default,
	};

	return layout->facts[fact] != NULL && asked_for[fact];
}

static void
write_facts(Sheet sheet, const Wal2jsonColumn *columns, Selection selection, ColumnFact fact)
{
	writer_append_char(sheet.out, '[');
	for (int i = 0; i < selection.count; i++)
	{
		if (i > 0)
			separate_elements(sheet);
		writer_append_fragment(sheet.out, &columns[selection.columns[i]].facts[fact]);
	}
	writer_append_char(sheet.out, ']');
}

static void
write_heading(Sheet sheet, const Wal2jsonOptions *options, const Layout *layout,
			  const Wal2jsonColumn *columns, Selection selection)
{
	Depth depth = layout->object ? IN_KEY : IN_CHANGE;

	if (layout->object != NULL)
		open_member(sheet, ',', IN_CHANGE, layout->object);
	for (ColumnFact fact = 0; fact < NUM_FACTS; fact++)
	{
		/* Without types, wal2json leaves these two arrays empty. */
		bool empty = !options->include_types && (fact == FACT_TYPE || fact == FACT_OPTIONAL);

		if (!has_array(options, layout, fact))
			continue;
		open_member(sheet,
					layout->object && fact == FACT_NAME ? '{' : ',',
					depth,
					layout->facts[fact]);
		write_facts(sheet, columns, empty ? (Selection){0} : selection, fact);
	}
	if (layout->values != NULL)
		open_member(sheet, ',', depth, layout->values);
}

static bool
section_has_column(const Layout *layout, const Shape *shape, const Wal2jsonColumn *columns, int i)
{
	if (layout == &primary_key_layout)
		return columns[i].in_primary_key;
	return layout == &new_row_layout || shape->columns[i].in_identity;
}

static Selection
select_columns(const Layout *layout, const Shape *shape, const Wal2jsonColumn *columns)
{
	Selection selection = {0, palloc(shape->ncolumns * sizeof(int))};

	for (int i = 0; i < shape->ncolumns; i++)
		if (section_has_column(layout, shape, columns, i))
			selection.columns[selection.count++] = i;
	return selection;
}

static Section
prepare_section(Sheet scratch, const Wal2jsonOptions *options, const Layout *layout,
				const Shape *shape, const Wal2jsonColumn *columns)
{
	Section section = {layout, select_columns(layout, shape, columns)};

	write_heading(scratch, options, layout, columns, section.all);
	section.heading = writer_take_fragment(scratch.out);
	return section;
}

static Fragment
prepare_primary_key(Sheet scratch, const Wal2jsonOptions *options, const Shape *shape,
					const Wal2jsonColumn *columns)
{
	Selection key = select_columns(&primary_key_layout, shape, columns);

	if (key.count > 0)
	{
		write_heading(scratch, options, &primary_key_layout, columns, key);
		close_object(scratch, IN_CHANGE);
	}
	return writer_take_fragment(scratch.out);
}

static void *
v1_prepare(const Wal2json *self, Shape *shape)
{
	static const char *const kinds[] = {"insert", "update", "delete"};
	const Wal2jsonOptions *options = &self->options;
	ShapeText *text = palloc(sizeof(ShapeText));
	Sheet scratch = sheet_of(self, makeStringInfo());

	for (EventKind kind = 0; kind <= EVENT_DELETE; kind++)
	{
		write_string_member(scratch, '{', "kind", kinds[kind]);
		if (options->include_schemas)
			write_string_member(scratch, ',', "schema", shape->schema);
		write_string_member(scratch, ',', "table", shape->table);
		text->openings[kind] = writer_take_fragment(scratch.out);
	}
	text->columns = wal2json_describe_columns(options, shape);
	text->new_row = prepare_section(scratch, options, &new_row_layout, shape, text->columns);
	text->old_key = prepare_section(scratch, options, &old_key_layout, shape, text->columns);
	text->primary_key = prepare_primary_key(scratch, options, shape, text->columns);
	text->present = palloc(shape->ncolumns * sizeof(int));
	pfree(scratch.out->data);
	return text;
}

/* The first of a transaction's members opens it. */
static void
open_transaction_member(Sheet sheet, char *before, const char *name)
{
	open_member(sheet, *before, IN_TRANSACTION, name);
	*before = ',';
}

static void
v1_begin(Wal2json *self, const ReorderBufferTXN *txn)
{
	Sheet sheet = sheet_of(self, self->out);
	char before = '{';

	if (self->options.include_xids)
	{
		open_transaction_member(sheet, &before, "xid");
		scalar_append_int(sheet.out, txn->xid);
	}
	if (self->options.include_lsn)
	{
		char lsn[SCALAR_ROOM];

		open_transaction_member(sheet, &before, "nextlsn");
		json_write_string(sheet.out, lsn, scalar_lsn(lsn, txn->end_lsn) - lsn);
	}
	if (self->options.include_timestamp)
	{
		open_transaction_member(sheet, &before, "timestamp");
		json_write_cstring(sheet.out, timestamptz_to_str(txn->xact_time.commit_time));
	}
	if (self->options.include_origin)
	{
		open_transaction_member(sheet, &before, "origin");
		scalar_append_int(sheet.out, txn->origin_id);
	}
	open_transaction_member(sheet, &before, "change");
	writer_append_char(sheet.out, '[');
}

/* A chunk is on a new line as it is. */
static inline Sheet
open_chunk(const Wal2json *self)
{
	Sheet sheet = sheet_of(self, self->out);

	if (!self->options.write_in_chunks)
		break_line(sheet);
	return sheet;
}

static void
close_transaction(Sheet sheet)
{
	indent(sheet, IN_TRANSACTION);
	writer_append_char(sheet.out, ']');
	close_object(sheet, TOP_LEVEL);
}

static void
v1_commit(Wal2json *self, const ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	close_transaction(open_chunk(self));
}

static inline Sheet
open_change(const Wal2json *self)
{
	Sheet sheet = open_chunk(self);

	indent(sheet, IN_CHANGE_LIST);
	if (self->changes_sent > 0)
		writer_append_char(sheet.out, ',');
	return sheet;
}

/* An old key leaves out its nulls. */
static inline Selection
select_present(const Section *section, const Event *event, const Cell *row, int *room)
{
	Selection present = {0, room};

	for (int i = 0; i < section->all.count; i++)
	{
		const Cell *cell = &row[section->all.columns[i]];

		if (section->layout == &new_row_layout
				? wal2json_sends_cell(event->kind, cell)
				: cell->state != CELL_NULL && cell->state != CELL_UNKNOWN)
			present.columns[present.count++] = section->all.columns[i];
	}
	return present;
}

static void
write_section(const Wal2json *self, const Section *section, const Event *event, const Cell *row)
{
	const ShapeText *text = event->shape->encoding;
	Selection present = select_present(section, event, row, text->present);
	Sheet sheet = sheet_of(self, self->out);

	if (present.count == section->all.count)
		writer_append_fragment(sheet.out, &section->heading);
	else
		write_heading(sheet, &self->options, section->layout, text->columns, present);

	writer_append_char(sheet.out, '[');
	for (int i = 0; i < present.count; i++)
	{
		int column = present.columns[i];

		if (i > 0)
			separate_elements(sheet);
		wal2json_write_cell(sheet.out, &text->columns[column].value, &row[column]);
	}
	writer_append_char(sheet.out, ']');
	if (section->layout->object != NULL)
		close_object(sheet, IN_CHANGE);
}

static void
v1_row(const Wal2json *self, const Event *event)
{
	const ShapeText *text = event->shape->encoding;
	Sheet sheet = open_change(self);

	writer_append_fragment(sheet.out, &text->openings[event->kind]);
	if (event->kind != EVENT_DELETE)
		write_section(self, &text->new_row, event, event->new_row);
	writer_append_fragment(sheet.out, &text->primary_key);
	if (event->kind != EVENT_INSERT)
		write_section(self,
					  &text->old_key,
					  event,
					  event->old_row ? event->old_row : event->new_row);
	close_object(sheet, IN_CHANGE_LIST);
}

static void
write_message(Sheet sheet, const Message *message)
{
	const char *transactional = message->transactional ? "true" : "false";

	write_string_member(sheet, '{', "kind", "message");
	open_member(sheet, ',', IN_CHANGE, "transactional");
	writer_append(sheet.out, transactional, strlen(transactional));
	write_string_member(sheet, ',', "prefix", message->prefix);
	open_member(sheet, ',', IN_CHANGE, "content");
	json_write_string(sheet.out, message->content, message->size);
	close_object(sheet, IN_CHANGE_LIST);
}

/* A message outside any transaction is dressed as one. */
static void
v1_message(const Wal2json *self, const Message *message)
{
	Sheet sheet = sheet_of(self, self->out);

	if (message->transactional)
	{
		write_message(open_change(self), message);
		return;
	}
	open_member(sheet, '{', IN_TRANSACTION, "change");
	writer_append_char(sheet.out, '[');
	break_line(sheet);
	indent(sheet, IN_CHANGE_LIST);
	write_message(sheet, message);
	break_line(sheet);
	close_transaction(sheet);
}

const Wal2jsonVersion wal2json_version_1 = {
	.prepare = v1_prepare,
	.begin = v1_begin,
	.commit = v1_commit,
	.row = v1_row,
	.message = v1_message,
};
