/* SPDX-License-Identifier: BSD-3-Clause */
/* Plain UDP (RFC 768). A send is complete once its frames are queued. */
#include <errno.h>
#include <stdlib.h>

#include "inet/fragment.h"
#include "inet/udp_state.h"

static const char *const counter_names[] = {UDP_COUNTERS(COUNTER_NAME)};

static struct proto *
udp_create(struct netif *netif, const struct proto_limits *limits __rte_unused)
{
	struct udp *udp = calloc(1, sizeof(*udp));

	if (udp == NULL)
		return NULL;
	list_clear(&udp->queue);
	list_clear(&udp->deferred);
	proto_init(&udp->proto, &udp_ops, netif, &netif->now,
		   COUNTERS_OF(counter_names, udp->count));
	return &udp->proto;
}

static void
udp_destroy(struct proto *proto)
{
	free(udp_of(proto));
}

static void
finish(struct udp *udp, struct send *send, int status)
{
	host_release(udp->proto.netif, send->to.host);
	send->socket->ops->complete(send, status);
}

static void
udp_release(struct proto *proto, struct socket *socket)
{
	struct udp *udp = udp_of(proto);

	udp_resume(udp);

	struct send *send = udp->queue.first;

	list_clear(&udp->queue);
	for (struct send *next; send != NULL; send = next) {
		next = send->next;
		if (send->socket == socket)
			finish(udp, send, -ECANCELED);
		else
			list_append(&udp->queue, send);
	}
}

static uint32_t
read_send(const struct payload *payload, uint32_t offset, uint8_t *to, uint32_t len)
{
	return send_copy(payload->source, offset, to, len);
}

/* A datagram that fits the path has DF set, which is how the path's MTU is learnt. */
static bool
transmit(struct netif *netif, const struct route *route, const struct send *send)
{
	uint16_t len = sizeof(struct rte_udp_hdr) + send->len;
	struct rte_udp_hdr header = {rte_cpu_to_be_16(send->socket->port),
				     rte_cpu_to_be_16(send->to.port), rte_cpu_to_be_16(len), 0};

	if (unlikely(len > route_room(route))) {
		struct payload payload = {
			.head = &header,
			.head_len = sizeof(header),
			.read = read_send,
			.source = send,
			.len = send->len,
			.checksum_offset = offsetof(struct rte_udp_hdr, dgram_cksum),
		};

		header.dgram_cksum = checksum_fold(route->address_sum + RTE_BE16(IPPROTO_UDP) +
						   header.dgram_len);
		return ip_send(netif, route, IPPROTO_UDP, &payload);
	}

	struct rte_mbuf *frame = ip_frame(netif, route);

	if (unlikely(frame == NULL))
		return false;

	uint8_t *l4 = ip_payload(frame, route);
	uint32_t sum = header.src_port + header.dst_port + header.dgram_len +
		       send_copy(send, 0, l4 + sizeof(header), send->len);

	memcpy(l4, &header, sizeof(header));
	ip_output(netif, route, frame, IPPROTO_UDP, 0, len, sum);
	return true;
}

/* Whether a send is still being written, or must keep its place behind one that is. */
static bool
awaits_writing(struct udp *udp, struct send *send)
{
	for (const struct send *ahead = udp->growing; ahead != NULL; ahead = ahead->owner) {
		if (ahead->socket == send->socket && ahead->to.host == send->to.host &&
		    ahead->to.port == send->to.port)
			return true;
	}
	if (likely(send->ready == send->len))
		return false;
	send->owner = udp->growing;
	udp->growing = send;
	return true;
}

/* Completes or defers a send, or returns false while there is no room for its frames. */
static bool
try_send(struct udp *udp, struct send *send)
{
	struct netif *netif = udp->proto.netif;
	int status = 0;

	if (unlikely(awaits_writing(udp, send))) {
		status = -EAGAIN;
	} else if (udp->route_to != send->to.host || !route_fresh(netif, &udp->route)) {
		host_release(netif, udp->route_to);
		udp->route_to = host_hold(netif, send->to.host);
		status = netif_route(netif, send->to.host, &udp->route);
		if (status == -EAGAIN && netif->link_down &&
		    netif->now - send->stamp >= send->socket->timeout)
			status = -EHOSTUNREACH;
	}
	if (unlikely(status == -EAGAIN)) {
		list_append(&udp->deferred, send);
		return true;
	}
	if (likely(status == 0)) {
		if (!transmit(netif, &udp->route, send))
			return false;
		udp->count.messages_sent++;
		udp->count.bytes_sent += send->len;
	}
	finish(udp, send, status);
	return true;
}

static void
udp_routes_changed(struct proto *proto)
{
	if (udp_of(proto)->deferred_epoch != proto->netif->route_epoch)
		udp_resume(udp_of(proto));
}

static bool
udp_send(struct proto *proto, struct send *send)
{
	struct udp *udp = udp_of(proto);

	if (unlikely(send->len > UDP_PAYLOAD_MAX)) {
		send->socket->ops->complete(send, -EMSGSIZE);
		return true;
	}
	send->stamp = proto->netif->now;
	host_hold(proto->netif, send->to.host);
	/* A neighbour's answer in this very step must not let this send overtake deferred ones. */
	udp_routes_changed(proto);
	if (udp->queue.first != NULL || !try_send(udp, send)) {
		list_append(&udp->queue, send);
		proto->due = 0;
	}
	return true;
}

static void
udp_grown(struct proto *proto, struct send *send)
{
	if (send->ready == send->len)
		udp_resume(udp_of(proto));
}

static void
udp_output(struct proto *proto, bool idle __rte_unused)
{
	struct udp *udp = udp_of(proto);

	udp_routes_changed(proto);
	while (udp->queue.first != NULL) {
		struct send *next = udp->queue.first->next;

		if (!try_send(udp, udp->queue.first)) {
			proto->due = proto->netif->now + QUEUE_FULL_WAIT;
			return;
		}
		udp->queue.first = next;
	}
	list_clear(&udp->queue);
	proto->due = NEVER;
}

static bool
check_sum(struct udp *udp, const struct ip_packet *packet)
{
	const struct rte_udp_hdr *header = (const struct rte_udp_hdr *)packet->l4;

	if (likely(ip_intact(packet)))
		return true;
	if (ip_sum_unfinished(packet, header->dgram_cksum))
		udp->count.drop_checksum_unfinished++;
	else
		udp->count.drop_checksum++;
	return false;
}

static bool
udp_input(struct proto *proto, const struct ip_packet *packet)
{
	const struct rte_udp_hdr *header = (const struct rte_udp_hdr *)packet->l4;
	struct socket *socket = proto->ports[rte_be_to_cpu_16(header->dst_port)];
	struct peer from = {packet->host, rte_be_to_cpu_16(header->src_port)};
	uint32_t len = packet->l4_len - sizeof(*header);
	struct udp *udp = udp_of(proto);

	if (!socket_hears(socket, proto->netif, from.host))
		return false;
	if (unlikely(!check_sum(udp, packet)))
		return true;
	if (unlikely(len > socket->max_message)) {
		udp->count.drop_too_big++;
	} else if (unlikely(!socket->ops->deliver(socket, from, packet->l4 + sizeof(*header),
						  len))) {
		udp->count.drop_no_room++;
	} else {
		udp->count.messages_delivered++;
		udp->count.bytes_delivered += len;
	}
	return true;
}

static void
udp_refuse(struct proto *proto, const struct ip_packet *packet)
{
	if (!check_sum(udp_of(proto), packet))
		return;
	udp_of(proto)->count.drop_no_port++;
	netif_refuse(proto->netif, packet);
}

static void
udp_icmp_error(struct proto *proto, const struct ip_packet *quoted)
{
	const struct rte_udp_hdr *header = (const struct rte_udp_hdr *)quoted->l4;

	if (proto->ports[rte_be_to_cpu_16(header->src_port)] == NULL)
		return;
	udp_of(proto)->count.icmp_errors++;
	if (quoted->error == -EMSGSIZE)
		netif_lower_mtu(proto->netif, quoted->host, quoted->mtu, PATH_MTU_KEPT);
}

const struct proto_ops udp_ops = {
	.name = "udp",
	.create = udp_create,
	.destroy = udp_destroy,
	.release = udp_release,
	.send = udp_send,
	.grown = udp_grown,
	.input = udp_input,
	.refuse = udp_refuse,
	.icmp_error = udp_icmp_error,
	.output = udp_output,
	.handover = &udp_handover,
};
