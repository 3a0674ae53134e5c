/*
 * session.h
 *		Runs a command again and again, until it gets through.
 */
#ifndef FILTERDECODE_SESSION_H
#define FILTERDECODE_SESSION_H

extern bool session_run(void (*session)(void *), void *arg, bool is_endless);
extern void session_note_progress(void);

#endif
