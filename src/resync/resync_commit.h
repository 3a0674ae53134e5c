/*
 * resync_commit.h
 *		Keeps a resync's commit from waiting for a synchronous standby.
 */
#ifndef FILTERDECODE_RESYNC_COMMIT_H
#define FILTERDECODE_RESYNC_COMMIT_H

extern bool resync_transaction_has_other_writes(void);
extern void resync_commit_locally(bool has_other_writes);

#endif
