/* SPDX-License-Identifier: BSD-3-Clause */
/* Sockets that take whatever comes and hand its length and CRC to the account. */
#ifndef UMSG_REPLAY_SINK_H
#define UMSG_REPLAY_SINK_H

#include "engine/engine.h"

/* Binds the port, unless that has been done. */
void sink_bind(struct engine *engine, enum engine_proto proto, uint16_t port);

/* Notes that a TCP stream has `len` bytes beyond those delivered, which may turn out a gap. */
void sink_lacks(struct ip_address from_ip, uint16_t from_port, uint16_t port, uint32_t len);

/* Reports the streams that are still open, and releases every port. */
void sink_close(struct engine *engine);

#endif
