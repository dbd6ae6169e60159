/* SPDX-License-Identifier: BSD-3-Clause */
/* From datagrams to frames. Those that the kernel has joined stay one frame. */
#include "inet/ipv6.h"
#include "kernel_queue.h"
#include "proto/proto.h"

/* After a read this long, only so many are made at once: their bytes must stay in the cache. */
#define LONG_READ (16u << 10)
#define LONG_READS 2
/* Each greeting is answered by a write of its own, and the line's peer waits for them all. */
#define GREETING_READS 2
/* While there is a line and other peers are quiet, they are looked for this often. */
#define OTHERS_WAIT_US 8
#define VERSION_IN_DATAGRAM (NATIVE_VERSION_OFFSET - sizeof(struct rte_udp_hdr))
#define PORT_IN_DATAGRAM (NATIVE_DST_PORT_OFFSET - sizeof(struct rte_udp_hdr))

uint8_t *
kernel_write_udp(uint8_t *end, rte_be16_t from, rte_be16_t to, uint32_t len)
{
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)end - 1;

	/* The kernel has checked the real checksum. 0 would say that there was none. */
	*udp = (struct rte_udp_hdr){from, to, rte_cpu_to_be_16(sizeof(*udp) + len), UINT16_MAX};
	return (uint8_t *)udp;
}

uint8_t *
kernel_write_ip(uint8_t *end, const struct ip_address *from, const struct ip_address *to,
		uint8_t protocol, uint8_t tos, uint32_t len)
{
	if (from->family == 6) {
		struct rte_ipv6_hdr *ip = (struct rte_ipv6_hdr *)end - 1;

		ip->vtc_flow = rte_cpu_to_be_32(IPV6_VERSION_BITS | tos << RTE_IPV6_HDR_TC_SHIFT);
		ip->payload_len = rte_cpu_to_be_16(len);
		ip->proto = protocol;
		ip->hop_limits = IP_HOPS;
		memcpy(&ip->src_addr, from->bytes, IPV6_ADDRESS_LEN);
		memcpy(&ip->dst_addr, to->bytes, IPV6_ADDRESS_LEN);
		return (uint8_t *)ip;
	}

	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)end - 1;

	*ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.type_of_service = tos,
		.total_length = rte_cpu_to_be_16(sizeof(*ip) + len),
		.time_to_live = IP_HOPS,
		.next_proto_id = protocol,
		.src_addr = from->v4,
		.dst_addr = to->v4,
	};
	ip->hdr_checksum = ~checksum_add(ip, sizeof(*ip));
	return (uint8_t *)ip;
}

uint8_t *
kernel_write_ether(const struct kernel *kernel, uint8_t *end, const struct far_end *from)
{
	struct rte_ether_hdr *ether = (struct rte_ether_hdr *)end - 1;

	ether->dst_addr = kernel->port->mac;
	ether->src_addr = from->inside ? door_inside_mac(from->door) : door_mac(from->door);
	ether->ether_type =
		rte_cpu_to_be_16(from->ip.family == 6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	return (uint8_t *)ether;
}

bool
kernel_far_end(struct kernel_queue *queue, const union socket_name *name,
	       const struct ip_address *ours, struct far_end *far)
{
	struct kernel *kernel = queue->kernel;

	*far = (struct far_end){.ip = socket_name_address(name), .port = socket_name_port(name)};

	const struct ip_address own = kernel_own_address(kernel, &far->ip);

	/* An address does not say which link it is on, and the node's stands for none. */
	if (unlikely(far->ip.family == 6) && (own.family == 0 || ipv6_is_link_local(far->ip.bytes)))
		return false;
	if (ours->family == 0)
		return true;
	if (kernel->given)
		return ip_address_equal(ours, &own);
	/* Any local user can ask at millions of these, and so would use the doors up. */
	if (unlikely(ours->family == 4 && ours->bytes[0] == IN_LOOPBACKNET))
		return false;
	/* The node's own, to a secondary address, come from that one or from the primary one. */
	far->inside = ip_address_equal(&far->ip, ours);
	if (unlikely(ip_address_equal(&far->ip, &own))) {
		far->ip = *ours;
		far->inside = true;
		return true;
	}
	if (likely(ip_address_equal(ours, kernel_usual_source(queue, &far->ip))))
		return true;

	int door = door_take(&kernel->doors, ours);

	far->door = door;
	return door > 0;
}

void
kernel_rx_init(struct kernel_queue *queue)
{
	queue->appetite[false] = queue->appetite[true] = 1;
	queue->read_interval = rte_get_tsc_hz() / US_PER_S * OTHERS_WAIT_US;
	for (unsigned int i = 0; i < READ_BUFFERS; i++)
		queue->shared[i].refcnt = 1;
}

/* The first buffers that no frame refers to, which are the likeliest to be in the cache. */
static inline unsigned int
offer_buffers(struct kernel_queue *queue, unsigned int max)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < READ_BUFFERS && count < max; i++) {
		struct read_buffer *buffer = &queue->buffers[i];

		/* Pairs with the release in rte_pktmbuf_free(). */
		if (__atomic_load_n(&queue->shared[i].refcnt, __ATOMIC_ACQUIRE) != 1)
			continue;
		buffer->room = (struct iovec){buffer->bytes, sizeof(buffer->bytes)};
		queue->messages[count++].msg_hdr = (struct msghdr){
			.msg_name = &buffer->name,
			.msg_namelen = sizeof(buffer->name),
			.msg_iov = &buffer->room,
			.msg_iovlen = 1,
			.msg_control = &buffer->control,
			.msg_controllen = sizeof(buffer->control),
		};
	}
	return count;
}

static inline int
read_some(int fd, struct mmsghdr *messages, unsigned int count)
{
	if (count != 1)
		return recvmmsg(fd, messages, count, 0, NULL);

	ssize_t len = recvmsg(fd, &messages->msg_hdr, 0);

	messages->msg_len = len;
	return len < 0 ? -1 : 1;
}

static inline uint8_t
appetite_after(const struct kernel_queue *queue, const struct mmsghdr *last)
{
	if (last->msg_len >= LONG_READ)
		return LONG_READS;
	return unlikely(is_greeting(&last->msg_hdr)) && queue->line.fd >= 0 ? GREETING_READS
									    : CALL_MESSAGES;
}

/* After a quiet time it asks for one, which then does not wait while a second is looked for. */
static bool
read_socket(struct kernel_queue *queue, bool of_line, unsigned int max)
{
	const int fd = of_line ? queue->line.fd : queue->fd;
	uint8_t *appetite = &queue->appetite[of_line];
	unsigned int offered = offer_buffers(queue, RTE_MIN(max, (unsigned int)*appetite));
	int count = read_some(fd, queue->messages, offered);

	/* An error from the network fails the next call, once. So each failure is followed up. */
	if (unlikely(count < 0 && errno != EAGAIN)) {
		kernel_read_errors(queue, fd);
		count = read_some(fd, queue->messages, offered);
		if (count < 0 && errno != EAGAIN)
			kernel_read_errors(queue, fd);
	}
	*appetite = 1;
	if (count <= 0)
		return false;
	*appetite = appetite_after(queue, &queue->messages[count - 1]);
	queue->taken = 0;
	queue->read = count;
	queue->from_line = of_line;
	return true;
}

/* The two sockets take turns while both are busy. What came before the line is read before it. */
static inline void
read_sockets(struct kernel_queue *queue, unsigned int max)
{
	struct line *line = &queue->line;

	if (line->fd < 0) {
		read_socket(queue, false, max);
		return;
	}
	if (unlikely(line->backlog_reads > 0)) {
		line->backlog_reads = read_socket(queue, false, max) ? line->backlog_reads - 1 : 0;
		if (queue->taken < queue->read)
			return;
	}

	const uint64_t now = rte_rdtsc();
	const bool due = now >= queue->read_due || queue->appetite[false] > 1;
	const bool first = queue->from_line;

	if (due && first) {
		queue->read_due = now + queue->read_interval;
		if (read_socket(queue, false, max))
			return;
	}
	if (read_socket(queue, true, max))
		return;
	if (unlikely(line->retiring))
		line_close(line);
	if (due && !first) {
		queue->read_due = now + queue->read_interval;
		read_socket(queue, false, max);
	}
}

static inline unsigned int
engine_of(const struct kernel *kernel, const uint8_t *datagram)
{
	return (datagram[PORT_IN_DATAGRAM] << 8 | datagram[PORT_IN_DATAGRAM + 1]) %
	       kernel->sockets.count;
}

/* How many of the bytes are datagrams for the engine that the first is for. */
static inline uint32_t
one_engines_part(const struct kernel *kernel, const uint8_t *bytes, uint32_t len, uint32_t size)
{
	if (likely(kernel->sockets.count == 1) || size < PORT_IN_DATAGRAM + sizeof(rte_be16_t))
		return len;
	for (uint32_t at = size; at + PORT_IN_DATAGRAM + sizeof(rte_be16_t) <= len; at += size) {
		if (engine_of(kernel, bytes + at) != engine_of(kernel, bytes))
			return at;
	}
	return len;
}

/* A frame of version 1 has no length, so it stays apart. It is shorter than a probe, so last. */
static inline uint32_t
delimited_part(const uint8_t *bytes, uint32_t len, uint32_t size)
{
	if (size == 0 || len <= size)
		return len;
	if (unlikely(bytes[VERSION_IN_DATAGRAM] == 1))
		return size;

	const uint32_t last = (len - 1) / size * size;

	return unlikely(bytes[last + VERSION_IN_DATAGRAM] == 1) ? last : len;
}

static inline void
refer_to(struct kernel_queue *queue, struct rte_mbuf *mbuf, const struct read_buffer *buffer,
	 uint8_t *start, const uint8_t *end)
{
	struct rte_mbuf_ext_shared_info *shared = &queue->shared[buffer - queue->buffers];

	rte_mbuf_ext_refcnt_update(shared, 1);
	rte_pktmbuf_attach_extbuf(mbuf, start, RTE_BAD_IOVA, end - start, shared);
	mbuf->pkt_len = mbuf->data_len = end - start;
}

/* Only the first bytes of a buffer have room for headers before them. Later ones are chained. */
static inline struct rte_mbuf *
make_frame(struct kernel_queue *queue, struct read_buffer *buffer, uint32_t offset, uint32_t len,
	   const struct far_end *from, uint8_t tos)
{
	const struct ip_address own = kernel_own_address(queue->kernel, &from->ip);
	struct rte_mbuf *frame = rte_pktmbuf_alloc(queue->pool);
	struct rte_mbuf *tail = unlikely(offset > 0) ? rte_pktmbuf_alloc(queue->pool) : NULL;

	if (unlikely(frame == NULL || (offset > 0 && tail == NULL))) {
		rte_pktmbuf_free(frame);
		rte_pktmbuf_free(tail);
		return NULL;
	}

	uint8_t *end = offset > 0 ? rte_pktmbuf_mtod(frame, uint8_t *) : buffer->bytes;
	uint8_t *start = kernel_write_udp(end, from->port, RTE_BE16(NATIVE_UDP_PORT), len);

	start = kernel_write_ip(start, &from->ip, &own, IPPROTO_UDP, tos, end - start + len);
	start = kernel_write_ether(queue->kernel, start, from);
	if (likely(offset == 0)) {
		refer_to(queue, frame, buffer, start, end + len);
	} else {
		rte_pktmbuf_prepend(frame, end - start);
		refer_to(queue, tail, buffer, buffer->bytes + offset, buffer->bytes + offset + len);
		rte_pktmbuf_chain(frame, tail);
	}
	frame->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_NONE;
	return frame;
}

/* Moves on through what has been read. Returns NULL for what is dropped. */
static inline struct rte_mbuf *
take_frame(struct kernel_queue *queue)
{
	struct mmsghdr *message = &queue->messages[queue->taken];
	struct read_buffer *buffer =
		container_of(message->msg_hdr.msg_iov, struct read_buffer, room);
	const struct socket_notes notes = socket_read_notes(&message->msg_hdr);
	uint32_t offset = queue->taken_bytes, total = message->msg_len;
	struct far_end from;

	if (unlikely((message->msg_hdr.msg_flags & MSG_TRUNC) != 0))
		total = notes.segment_size != 0 ? total - total % notes.segment_size : 0;

	uint32_t len = one_engines_part(queue->kernel, buffer->bytes + offset, total - offset,
					notes.segment_size);

	len = delimited_part(buffer->bytes + offset, len, notes.segment_size);
	queue->taken_bytes = offset + len < total ? offset + len : 0;
	queue->taken += queue->taken_bytes == 0;
	if (unlikely(notes.to_many ||
		     !kernel_far_end(queue, &buffer->name,
				     queue->from_line ? &queue->line.ours : &notes.to, &from)))
		return NULL;
	return make_frame(queue, buffer, offset, len, &from, notes.tos);
}

uint16_t
kernel_receive(const struct port *port, uint16_t number, struct rte_mbuf **frames, uint16_t max)
{
	const struct kernel *kernel = port->state;
	struct kernel_queue *queue = kernel->queues[number];
	uint16_t count = 0;

	if (unlikely(kernel->stopped))
		return 0;
	if (queue->taken == queue->read)
		read_sockets(queue, max);
	while (queue->taken < queue->read && count < max) {
		frames[count] = take_frame(queue);
		count += frames[count] != NULL;
	}
	while (unlikely(queue->error_count > 0) && count < max)
		frames[count++] = queue->errors[--queue->error_count];
	return count;
}
