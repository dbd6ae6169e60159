/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The XDP program that hands an interface's frames to AF_XDP sockets. It is attached through a
 * descriptor, so nobody else can take it off, and it goes when the process does.
 */
#ifndef UMSG_DRIVER_REDIRECT_H
#define UMSG_DRIVER_REDIRECT_H

struct redirect {
	int interface; /* its index; 0 while detached */
	int map;       /* from a receive queue's number to its socket */
	int link;
	int native_error; /* 0, or why it runs in generic mode */
};

/* Returns 0, -EBUSY if the interface has a program already, or another negative errno. */
int redirect_attach(struct redirect *redirect, int interface, unsigned int queues_max);
void redirect_detach(struct redirect *redirect);

#endif
