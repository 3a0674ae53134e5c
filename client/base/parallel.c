/*
 * parallel.c
 *		Shares jobs among threads.
 *
 * Threads rather than processes, so that no worker outlives a kill -9.  Each has
 * its own pools and its own latest failure.
 */
#include "postgres_fe.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/failure.h"
#include "base/parallel.h"

/* What the workers of one run share. */
typedef struct Team
{
	const Parallel *parallel;
	atomic_int next_job;
	atomic_int failed_worker; /* the first, or -1 */
} Team;

typedef struct Worker
{
	Team *team;
	int number;
	pthread_t thread;
	Failure failure;
	Pool *failure_pool; /* for its texts, which must outlast the thread */
} Worker;

static _Thread_local Team *my_team;

/* Fails if the program is asked to stop, or if another worker has failed.  For long jobs. */
void
parallel_check(void)
{
	interrupt_check();
	if (my_team != NULL && atomic_load(&my_team->failed_worker) >= 0)
		fail(.kind = FAILURE_INTERRUPT, .message = "another worker failed");
}

/* Runs jobs until there are no more. */
static void
run_jobs(void *arg)
{
	const Worker *worker = arg;
	const Parallel *parallel = worker->team->parallel;
	void *state = parallel->start(parallel->arg, worker->number);
	int job;

	while ((job = atomic_fetch_add(&worker->team->next_job, 1)) < parallel->jobs.count)
	{
		Pool *pool = pool_push();

		parallel_check();
		parallel->run(state, parallel->jobs.items[job]);
		pool_pop(pool);
	}
}

/* A worker's whole life.  It leaves a failure where the caller's thread can read it. */
static void *
work(void *arg)
{
	Worker *worker = arg;
	Pool *pool = pool_push();
	int none = -1;

	my_team = worker->team;
	if (!attempt(run_jobs, worker))
	{
		atomic_compare_exchange_strong(&my_team->failed_worker, &none, worker->number);
		pool_switch(worker->failure_pool);
		worker->failure = (Failure){.kind = failure.kind,
									.message = pool_strdup(failure.message),
									.detail = pool_strdup(failure.detail),
									.hint = pool_strdup(failure.hint),
									.sqlstate = pool_strdup(failure.sqlstate)};
	}
	my_team = NULL;
	failure_forget();
	pool_pop(pool);
	return NULL;
}

/* Runs all jobs.  If one fails, the others are given up, and its failure passes on. */
void
parallel_run(const Parallel *parallel)
{
	int count = Min(parallel->workers, parallel->jobs.count);
	Worker *workers = pool_alloc(count * sizeof(Worker));
	Team team = {parallel, 0, -1};
	int started = 1;

	if (count == 0)
		return;
	for (int i = 0; i < count; i++)
		workers[i] = (Worker){.team = &team, .number = i, .failure_pool = pool_create()};

	/* With fewer threads than asked for, the jobs still get done. */
	while (started < count &&
		   pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
		started++;
	work(&workers[0]);
	for (int i = 1; i < started; i++)
		pthread_join(workers[i].thread, NULL);
	if (team.failed_worker >= 0)
		failure_raise(&workers[team.failed_worker].failure);
}
