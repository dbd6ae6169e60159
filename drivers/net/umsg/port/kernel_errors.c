/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's errors, turned back into the ICMP frames that the engine knows from other ports. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "base/checksum.h"
#include "kernel_queue.h"
#include "proto/proto.h"

#define READS_MAX (2 * ERRORS_MAX)

/* It claims to be from the peer, since the engine would drop one from this host. */
static void
keep_error(struct kernel_queue *queue, const struct far_end *peer,
	   const struct sock_extended_err *error, const void *datagram, uint32_t len)
{
	const struct ip_address own = kernel_own_address(queue->kernel, &peer->ip);
	struct rte_mbuf *frame =
		queue->error_count < ERRORS_MAX ? rte_pktmbuf_alloc(queue->pool) : NULL;
	const bool ipv6 = peer->ip.family == 6;

	if (frame == NULL)
		return;
	len = RTE_MIN(len, QUOTE_MAX);

	uint8_t *quote = memcpy(rte_pktmbuf_append(frame, len), datagram, len), *end = quote + len;
	uint8_t *start = kernel_write_udp(quote, RTE_BE16(NATIVE_UDP_PORT), peer->port, len);

	RTE_BUILD_BUG_ON(2 * DATAGRAM_HEADERS_MAX > RTE_PKTMBUF_HEADROOM);
	start = kernel_write_ip(start, &own, &peer->ip, IPPROTO_UDP, 0, end - start);

	struct icmphdr icmp = {.type = error->ee_type,
			       .code = error->ee_code,
			       .un.gateway = rte_cpu_to_be_32(error->ee_info)};
	uint8_t *l4 = start - sizeof(icmp);

	start = kernel_write_ip(l4, &peer->ip, &own, ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, 0,
				end - l4);
	icmp.checksum = ipv6 ? rte_ipv6_phdr_cksum((const struct rte_ipv6_hdr *)start, 0) : 0;
	memcpy(l4, &icmp, sizeof(icmp));
	icmp.checksum = ~checksum_add(l4, end - l4);
	memcpy(l4, &icmp, sizeof(icmp));
	rte_pktmbuf_prepend(frame, quote - kernel_write_ether(queue->kernel, start, peer));
	queue->errors[queue->error_count++] = frame;
}

void
kernel_complain(struct kernel_queue *queue, const struct far_end *to, const void *datagram,
		uint32_t len, uint32_t mtu)
{
	struct sock_extended_err error = {.ee_info = mtu};

	if (to->ip.family == 6) {
		error.ee_type = mtu != 0 ? ICMP6_PACKET_TOO_BIG : ICMP6_DST_UNREACH;
	} else {
		error.ee_type = ICMP_DEST_UNREACH;
		error.ee_code = mtu != 0 ? ICMP_FRAG_NEEDED : ICMP_NET_UNREACH;
	}
	keep_error(queue, to, &error, datagram, len);
}

struct error_news
kernel_read_errors(struct kernel_queue *queue, int fd)
{
	const bool of_line = fd == queue->line.fd;
	struct error_news news = {0};

	for (unsigned int i = 0; i < READS_MAX; i++) {
		uint8_t quote[QUOTE_MAX];
		struct socket_control control;
		union socket_name name = {0};
		struct msghdr message = {
			.msg_name = &name,
			.msg_namelen = sizeof(name),
			.msg_iov = &(struct iovec){quote, sizeof(quote)},
			.msg_iovlen = 1,
			.msg_control = &control,
			.msg_controllen = sizeof(control),
		};
		ssize_t len = recvmsg(fd, &message, MSG_ERRQUEUE);
		struct far_end peer;

		if (len < 0)
			break;

		const struct socket_notes notes = socket_read_notes(&message);

		if (notes.error.ee_origin == SO_EE_ORIGIN_LOCAL) {
			news.mtu = notes.error.ee_errno == EMSGSIZE ? notes.error.ee_info : 0;
			continue;
		}
		news.from_network = true;
		if (kernel_far_end(queue, &name, of_line ? &queue->line.ours : &notes.to, &peer))
			keep_error(queue, &peer, &notes.error, quote, len);
	}
	return news;
}
