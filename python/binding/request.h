/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_PYTHON_REQUEST_H
#define UMSG_PYTHON_REQUEST_H

#include <stdbool.h>

#include <rte_umsg.h>

/* Whether a borrowed message is the request of a call. */
bool is_call_request(const struct rte_umsg_msg *msg);

#endif
