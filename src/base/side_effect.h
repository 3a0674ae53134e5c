/*
 * side_effect.h
 *		Lets a plan be built ahead of its time, provided that nobody can tell.
 */
#ifndef FILTERDECODE_SIDE_EFFECT_H
#define FILTERDECODE_SIDE_EFFECT_H

extern void side_effects_forbid(bool forbid);
extern void side_effect_check(void);

#endif
