/* SPDX-License-Identifier: BSD-3-Clause */
/* The provider's name in libfabric's log, and its errors. */
#include "fabric/provider.h"

#include <stdio.h>

struct fi_provider umsg_provider = {
	.version = FI_VERSION(WIRE_VERSION, 0),
	.fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION),
	.name = PROVIDER_NAME,
};

long
unsupported(void)
{
	return -FI_ENOSYS;
}

const char *
error_text(int error, char *text, size_t size)
{
	const char *meaning = error == FI_ETRUNC || error == FI_ENOMSG || error == FI_ECANCELED
				      ? fi_strerror(error)
				      : rte_umsg_strerror(-error);

	if (text == NULL || size == 0)
		return meaning;
	snprintf(text, size, "%s", meaning);
	return text;
}

void
endpoint_failed(struct endpoint *ep, int status)
{
	if (ep->error < 0)
		return;
	ep->error = status;
	FI_WARN(&umsg_provider, FI_LOG_EP_DATA, "%s\n", rte_umsg_strerror(status));
}
