/*
 * ubsan_options.c
 *		Linked into UBSan builds only.
 *
 * The sanitizer reads its options from /proc/self/environ, which the server
 * overwrites with its process title.  From 16 the server has this hook itself.
 */
#include <stdlib.h>

extern __attribute__((visibility("default"))) const char *__ubsan_default_options(void);

const char *
__ubsan_default_options(void)
{
	const char *options = getenv("UBSAN_OPTIONS");

	return options ? options : "";
}
