/*
 * json_document.c
 *		Writes json and jsonb values compactly.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/jsonb.h"

#include "base/compat.h"
#include "format/encode/json_document.h"
#include "format/encode/json_string.h"
#include "format/encode/scalar.h"

#define BYTES_PER_INTERRUPT_CHECK 0x100000

/* Writes a json value without the white space between tokens, which could break the line. */
void
json_write_json(StringInfo out, const char *text, size_t length)
{
	char *cursor = writer_reserve(out, length);
	bool in_string = false;
	bool escaped = false;

	for (size_t i = 0; i < length; i++)
	{
		char c = text[i];

		if (unlikely(i % BYTES_PER_INTERRUPT_CHECK == 0))
			CHECK_FOR_INTERRUPTS();
		if (in_string || (unsigned char) c > ' ')
			*cursor++ = c;
		if (c == '"' && !escaped)
			in_string = !in_string;
		escaped = c == '\\' && !escaped;
	}
	writer_commit(out, cursor);
}

/* A place among a container's children, which can only be read in order. */
typedef struct JsonbCursor
{
	const JEntry *entry;
	const char *base;
	uint32 offset;
} JsonbCursor;

static void write_container(StringInfo out, const JsonbContainer *container, bool spaced);

/* Writes the element, key or value at the cursor, and advances it. */
static pg_attribute_always_inline void
write_next(StringInfo out, JsonbCursor *child, bool spaced)
{
	JEntry entry = *child->entry++;
	uint32 start = child->offset;

	JBE_ADVANCE_OFFSET(child->offset, entry);
	if (JBE_ISSTRING(entry))
		json_write_string(out, child->base + start, child->offset - start);
	else if (JBE_ISNUMERIC(entry))
		scalar_append_numeric(out, child->base + INTALIGN(start));
	else if (JBE_ISCONTAINER(entry))
	{
		check_stack_depth();
		write_container(out, (const JsonbContainer *) (child->base + INTALIGN(start)), spaced);
	}
	else if (JBE_ISBOOL_TRUE(entry))
		writer_append_literal(out, "true");
	else if (JBE_ISBOOL_FALSE(entry))
		writer_append_literal(out, "false");
	else
		writer_append_literal(out, "null");
}

/* Writes a comma or colon, with a space after it if asked. */
static inline void
write_separator(StringInfo out, char separator, bool spaced)
{
	char *cursor = writer_reserve(out, 2);

	cursor[0] = separator;
	cursor[1] = ' ';
	writer_commit(out, cursor + 1 + spaced);
}

/*
 * Writes an array, an object or a lone scalar.  An object stores all its keys
 * and then all its values, so it takes two cursors.
 */
static void
write_container(StringInfo out, const JsonbContainer *container, bool spaced)
{
	bool is_object = JsonContainerIsObject(container);
	size_t count = JsonContainerSize(container);
	JsonbCursor key = {container->children,
					   (const char *) (container->children + (is_object ? 2 * count : count))};
	JsonbCursor value = key;

	if (JsonContainerIsScalar(container))
	{
		write_next(out, &value, spaced);
		return;
	}
	for (size_t i = 0; is_object && i < count; i++)
		JBE_ADVANCE_OFFSET(value.offset, *value.entry++);

	writer_append_char(out, is_object ? '{' : '[');
	for (size_t i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (i > 0)
			write_separator(out, ',', spaced);
		if (is_object)
		{
			write_next(out, &key, spaced);
			write_separator(out, ':', spaced);
		}
		write_next(out, &value, spaced);
	}
	writer_append_char(out, is_object ? '}' : ']');
}

/*
 * Writes a jsonb value; "data" follows the varlena header.  With "spaced", the
 * text is jsonb_out()'s.  We walk the stored form ourselves, because the
 * server's iterator allocates for each container and each number.
 */
void
json_write_jsonb(StringInfo out, const char *data, size_t length, bool spaced)
{
	uint32 aligned[VARATT_SHORT_MAX / sizeof(uint32) + 1];

	/* Only a value with a short header can be unaligned. */
	if (length <= sizeof(aligned))
		data = memcpy(aligned, data, length);
	write_container(out, (const JsonbContainer *) data, spaced);
}
