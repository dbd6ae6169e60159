/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/reply.h"

void
tcp_reply(struct tcp *tcp, const struct segment *segment)
{
	struct route route = {0};

	if (netif_route_once(tcp->netif, key_peer(segment->key).host, &route) != 0)
		return;

	struct rte_mbuf *frame = ip_frame(tcp->netif, &route);

	if (frame == NULL)
		return;
	tcp->count.segments_sent++;
	tcp->count.resets_sent += (segment->flags & RST) != 0;
	tcp_segment_send(tcp->netif, &route, frame, segment, 0);
}

void
tcp_time_wait_ack(struct tcp *tcp, const struct record *record)
{
	tcp_reply(tcp,
		  &(struct segment){
			  .key = record->entry.key,
			  .seq = record->snd_una,
			  .ack = record->rcv_nxt,
			  .flags = ACK,
			  .timestamps = record->timestamps,
			  .ts_value = tcp_tick(tcp) + tcp_timestamp_offset(tcp, record->entry.key),
			  .ts_echo = record->ts_recent,
		  });
}

/* RFC 9293, 3.10.7.1 */
void
tcp_refuse(struct tcp *tcp, const struct segment *segment)
{
	struct segment reset = {.key = segment->key, .flags = RST};

	if ((segment->flags & RST) != 0)
		return;
	if ((segment->flags & ACK) != 0) {
		reset.seq = segment->ack;
	} else {
		reset.ack = segment_end(segment);
		reset.flags |= ACK;
	}
	tcp_reply(tcp, &reset);
}
