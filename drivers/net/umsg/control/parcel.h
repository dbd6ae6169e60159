/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carries what a saver holds over a control socket. Each message is 4 bytes, the lowest first: how
 * many descriptors there are in all. The first of those is a memfd with the bytes.
 */
#ifndef UMSG_DRIVER_PARCEL_H
#define UMSG_DRIVER_PARCEL_H

#include "base/saved.h"

/* These return 0 or a negative errno: -ETIMEDOUT, -EPIPE, -EMFILE, -ENOMEM or -EBADMSG. */
int parcel_send(int socket, const struct saver *saver, int timeout_ms);
int parcel_receive(int socket, struct saved *saved, int timeout_ms);

/* Closes the descriptors that nobody has taken. It takes all zeros. */
void parcel_free(struct saved *saved);

#endif
