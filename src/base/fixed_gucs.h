/*
 * fixed_gucs.h
 *		Makes results independent of the connection's settings.
 */
#ifndef FILTERDECODE_FIXED_GUCS_H
#define FILTERDECODE_FIXED_GUCS_H

#include "pgtime.h"

/* The variables behind the settings that printing and evaluation read. */
typedef struct OutputSettings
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
} OutputSettings;

extern void pinning_pin_output(OutputSettings *saved);
extern void pinning_restore_output(const OutputSettings *saved);
extern int pinning_pin_all(void);
extern void pinning_restore_all(int nest_level);

#endif
