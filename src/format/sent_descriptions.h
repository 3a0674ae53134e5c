/*
 * sent_descriptions.h
 *		Remembers how each table was last described to the consumer.
 */
#ifndef FILTERDECODE_SENT_DESCRIPTIONS_H
#define FILTERDECODE_SENT_DESCRIPTIONS_H

#include "base/event.h"
#include "format/writer.h"

typedef struct Announced Announced;

extern Announced *announced_create(void);
extern bool announced_update(Announced *announced, const Shape *shape, const Fragment *description);

#endif
