/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a port passes to a node's successor.
 *
 *   old node                        successor
 *   describe   ------------------>  open(), with conf.legacy: it leaves the wire alone
 *   ........................ the engines stop .........................
 *   save, release  -------------->  load, acquire
 *   acquire, if the successor fails
 *
 * An `exclusive` port cannot be open twice, so the successor opens it only after the release.
 */
#ifndef UMSG_DRIVER_PORT_HANDOVER_H
#define UMSG_DRIVER_PORT_HANDOVER_H

#include "base/saved.h"
#include "port.h"

/* Each may be NULL. An int is 0 or a negative errno. */
struct port_handover {
	int (*describe)(const struct port *port, struct saver *saver, struct fault *fault);
	void (*save)(const struct port *port, struct saver *saver);
	void (*load)(struct port *port, struct loader *loader);
	void (*release)(struct port *port);
	/* It may be called while the other node is still releasing. */
	int (*acquire)(struct port *port, struct fault *fault);
};

static inline int
port_describe(const struct port *port, struct saver *saver, struct fault *fault)
{
	if (port->handover == NULL)
		return FAULT(fault, -ENOTSUP,
			     "its port %s cannot be handed over: restart the node instead",
			     port->name);
	return port->handover->describe != NULL ? port->handover->describe(port, saver, fault) : 0;
}

static inline void
port_save(const struct port *port, struct saver *saver)
{
	if (port->handover->save != NULL)
		port->handover->save(port, saver);
}

static inline void
port_load(struct port *port, struct loader *loader)
{
	if (port->handover->load != NULL)
		port->handover->load(port, loader);
}

static inline void
port_release(struct port *port)
{
	if (port->handover->release != NULL)
		port->handover->release(port);
}

static inline int
port_acquire(struct port *port, struct fault *fault)
{
	return port->handover->acquire != NULL ? port->handover->acquire(port, fault) : 0;
}

/* For an open() that has read conf.legacy. */
static inline int
legacy_check(const struct loader *legacy, struct fault *fault)
{
	return load_ok(legacy) ? 0
			       : FAULT(fault, -EBADMSG, "its port is described wrongly: %s",
				       legacy->saved->error);
}

#endif
