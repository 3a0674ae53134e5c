/*
 * debezium_value.h
 *		The values that the Debezium format writes otherwise than the JSON format.
 */
#ifndef FILTERDECODE_DEBEZIUM_VALUE_H
#define FILTERDECODE_DEBEZIUM_VALUE_H

#include "format/encode/json_value.h"

extern JsonValueWriter debezium_value_writer(Oid type);

#endif
