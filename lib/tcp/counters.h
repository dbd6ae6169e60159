/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_TCP_COUNTERS_H
#define UMSG_TCP_COUNTERS_H

#include "base/counters.h"

/* docs/tcp.md says what each one counts. */
#define TCP_COUNTERS(X)                                                                            \
	X(segments_sent)                                                                           \
	X(segments_received)                                                                       \
	X(acks_sent)                                                                               \
	X(bytes_sent)                                                                              \
	X(bytes_delivered)                                                                         \
	X(messages_delivered)                                                                      \
	X(headers_queued)                                                                          \
	X(headers_processed)                                                                       \
	X(connections)                                                                             \
	X(active)                                                                                  \
	X(dormant)                                                                                 \
	X(held_mbufs)                                                                              \
	X(opened)                                                                                  \
	X(failed)                                                                                  \
	X(refused)                                                                                 \
	X(activations)                                                                             \
	X(deactivations)                                                                           \
	X(evictions)                                                                               \
	X(repairs)                                                                                 \
	X(recoveries)                                                                              \
	X(spurious_recoveries)                                                                     \
	X(ecn_marks)                                                                               \
	X(ecn_reductions)                                                                          \
	X(failures_withheld)                                                                       \
	X(timeouts)                                                                                \
	X(probes)                                                                                  \
	X(out_of_order)                                                                            \
	X(gaps_repaired)                                                                           \
	X(duplicates)                                                                              \
	X(resets_sent)                                                                             \
	X(cookies_sent)                                                                            \
	X(cookies_accepted)                                                                        \
	X(mtu_reductions)                                                                          \
	X(messages_cut_short)                                                                      \
	X(messages_too_long)                                                                       \
	X(messages_stalled)                                                                        \
	X(drop_malformed)                                                                          \
	X(drop_checksum)                                                                           \
	X(drop_checksum_unfinished)                                                                \
	X(drop_no_connection)                                                                      \
	X(drop_sequence)                                                                           \
	X(drop_acknowledgement)                                                                    \
	X(drop_timestamp)                                                                          \
	X(drop_unexpected)                                                                         \
	X(drop_no_room)                                                                            \
	X(drop_icmp)

struct tcp_counters {
	TCP_COUNTERS(COUNTER_FIELD)
};

#endif
