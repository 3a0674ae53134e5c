/*
 * statement.h
 *		Statements that make many changes of one kind to a table.
 */
#ifndef FILTERDECODE_STATEMENT_H
#define FILTERDECODE_STATEMENT_H

#include "postgres/batch.h"

typedef struct Statement
{
	const char *sql;
	List arrays; /* its parameters: StringInfos, each a varchar[] in binary form */
	const TableBatch *batch; /* or NULL */
	int rows; /* that it must affect, or -1 for any number */
} Statement;

extern Statement *statement_delete(const TableBatch *batch, List changes);
extern Statement *statement_update(const TableBatch *batch, List changes);
extern Statement *statement_insert(const TableBatch *batch, List changes);

#endif
