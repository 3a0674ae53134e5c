/*
 * unchanged_toast.h
 *		Foresees which TOAST values an UPDATE could leave a rule without.
 */
#ifndef FILTERDECODE_UNCHANGED_TOAST_H
#define FILTERDECODE_UNCHANGED_TOAST_H

#include "plan/table_plan.h"

/* Sets of attnums. */
typedef struct ToastRisk
{
	Bitmapset *filtered; /* the filter cannot be judged without them */
	Bitmapset *computed; /* a computed column needs them when another input changes */
	Bitmapset *moved; /* a row that moves in would lack them */
} ToastRisk;

extern ToastRisk unchanged_toast_risk(const RulePlan *rule, const ReplicaIdentity *identity);

/* Could any UPDATE leave the rule without a value that it needs? */
static inline bool
unchanged_toast_has_risk(ToastRisk risk)
{
	return !bms_is_empty(risk.filtered) || !bms_is_empty(risk.computed) ||
		   !bms_is_empty(risk.moved);
}

#endif
