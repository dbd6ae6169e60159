/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_NATIVE_COUNTERS_H
#define UMSG_NATIVE_COUNTERS_H

#include "base/counters.h"

#define NATIVE_COUNTERS(X)                                                                         \
	X(messages_sent)                                                                           \
	X(messages_delivered)                                                                      \
	X(messages_failed)                                                                         \
	X(bytes_sent)                                                                              \
	X(bytes_delivered)                                                                         \
	X(shortcuts)                                                                               \
	X(frames_sent)                                                                             \
	X(frames_received)                                                                         \
	X(acks_sent)                                                                               \
	X(probes)                                                                                  \
	X(repairs)                                                                                 \
	X(needless_repairs)                                                                        \
	X(out_of_order)                                                                            \
	X(gaps_repaired)                                                                           \
	X(stalls)                                                                                  \
	X(evictions)                                                                               \
	X(challenges)                                                                              \
	X(resets)                                                                                  \
	X(refusals)                                                                                \
	X(timeouts)                                                                                \
	X(questions)                                                                               \
	X(peers_gone)                                                                              \
	X(mtu_lowered)                                                                             \
	X(mtu_guessed)                                                                             \
	X(paths_tried)                                                                             \
	X(paths_changed)                                                                           \
	X(paths_steered)                                                                           \
	X(aliases)                                                                                 \
	X(offers_ignored)                                                                          \
	X(hellos_sent)                                                                             \
	X(sessions_begun)                                                                          \
	X(sessions_opened)                                                                         \
	X(sessions_ended)                                                                          \
	X(key_refusals)                                                                            \
	X(plain_packets)                                                                           \
	X(drop_plain)                                                                              \
	X(drop_no_key)                                                                             \
	X(drop_wrong_key)                                                                          \
	X(drop_no_session)                                                                         \
	X(drop_forged)                                                                             \
	X(drop_replayed)                                                                           \
	X(drop_reflected)                                                                          \
	X(drop_sessions_full)                                                                      \
	X(drop_version_1)                                                                          \
	X(drop_malformed)                                                                          \
	X(drop_version)                                                                            \
	X(drop_checksum)                                                                           \
	X(drop_checksum_unfinished)                                                                \
	X(drop_duplicate)                                                                          \
	X(drop_stale)                                                                              \
	X(drop_no_room)                                                                            \
	X(drop_table_full)

struct native_counters {
	NATIVE_COUNTERS(COUNTER_FIELD)
};

#endif
