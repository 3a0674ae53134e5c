/*
 * pgoutput_relation.h
 *		Relation and Type messages, and when the client needs them.
 */
#ifndef FILTERDECODE_PGOUTPUT_RELATION_H
#define FILTERDECODE_PGOUTPUT_RELATION_H

#include "base/event.h"
#include "format/pgoutput/pgoutput_key.h"
#include "format/writer.h"

/* Which descriptions the client has. */
typedef struct SentRelations SentRelations;
typedef struct RelationMessages RelationMessages;

/* Both are invalid outside a block of a transaction that is in progress. */
typedef struct BlockXids
{
	TransactionId top;
	TransactionId current;
} BlockXids;

/* What becomes of the descriptions that a streamed transaction holds. */
typedef enum StreamedEnd
{
	STREAMED_APPLIED,
	STREAMED_MAYBE_APPLIED,
	STREAMED_ABORTED,
	STREAMED_PARTLY_ABORTED, /* with a subtransaction; the rest goes on */
} StreamedEnd;

extern SentRelations *pgoutput_relation_start(void);
extern RelationMessages *pgoutput_relation_prepare(SentRelations *sent, const Shape *shape,
												   const RelationKey *key);
extern void pgoutput_relation_send(SentRelations *sent, Writer *writer,
								   const RelationMessages *messages, Oid leaf, BlockXids xids);
extern void pgoutput_relation_end_streamed(SentRelations *sent, TransactionId top, StreamedEnd end);

#endif
