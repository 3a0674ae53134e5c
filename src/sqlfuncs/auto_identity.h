/*
 * auto_identity.h
 *		Gives each new table the replica identity that the feeds need.
 */
#ifndef FILTERDECODE_AUTO_IDENTITY_H
#define FILTERDECODE_AUTO_IDENTITY_H

extern void auto_identity_enable(void);

#endif
