/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting what a protocol receives into an application's channel. */
#ifndef UMSG_ENGINE_INBOX_H
#define UMSG_ENGINE_INBOX_H

#include "engine/endpoint.h"

extern const struct socket_ops endpoint_socket_ops;

#endif
