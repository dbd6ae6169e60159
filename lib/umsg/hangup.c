/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a node has closed its end of a socket. */
#include <poll.h>
#include <unistd.h>

#include "reattach.h"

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
