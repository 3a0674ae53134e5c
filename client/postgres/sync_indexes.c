/*
 * sync_indexes.c
 *		Builds the indexes and checks the constraints of the first load, in parallel.
 */
#include "postgres_fe.h"

#include "base/parallel.h"
#include "base/progress.h"
#include "postgres/sync.h"

/* The objects of one table and its partitions, whose locks would get in each other's way. */
typedef struct Job
{
	const char *family;
	List objects;
	int64 pages;
} Job;

/* Parallel.start callback. */
static void *
connect_builder(void *arg, int worker)
{
	PgTarget *target = arg;
	Db *db = db_connect(target->endpoint);

	db_exec(db, "SET synchronous_commit = off");
	return db;
}

/* Parallel.run callback.  What fails here is left to sync_schema(), which tells why. */
static void
build(void *db, void *arg)
{
	const Job *job = arg;

	foreach (const Object, object, job->objects)
	{
		parallel_check();
		(void) db_try(db, object->creation);
		progress_add(object->pages + 1);
	}
}

/* For qsort(): the most work first. */
static int
compare_jobs(const void *a, const void *b)
{
	int64 first = (*(Job *const *) a)->pages;
	int64 second = (*(Job *const *) b)->pages;

	return (first < second) - (first > second);
}

/* Is it an index or a constraint of a table's own that the target is to get now? */
static bool
is_due(const Item *item)
{
	const Object *object = item->wanted;

	return object != NULL && item->have == NULL && object->rank == RANK_INDEX &&
		   object->omitted == NULL && object->held == NULL;
}

/* Creates what takes long, with that many connections. */
void
sync_build_indexes(PgTarget *target, const Schema *schema, int jobs)
{
	List families = {0};
	int64 total = 0;

	foreach (const Item, item, schema_compare(target, schema))
	{
		Job *job = NULL;

		if (!is_due(item))
			continue;
		foreach (Job, known, families)
			if (strcmp(known->family, item->wanted->family) == 0)
				job = known;
		if (job == NULL)
			list_append(&families, job = pool_alloc(sizeof(Job)));
		job->family = item->wanted->family;
		list_append(&job->objects, item->wanted);
		job->pages += item->wanted->pages + 1;
		total += item->wanted->pages + 1;
	}
	if (families.count > 0)
		qsort(families.items, families.count, sizeof(Job *), compare_jobs);
	progress_begin("building indexes", total);
	parallel_run(&(Parallel){families, jobs, target, connect_builder, build});
	progress_end();
}
