/* SPDX-License-Identifier: BSD-3-Clause */
#include <poll.h>
#include <unistd.h>

#include "hangup.h"

bool
hangs_up(int fd, int timeout_ms)
{
	UNCANCELLABLE;
	struct pollfd hangup = {.fd = fd, .events = POLLRDHUP};

	return TEMP_FAILURE_RETRY(poll(&hangup, 1, timeout_ms)) > 0;
}

bool
ep_node_is_stopping(const struct rte_umsg_ep *ep)
{
	return ep->reattach != NULL && hangs_up(ep->control_fd, 0);
}
