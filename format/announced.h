/*
 * announced.h
 *		Remembers how each table was last described to the consumer.
 */
#ifndef FILTERDECODE_ANNOUNCED_H
#define FILTERDECODE_ANNOUNCED_H

#include "event.h"
#include "format/writer.h"

typedef struct Announced Announced;

extern Announced *announced_create(void);
extern bool announced_update(Announced *announced, const Shape *shape, const Fragment *description);

#endif
