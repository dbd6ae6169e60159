/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_INET_COUNTERS_H
#define UMSG_INET_COUNTERS_H

#include "base/counters.h"

/* docs/ip.md says what the drops mean. */
#define INET_COUNTERS(X)                                                                           \
	X(arp_requests_sent)                                                                       \
	X(arp_replies_sent)                                                                        \
	X(arp_failures)                                                                            \
	X(no_route)                                                                                \
	X(arp_evictions)                                                                           \
	X(nd_solicitations_sent)                                                                   \
	X(nd_advertisements_sent)                                                                  \
	X(nd_failures)                                                                             \
	X(nd_evictions)                                                                            \
	X(mld_reports_sent)                                                                        \
	X(wrong_vlan)                                                                              \
	X(address_conflicts)                                                                       \
	X(mac_changes)                                                                             \
	X(echoes_answered)                                                                         \
	X(icmp_errors_sent)                                                                        \
	X(icmp_errors_received)                                                                    \
	X(rejected_by_router)                                                                      \
	X(icmp_errors_withheld)                                                                    \
	X(path_mtus_lowered)                                                                       \
	X(frames_attached)                                                                         \
	X(trains_offloaded)                                                                        \
	X(frames_coalesced)                                                                        \
	X(packets_fragmented)                                                                      \
	X(fragments_sent)                                                                          \
	X(fragments_received)                                                                      \
	X(packets_reassembled)                                                                     \
	X(drop_malformed)                                                                          \
	X(drop_truncated)                                                                          \
	X(drop_ip_checksum)                                                                        \
	X(drop_icmp_checksum)                                                                      \
	X(drop_own_address)                                                                        \
	X(drop_bad_source)                                                                         \
	X(drop_wrong_scope)                                                                        \
	X(drop_address_unclaimed)                                                                  \
	X(drop_extension_header)                                                                   \
	X(drop_no_buffer)                                                                          \
	X(drop_hosts_full)                                                                         \
	X(drop_too_big)                                                                            \
	X(drop_fragment_duplicate)                                                                 \
	X(drop_fragment_conflict)                                                                  \
	X(drop_fragment_expired)                                                                   \
	X(drop_fragment_evicted)                                                                   \
	X(drop_fragment_limit)

#endif
