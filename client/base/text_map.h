/*
 * text_map.h
 *		A hash table from texts to pointers.
 */
#ifndef FILTERDECODE_TEXT_MAP_H
#define FILTERDECODE_TEXT_MAP_H

typedef struct TextMap TextMap;

extern TextMap *text_map_create(void);
extern void *text_map_get(const TextMap *map, const char *key, size_t length);
extern void text_map_put(TextMap *map, const char *key, size_t length, void *value);
extern bool text_map_add(TextMap *map, const char *key, size_t length);

#endif
