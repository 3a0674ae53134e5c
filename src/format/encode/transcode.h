/*
 * transcode.h
 *		Makes JSON text in the database's encoding valid UTF-8.
 */
#ifndef FILTERDECODE_TRANSCODE_H
#define FILTERDECODE_TRANSCODE_H

#include "format/writer.h"

typedef struct Transcoder Transcoder;

typedef enum Untranslatable
{
	UNTRANSLATABLE_RAISES,
	UNTRANSLATABLE_IS_REPLACED,
} Untranslatable;

extern Transcoder *transcode_create(void);
extern bool transcode_json(Transcoder *transcoder, StringInfo out, int start, Untranslatable mode);

#endif
