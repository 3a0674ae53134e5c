/*
 * queries.h
 *		The texts of the .sql files, which the build compiles in.
 */
#ifndef FILTERDECODE_QUERIES_H
#define FILTERDECODE_QUERIES_H

extern const char attach_sql[];
extern const char catalog_changed_sql[];
extern const char check_sql[];
extern const char dependents_sql[];
extern const char describe_sql[];
extern const char fingerprint_sql[];
extern const char objects_sql[];
extern const char session_settings_sql[];
extern const char state_sql[];
extern const char table_sql[];
extern const char type_sql[];
extern const char types_sql[];
extern const char uncopied_sql[];
extern const char undumped_sql[];
extern const char violated_sql[];

#endif
