/*
 * fixed_gucs.h
 *		Makes results independent of the connection's settings.
 */
#ifndef FILTERDECODE_FIXED_GUCS_H
#define FILTERDECODE_FIXED_GUCS_H

#include "pgtime.h"

/* The variables behind the settings that printing and evaluation read. */
typedef struct OutputGucs
{
	pg_tz *timezone;
	int date_style;
	int date_order;
	int interval_style;
	int float_digits;
	int bytea_output;
	int xml_option;
	int client_messages;
	int log_messages;
	bool quote_all;
	bool array_nulls;
} OutputGucs;

extern void fixed_gucs_assign(OutputGucs *saved);
extern void fixed_gucs_restore(const OutputGucs *saved);
extern int fixed_gucs_push(void);
extern int fixed_gucs_push_qualifying(void);
extern void fixed_gucs_pop(int nest_level);

#endif
