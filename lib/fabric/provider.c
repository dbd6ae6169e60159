/* SPDX-License-Identifier: BSD-3-Clause */
/* The provider's name in libfabric's log, its parameters and its errors. */
#include "fabric/provider.h"

#include <rte_umsg.h>
#include <stdio.h>
#include <stdlib.h>

#include "fabric/wire.h"

struct fi_provider umsg_provider = {
	.version = FI_VERSION(WIRE_VERSION, 0),
	.fi_version = LATEST_API,
	.name = PROVIDER_NAME,
};

struct parameters parameters;

void
parameters_read(void)
{
	fi_param_define(&umsg_provider, "inline", FI_PARAM_STRING,
			"Run a node with these devargs in this process, such as dev=kernel, and "
			"attach to no umsgd (default: none)");
	fi_param_get(&umsg_provider, "inline", &parameters.inline_devargs);
	fi_param_define(&umsg_provider, "auto_progress", FI_PARAM_BOOL,
			"Give each domain a thread that makes progress, whatever the program asks "
			"for (default: no)");
	fi_param_get(&umsg_provider, "auto_progress", &parameters.auto_progress);
	fi_param_define(&umsg_provider, "defer_inject_errors", FI_PARAM_BOOL,
			"Have the next send to a peer return an inject's failure, for programs "
			"that cannot take an error entry with no context (default: only under "
			"Open MPI's mpirun)");
	/* Open MPI follows an error entry's context without looking at it. */
	parameters.defer_inject_errors = getenv("OMPI_COMM_WORLD_SIZE") != NULL;
	fi_param_get(&umsg_provider, "defer_inject_errors", &parameters.defer_inject_errors);
	fi_param_define(&umsg_provider, "reattach", FI_PARAM_BOOL,
			"When the node dies, wait for the next one rather than fail every "
			"operation (default: no)");
	fi_param_get(&umsg_provider, "reattach", &parameters.reattach);
}

long
unsupported(void)
{
	return -FI_ENOSYS;
}

static const char *
meaning_of(int error)
{
	switch (error) {
	case REFUSED_KEY:
		return "the peer has no region with that key";
	case REFUSED_RANGE:
		return "the access does not lie within the peer's region";
	case REFUSED_RIGHTS:
		return "the peer's region or endpoint does not allow that access";
	case REFUSED_ATOMIC:
		return "the peer has no such atomic, or a value lies in two pieces of its region";
	case REFUSED_BUSY:
		return "the peer has too many operations or unread completions";
	case FI_ETRUNC:
	case FI_ENOMSG:
	case FI_ECANCELED:
		return fi_strerror(error);
	default:
		return rte_umsg_strerror(-error);
	}
}

const char *
error_text(int error, char *text, size_t size)
{
	const char *meaning = meaning_of(error);

	if (text == NULL || size == 0)
		return meaning;
	snprintf(text, size, "%s", meaning);
	return text;
}
