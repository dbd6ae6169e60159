/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_TCP_REPORT_H
#define UMSG_TCP_REPORT_H

#include "tcp/state.h"

/* As proto_ops.report. */
unsigned int tcp_report(const struct tcp *tcp, struct peer_report *reports, unsigned int max);

#endif
