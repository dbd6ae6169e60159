/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What every file of the libfabric provider shares. docs/internals/libfabric.md has the map.
 *
 * libfabric's error numbers are errno's wherever both have one, so umsg's pass straight through.
 */
#ifndef UMSG_FABRIC_PROVIDER_H
#define UMSG_FABRIC_PROVIDER_H

#include <stddef.h>

#include "fabric/compat.h"

#define PROVIDER_NAME "umsg"

extern struct fi_provider umsg_provider;

/* From the environment. */
extern struct parameters {
	char *inline_devargs;
	int auto_progress;
	int defer_inject_errors;
	int reattach;
} parameters;
void parameters_read(void);

/* Serves fi_cq_strerror() and fi_eq_strerror(). */
const char *error_text(int error, char *text, size_t size);

/* libfabric calls through its tables unchecked, so this fills the slots that we do not serve. */
long unsupported(void);
#define UNSUPPORTED ((void *)unsupported)
#define FID_OPS(close_fn, bind_fn, control_fn)                                                     \
	{                                                                                          \
		.size = offsetof(struct fi_ops, tostr), .close = (close_fn), .bind = (bind_fn),    \
		.control = (control_fn), .ops_open = UNSUPPORTED,                                  \
	}

#endif
