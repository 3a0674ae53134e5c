/*
 * progress.h
 *		Tells how far long work has come, and how much longer it will take.
 */
#ifndef FILTERDECODE_PROGRESS_H
#define FILTERDECODE_PROGRESS_H

extern void progress_begin(const char *activity, int64 total);
extern void progress_add(int64 amount);
extern void progress_end(void);

#endif
