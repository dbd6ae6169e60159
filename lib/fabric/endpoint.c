/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/endpoint.h"

#include "fabric/provider.h"

void
endpoint_failed(struct endpoint *ep, int status)
{
	if (ep->error < 0)
		return;
	ep->error = status;
	FI_WARN(&umsg_provider, FI_LOG_EP_DATA, "%s\n", rte_umsg_strerror(status));
}
