/*
 * sent_descriptions.h
 *		Remembers how each table was last described to the consumer.
 */
#ifndef FILTERDECODE_SENT_DESCRIPTIONS_H
#define FILTERDECODE_SENT_DESCRIPTIONS_H

#include "base/event.h"
#include "format/writer.h"

typedef struct SentDescriptions SentDescriptions;

extern SentDescriptions *sent_descriptions_create(void);
extern bool sent_descriptions_update(SentDescriptions *sent, const Shape *shape,
									 const Fragment *description);

#endif
