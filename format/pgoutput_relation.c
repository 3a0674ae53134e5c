/*
 * pgoutput_relation.c
 *		Relation and Type messages, and when the client needs them.
 *
 * To send the same bytes as pgoutput, a table is described again after the
 * invalidations that make pgoutput do so, whether or not anything changed.  It
 * is also described again whenever its description does change.
 */
#include "postgres.h"

#include "access/transam.h"
#include "common/hashfn.h"
#include "libpq/pqformat.h"
#include "replication/logicalproto.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "compat.h"
#include "format/pgoutput_relation.h"
#include "watch.h"

#define COLUMN_IS_KEY 1

/* Messages as they are outside a block, where they have no xid. */
struct RelationMessages
{
	Oid leaf;
	uint64 serial; /* tells rebuilt plans apart without comparing bytes */
	int count;
	Fragment messages[FLEXIBLE_ARRAY_MEMBER]; /* the Types, then the Relation */
};

typedef struct SentRelation
{
	Oid leaf;
	char status;
	bool applied; /* the client has it for ordinary transactions */
	List *streamed_in; /* xids; a client reads those only when they commit */
	uint64 serial;
	char *relation;
	size_t length;
} SentRelation;

#define SH_PREFIX sent
#define SH_ELEMENT_TYPE SentRelation
#define SH_KEY_TYPE Oid
#define SH_KEY leaf
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct SentRelations
{
	sent_hash *table;
	uint64 last_serial;
	MemoryContext context;
	MemoryContextCallback on_free;
};

/* Callbacks outlive the stream.  Entries are never held across one. */
static SentRelations *current;

static void
forget(SentRelations *sent, SentRelation *entry)
{
	list_free(entry->streamed_in);
	pfree(entry->relation);
	sent_delete_item(sent->table, entry);
}

static void
relation_changed(Datum arg, Oid relid)
{
	SentRelation *entry;
	sent_iterator scan;

	if (current == NULL || current->table->members == 0)
		return;
	if (OidIsValid(relid))
	{
		if ((entry = sent_lookup(current->table, relid)) != NULL)
			forget(current, entry);
		return;
	}
	sent_start_iterate(current->table, &scan);
	while ((entry = sent_iterate(current->table, &scan)) != NULL)
		forget(current, entry);
}

static void
everything_changed(Datum arg, int cache, uint32 hash)
{
	relation_changed(arg, InvalidOid);
}

static void
stop_tracking(void *sent)
{
	if (current == sent)
		current = NULL;
}

SentRelations *
pgoutput_relation_start(void)
{
	static bool registered = false;
	SentRelations *sent = palloc0(sizeof(SentRelations));

	sent->context = CurrentMemoryContext;
	sent->table = sent_create(sent->context, 16, NULL);
	sent->on_free.func = stop_tracking;
	sent->on_free.arg = sent;
	MemoryContextRegisterResetCallback(sent->context, &sent->on_free);

	if (!registered)
		compat_register_like_pgoutput(relation_changed, everything_changed);
	registered = true;
	return sent;
}

static void
write_relation(StringInfo out, const Shape *shape)
{
	pq_sendbyte(out, LOGICAL_REP_MSG_RELATION);
	pq_sendint32(out, shape->relid);
	pq_sendstring(out, strcmp(shape->schema, "pg_catalog") == 0 ? "" : shape->schema);
	pq_sendstring(out, shape->table);
	pq_sendbyte(out, shape->declared_identity);
	pq_sendint16(out, shape->ncolumns);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const ShapeColumn *column = &shape->columns[i];

		pq_sendbyte(out, column->in_declared_identity ? COLUMN_IS_KEY : 0);
		pq_sendstring(out, column->name);
		pq_sendint32(out, column->type);
		pq_sendint32(out, column->typmod);
	}
}

RelationMessages *
pgoutput_relation_prepare(SentRelations *sent, const Shape *shape)
{
	RelationMessages *result =
		palloc0(offsetof(RelationMessages, messages) + (shape->ncolumns + 1) * sizeof(Fragment));
	StringInfoData scratch;

	result->leaf = shape->leaf;
	result->serial = ++sent->last_serial;
	initStringInfo(&scratch);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		/* Only the OIDs below this are the same on every server. */
		if (shape->columns[i].type < FirstGenbkiObjectId)
			continue;
		watch_type(shape->columns[i].type);
		logicalrep_write_typ(&scratch, InvalidTransactionId, shape->columns[i].type);
		result->messages[result->count++] = writer_take_fragment(&scratch);
	}
	write_relation(&scratch, shape);
	result->messages[result->count++] = writer_take_fragment(&scratch);
	pfree(scratch.data);
	return result;
}

/* The leaf's entry, which is blank unless it is for this very description. */
static SentRelation *
entry_for(SentRelations *sent, const RelationMessages *messages)
{
	const Fragment *relation = &messages->messages[messages->count - 1];
	SentRelation *entry = sent_lookup(sent->table, messages->leaf);
	bool found;

	if (likely(entry != NULL && entry->serial == messages->serial))
		return entry;
	if (entry != NULL && (entry->length != relation->length ||
						  memcmp(entry->relation, relation->data, entry->length) != 0))
	{
		forget(sent, entry);
		entry = NULL;
	}
	if (entry == NULL)
	{
		char *copy = memcpy(MemoryContextAlloc(sent->context, relation->length),
							relation->data,
							relation->length);

		entry = sent_insert(sent->table, messages->leaf, &found);
		*entry = (SentRelation){entry->leaf,
								entry->status,
								.relation = copy,
								.length = relation->length};
	}
	entry->serial = messages->serial;
	return entry;
}

/* Returns false if the client already has the description. */
static bool
note_sending(SentRelations *sent, SentRelation *entry, TransactionId top)
{
	MemoryContext previous;

	if (TransactionIdIsValid(top) ? list_member_oid(entry->streamed_in, top) : entry->applied)
		return false;
	previous = MemoryContextSwitchTo(sent->context);
	if (TransactionIdIsValid(top))
		entry->streamed_in = lappend_oid(entry->streamed_in, top);
	else
		entry->applied = true;
	MemoryContextSwitchTo(previous);
	return true;
}

void
pgoutput_relation_send(SentRelations *sent, Writer *writer, const RelationMessages *messages,
					   BlockXids xids)
{
	current = sent;
	if (!note_sending(sent, entry_for(sent, messages), xids.top))
		return;

	for (int i = 0; i < messages->count; i++)
	{
		const Fragment *message = &messages->messages[i];

		writer_append_char(&writer->buffer, message->data[0]);
		if (TransactionIdIsValid(xids.current))
			pq_sendint32(&writer->buffer, xids.current);
		writer_append(&writer->buffer, message->data + 1, message->length - 1);
		writer_end_preamble(writer);
	}
}

/* Also for a subtransaction's abort, which may take descriptions with it. */
void
pgoutput_relation_end_streamed(SentRelations *sent, TransactionId top, bool applied)
{
	SentRelation *entry;
	sent_iterator scan;

	sent_start_iterate(sent->table, &scan);
	while ((entry = sent_iterate(sent->table, &scan)) != NULL)
	{
		if (!list_member_oid(entry->streamed_in, top))
			continue;
		entry->streamed_in = list_delete_oid(entry->streamed_in, top);
		entry->applied |= applied;
	}
}
