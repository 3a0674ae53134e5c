/*
 * action.h
 *		The operations that a table's rows undergo at the source.
 */
#ifndef FILTERDECODE_ACTION_H
#define FILTERDECODE_ACTION_H

typedef enum Action
{
	ACTION_INSERT,
	ACTION_UPDATE,
	ACTION_DELETE,
	ACTION_TRUNCATE,
} Action;

#define NUM_ROW_ACTIONS (ACTION_DELETE + 1)
#define NUM_ACTIONS (ACTION_TRUNCATE + 1)

/* A set of actions is an int of these bits. */
#define ACTION_BIT(action) (1 << (action))
#define ALL_ACTIONS (ACTION_BIT(NUM_ACTIONS) - 1)

static const char *const action_names[] = {"insert", "update", "delete", "truncate", NULL};

#endif
