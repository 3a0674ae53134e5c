/*
 * send_type.c
 *		Describes enums, domains and composite types under option "include-schema".
 */
#include "postgres.h"

#include "base/hash_table.h"
#include "lookup/type_description.h"
#include "pipeline/send_type.h"

/* How a type was last described in this connection. */
typedef struct SentType
{
	Oid oid;
	uint64 hash;
} SentType;

/* Records a description, and returns whether it is news to the consumer. */
static bool
is_news(OutputState *output, const TypeDescription *type)
{
	uint64 hash = type_description_hash(type);
	SentType *sent;
	bool found;

	if (output->sent_types == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(output->context);

		output->sent_types = hash_table_create("filterdecode sent types", Oid, SentType);
		MemoryContextSwitchTo(previous);
	}
	sent = hash_search(output->sent_types, &type->oid, HASH_ENTER, &found);
	if (found && sent->hash == hash)
		return false;
	sent->hash = hash;
	return true;
}

/*
 * Describes a type and its parts, but for those that the consumer knows as they
 * are.  "earlier" has the TypeDescriptions that the DDL in hand has outdated.
 */
void
send_type(OutputState *output, Oid type, List *earlier)
{
	ListCell *cell;

	foreach (cell, type_describe_with_parts(NIL, type))
	{
		const TypeDescription *part = lfirst(cell);

		if (!is_news(output, part))
			continue;
		output_ensure_begun(output);
		output->format->describe_type(output->formatter,
									  part,
									  type_description_find(earlier, part->oid));
	}
}

/* Does so for a shape's columns, before its first row. */
void
send_types_of_shape(OutputState *output, Shape *shape)
{
	for (int i = 0; i < shape->ncolumns; i++)
		send_type(output, shape->columns[i].type, NIL);
	shape->needs_types = false;
}
