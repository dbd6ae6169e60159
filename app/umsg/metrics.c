/* SPDX-License-Identifier: BSD-3-Clause */
#include "metrics.h"

#include <string.h>

const struct metric node_metrics[] = {
	{"link_up", "link_up", "Whether the port's link is up."},
	{"mtu", "mtu_bytes", "The port's MTU."},
	{"resident_bytes", "resident_memory_bytes",
	 "Resident memory of the node's process, without hugepages."},
	{"takeovers", "takeovers_total", "Times that a new process has taken the node over."},
	{"endpoints_closing", "endpoints_closing",
	 "Endpoints that have closed and are still sending."},
	{0},
};

const struct metric port_metrics[] = {
	{"rx_frames", "port_received_frames_total", "Frames taken from the port."},
	{"tx_frames", "port_sent_frames_total", "Frames given to the port."},
	{"rx_missed", "port_missed_frames_total", "Arriving frames that the port dropped."},
	{"tx_refused", "port_refused_frames_total", "Outgoing frames that the port refused."},
	{"capture_missed", "capture_missed_frames_total", "Frames left out of captures."},
	{"mbufs", "mbufs", "Packet buffers that the node has."},
	{"mbufs_in_use", "mbufs_in_use", "Packet buffers that are in use."},
	{0},
};

const struct metric pinned_metrics[] = {
	{"bytes", "pinned_memory_bytes", "Endpoints' memory that is pinned for the port."},
	{"regions", "pinned_regions", "Regions that are pinned."},
	{"maps", "pinned_maps_total", "Times that a region was pinned."},
	{"evictions", "pinned_evictions_total", "Regions unpinned to make room."},
	{"failures", "pinned_failures_total", "Regions that could not be pinned."},
	{0},
};

const struct metric engine_metrics[] = {
	{"steps", "engine_steps_total", "Passes of an engine over its work."},
	{"rx_frames", "engine_received_frames_total", "Frames that an engine took from the port."},
	{"tx_frames", "engine_sent_frames_total", "Frames that an engine gave to the port."},
	{0},
};

const struct metric encryption_metrics[] = {
	{"keys", "encryption_keys", "Keys that the node accepts."},
	{"allow_plain", "encryption_plain_allowed", "Whether peers with no key are let in."},
	{"key_log", "encryption_keys_logged", "Whether session keys are written to a file."},
	{0},
};

/* Drops are not here: they are one metric, with labels. */
static const struct metric counters[] = {
	{"native.messages_sent", NULL, "Messages sent and confirmed."},
	{"native.messages_delivered", NULL, "Messages delivered to this node's endpoints."},
	{"native.messages_failed", NULL, "Messages whose sending failed."},
	{"native.bytes_sent", "native_sent_bytes_total", "Bytes of messages confirmed."},
	{"native.bytes_delivered", "native_delivered_bytes_total", "Bytes of messages delivered."},
	{"native.frames_sent", NULL, "Frames sent."},
	{"native.frames_received", NULL, "Frames received."},
	{"native.acks_sent", NULL, "Acknowledgements sent."},
	{"native.shortcuts", NULL, "Messages copied straight between two endpoints of the node."},
	{"native.probes", NULL, "Probes sent after silence."},
	{"native.repairs", NULL, "Frames sent again."},
	{"native.needless_repairs", NULL, "Frames sent again that had arrived after all."},
	{"native.out_of_order", NULL, "Frames that arrived behind a gap."},
	{"native.gaps_repaired", NULL, "Gaps in arriving streams that were filled."},
	{"native.stalls", NULL, "Senders stopped because an endpoint had no room."},
	{"native.evictions", NULL, "Half-arrived messages that gave up their memory."},
	{"native.challenges", NULL, "New streams that were asked for a cookie."},
	{"native.resets", NULL, "Notices sent for unknown or ended streams."},
	{"native.refusals", NULL, "Notices sent for a free port or an overlong message."},
	{"native.timeouts", NULL, "Streams given up after silence."},
	{"native.questions", NULL, "Questions sent to watched peers."},
	{"native.peers_gone", NULL, "Watched peers that closed, restarted or fell silent."},
	{"native.mtu_lowered", NULL, "Times that a path's MTU was lowered."},
	{"native.mtu_guessed", NULL, "Times that an MTU was lowered because long frames vanished."},
	{"native.paths_tried", NULL, "Other paths tried after silence."},
	{"native.paths_changed", NULL, "Streams that moved to a path that answered."},
	{"native.paths_steered", NULL, "Paths changed to reach the right engine."},
	{"native.aliases", NULL, "Peers behind a NAT that were given another port number."},
	{"native.offers_ignored", NULL,
	 "Frames of version 1 from nodes that also speak version 2."},
	{"native.hellos_sent", NULL, "Hellos sent to open a session."},
	{"native.sessions_begun", NULL, "Sessions that began to open."},
	{"native.sessions_opened", NULL, "Sessions that opened."},
	{"native.sessions_ended", NULL, "Sessions that ended, opened or not."},
	{"native.key_refusals", NULL, "Answers that refused this node's key, or its lack of one."},
	{"native.plain_packets", NULL, "Unencrypted packets that --allow-plain let in."},
	{"tcp.segments_sent", NULL, "Segments sent."},
	{"tcp.segments_received", NULL, "Segments received."},
	{"tcp.acks_sent", NULL, "Segments sent with only an acknowledgement."},
	{"tcp.bytes_sent", "tcp_sent_bytes_total", "New bytes sent."},
	{"tcp.bytes_delivered", "tcp_delivered_bytes_total", "Bytes delivered to endpoints."},
	{"tcp.messages_delivered", NULL, "Messages delivered to endpoints."},
	{"tcp.headers_queued", NULL, "Segments whose headers were put aside for later."},
	{"tcp.headers_processed", NULL, "Times that such headers were processed."},
	{"tcp.connections", "tcp_connections", "Connections that the node has."},
	{"tcp.active", "tcp_active_connections", "Connections with full state."},
	{"tcp.dormant", "tcp_dormant_connections", "Connections at rest or in TIME-WAIT."},
	{"tcp.held_mbufs", "tcp_held_mbufs", "Packet buffers with undelivered bytes."},
	{"tcp.opened", NULL, "Connections established."},
	{"tcp.failed", NULL, "Connections ended by an error."},
	{"tcp.refused", NULL, "Connections turned away at the limit."},
	{"tcp.activations", NULL, "Connections that became active."},
	{"tcp.deactivations", NULL, "Connections that ceased to be active."},
	{"tcp.evictions", NULL, "Active connections that made way for another."},
	{"tcp.repairs", NULL, "Segments sent again."},
	{"tcp.recoveries", NULL, "Fast recoveries."},
	{"tcp.spurious_recoveries", NULL, "Fast recoveries that were undone."},
	{"tcp.ecn_marks", NULL, "Segments received with ECN's mark."},
	{"tcp.ecn_reductions", NULL, "Times that ECN shrank a window."},
	{"tcp.failures_withheld", NULL, "Failed sends whose report waited for the port."},
	{"tcp.timeouts", NULL, "Retransmission timeouts."},
	{"tcp.probes", NULL, "Loss, window and keep-alive probes."},
	{"tcp.out_of_order", NULL, "Segments received early."},
	{"tcp.gaps_repaired", NULL, "Segments received into a gap."},
	{"tcp.duplicates", NULL, "Segments received again."},
	{"tcp.resets_sent", NULL, "Resets sent."},
	{"tcp.cookies_sent", NULL, "SYN cookies sent."},
	{"tcp.cookies_accepted", NULL, "SYN cookies accepted."},
	{"tcp.mtu_reductions", NULL, "Times that a path's MTU was lowered."},
	{"tcp.messages_cut_short", NULL, "Messages whose connection ended inside them."},
	{"tcp.messages_too_long", NULL, "Messages over their endpoint's limit."},
	{"tcp.messages_stalled", NULL, "Messages whose sender stopped inside them."},
	{"udp.messages_sent", NULL, "Datagrams sent."},
	{"udp.messages_delivered", NULL, "Datagrams delivered to endpoints."},
	{"udp.bytes_sent", "udp_sent_bytes_total", "Bytes of datagrams sent."},
	{"udp.bytes_delivered", "udp_delivered_bytes_total", "Bytes of datagrams delivered."},
	{"udp.icmp_errors", NULL, "ICMP errors about endpoints' datagrams."},
	{"inet.arp_requests_sent", NULL, "ARP requests sent."},
	{"inet.arp_replies_sent", NULL, "ARP replies sent."},
	{"inet.arp_failures", NULL, "Hosts that did not answer ARP."},
	{"inet.arp_evictions", NULL, "IPv4 neighbours that made way for another."},
	{"inet.no_route", NULL, "Times that no route led to a host."},
	{"inet.nd_solicitations_sent", NULL, "Neighbour solicitations sent."},
	{"inet.nd_advertisements_sent", NULL, "Neighbour advertisements sent."},
	{"inet.nd_failures", NULL, "Hosts that did not answer neighbour discovery."},
	{"inet.nd_evictions", NULL, "IPv6 neighbours that made way for another."},
	{"inet.mld_reports_sent", NULL, "Multicast listener reports sent."},
	{"inet.wrong_vlan", NULL, "Frames for this node with the wrong VLAN tag or none."},
	{"inet.address_conflicts", NULL, "Signs that another host has this node's address."},
	{"inet.mac_changes", NULL, "Times that a neighbour's MAC changed."},
	{"inet.echoes_answered", NULL, "ICMP echo requests answered."},
	{"inet.icmp_errors_sent", NULL, "ICMP errors sent."},
	{"inet.icmp_errors_received", NULL, "ICMP errors received."},
	{"inet.icmp_errors_withheld", NULL, "ICMP errors not sent, as at the rate limit."},
	{"inet.rejected_by_router", NULL, "Packets that a router or firewall rejected by ICMP."},
	{"inet.path_mtus_lowered", NULL, "Times that the MTU towards a host was lowered."},
	{"inet.frames_attached", NULL, "Frames sent with no copy of their payload."},
	{"inet.trains_offloaded", NULL, "Trains of segments left for the port to cut."},
	{"inet.frames_coalesced", NULL, "Frames that the port had coalesced."},
	{"inet.packets_fragmented", NULL, "Packets sent in fragments."},
	{"inet.fragments_sent", NULL, "Fragments sent."},
	{"inet.fragments_received", NULL, "Fragments received."},
	{"inet.packets_reassembled", NULL, "Packets put together from fragments."},
	{"engine.handed_over", NULL, "Frames passed from one engine to another."},
	{"engine.expulsions", NULL, "Endpoints expelled for damaging their channel."},
	{"ethdev.link_duplicates", NULL, "Frames that the lossless link received again."},
	{"ethdev.link_restarts", NULL,
	 "Times that the lossless link went back to its oldest frame."},
	{0},
};

const struct metric *
counter_metric(const char *group, const char *key)
{
	const size_t len = strlen(group);

	for (const struct metric *metric = counters; metric->key != NULL; metric++) {
		if (strncmp(metric->key, group, len) == 0 && metric->key[len] == '.' &&
		    strcmp(metric->key + len + 1, key) == 0)
			return metric;
	}
	return NULL;
}
