/* SPDX-License-Identifier: BSD-3-Clause */
/* The one use of the library's internals, for which the two must come from one release. */
#include "request.h"

#include "umsg/admit.h"

bool
is_call_request(const struct rte_umsg_msg *msg)
{
	return is_request(msg);
}
