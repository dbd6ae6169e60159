/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * From frames to datagrams. Frames of one length for one peer go as a train, which the kernel or
 * the NIC cuts, and all the trains of a step go in one call.
 */
#include <netinet/udp.h>
#include <unistd.h>

#include "inet/ipv6.h"
#include "kernel_queue.h"
#include "proto/proto.h"

#define PARTS_MAX (2 * FRAME_QUEUE_SIZE)
/* Both MACs, the type, and IP's first two bytes, which have the class. */
#define HEAD_COMPARED (RTE_ETHER_HDR_LEN + 2)
/* A train is given up after so many failures that other datagrams' errors may have caused. */
#define TRIES_MAX 4
#define FULL_MAX_MS 10

struct batch {
	unsigned int count, part_count;
	bool on_line; /* all of it */
	struct mmsghdr messages[CALL_MESSAGES];
	struct departure {
		struct far_end to;
		unsigned int frames;
		union socket_name name;
		struct socket_control control;
	} trains[CALL_MESSAGES];
	struct iovec parts[PARTS_MAX];
};

/* Returns the length of the headers, or 0 for a frame that is not the native protocol's. */
static inline uint32_t
read_headers(const struct rte_mbuf *frame, struct far_end *to, int *tos)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const struct rte_ipv4_hdr *ipv4 = (const void *)(ether + 1);
	const struct rte_ipv6_hdr *ipv6 = (const void *)(ether + 1);
	const struct rte_udp_hdr *udp;

	if (ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	    ipv4->next_proto_id == IPPROTO_UDP) {
		to->ip = ip_address_v4(ipv4->dst_addr);
		*tos = ipv4->type_of_service;
		udp = (const void *)(ipv4 + 1);
	} else if (ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) &&
		   ipv6->proto == IPPROTO_UDP) {
		to->ip = ip_address_v6(ipv6_dst(ipv6));
		*tos = (uint8_t)(rte_be_to_cpu_32(ipv6->vtc_flow) >> RTE_IPV6_HDR_TC_SHIFT);
		udp = (const void *)(ipv6 + 1);
	} else {
		return 0;
	}

	uint32_t len = RTE_PTR_DIFF(udp + 1, ether);

	to->port = udp->dst_port;
	to->door = door_of(&ether->dst_addr);
	if (frame->nb_segs > 1 || frame->data_len <= len)
		return 0;
	return udp->src_port == RTE_BE16(NATIVE_UDP_PORT) ? len : 0;
}

/* The destination's address and both ports lie side by side. */
static inline bool
goes_with(const struct rte_mbuf *first, const struct rte_mbuf *frame, uint32_t headers)
{
	const uint8_t *a = rte_pktmbuf_mtod(first, const uint8_t *);
	const uint8_t *b = rte_pktmbuf_mtod(frame, const uint8_t *);
	const uint32_t ports = headers - sizeof(struct rte_udp_hdr), address = ports - 4;

	return frame->pkt_len <= first->pkt_len && frame->data_len > headers &&
	       frame->nb_segs == 1 && memcmp(a, b, HEAD_COMPARED) == 0 &&
	       memcmp(a + address, b + address, 8) == 0 &&
	       (headers < DATAGRAM_HEADERS_MAX ||
		ipv6_equal(a + ports - IPV6_ADDRESS_LEN, b + ports - IPV6_ADDRESS_LEN));
}

static inline void
add_parts(struct batch *batch, const struct rte_mbuf *frame, uint32_t headers)
{
	const uint8_t *borrowed = frame_borrowed(frame);

	batch->parts[batch->part_count++] = (struct iovec){
		rte_pktmbuf_mtod_offset(frame, void *, headers), frame->data_len - headers};
	if (borrowed != NULL)
		batch->parts[batch->part_count++] =
			(struct iovec){(void *)borrowed, frame->pkt_len - frame->data_len};
}

static inline void
add_note(struct msghdr *message, int level, int type, const void *data, size_t len)
{
	struct cmsghdr *note = RTE_PTR_ADD(message->msg_control, message->msg_controllen);

	memset(note, 0, CMSG_SPACE(len));
	note->cmsg_len = CMSG_LEN(len);
	note->cmsg_level = level;
	note->cmsg_type = type;
	memcpy(CMSG_DATA(note), data, len);
	message->msg_controllen += CMSG_SPACE(len);
}

static inline struct ip_address
source_of(struct kernel_queue *queue, const struct far_end *to)
{
	const struct kernel *kernel = queue->kernel;

	if (kernel->given)
		return kernel_own_address(kernel, &to->ip);
	return to->door != 0 ? kernel->doors.all[to->door].ip
			     : *kernel_usual_source(queue, &to->ip);
}

static inline void
add_source(struct kernel_queue *queue, struct msghdr *message, const struct far_end *to)
{
	const struct ip_address from = source_of(queue, to);

	if (to->ip.family == 6) {
		struct in6_pktinfo info = {0};

		memcpy(&info.ipi6_addr, from.bytes, IPV6_ADDRESS_LEN);
		add_note(message, SOL_IPV6, IPV6_PKTINFO, &info, sizeof(info));
	} else {
		const struct in_pktinfo info = {.ipi_spec_dst = {from.v4}};

		add_note(message, SOL_IP, IP_PKTINFO, &info, sizeof(info));
	}
}

/* `line` may be NULL. Its options can change only for the `first` train of a call. */
static inline void
add_options(struct msghdr *message, struct line *line, bool ipv6, int tos, uint16_t size,
	    unsigned int frames, bool first)
{
	const uint16_t cut = frames > 1 ? size : 0;

	if (line == NULL || !line_has(line, &line->tos, tos, first))
		add_note(message, ipv6 ? SOL_IPV6 : SOL_IP, ipv6 ? IPV6_TCLASS : IP_TOS, &tos,
			 sizeof(tos));
	if (frames == 1 && (line == NULL || size <= line->segment_size.value))
		return;
	if (line == NULL || !line_has(line, &line->segment_size, cut, first))
		add_note(message, SOL_UDP, UDP_SEGMENT, &cut, sizeof(cut));
}

/* For a train that is not on the line. The next may be. */
static inline void
add_ends(struct kernel_queue *queue, struct msghdr *message, struct departure *train)
{
	message->msg_name = &train->name;
	message->msg_namelen = socket_name_set(&train->name, &train->to.ip, train->to.port);
	if (!queue->kernel->sockets.bound)
		add_source(queue, message, &train->to);
	/* A crowd that is opening sessions, or strangers, must not cost a peer its line. */
	if (!is_greeting(message) && unlikely(line_is_earned(&queue->line, &train->to))) {
		const struct ip_address ours = source_of(queue, &train->to);

		line_open(&queue->line, &ours, &train->to);
	}
}

/* Adds a train of at most `max` frames, and returns how many. */
static inline unsigned int
add_train(struct kernel_queue *queue, struct batch *batch, struct rte_mbuf **frames,
	  unsigned int max)
{
	struct departure *train = &batch->trains[batch->count];
	const unsigned int first_part = batch->part_count;
	int tos;
	const uint32_t headers = read_headers(frames[0], &train->to, &tos);

	if (unlikely(headers == 0))
		return 0;

	const bool on_line = line_leads_to(&queue->line, &train->to);

	if (batch->count > 0 && on_line != batch->on_line)
		return 0;
	batch->on_line = on_line;

	const uint16_t size = frames[0]->pkt_len - headers;
	unsigned int count = 0;

	max = RTE_MIN(max, RTE_MIN(DATAGRAM_TRAIN_FRAMES, DATAGRAM_TRAIN_BYTES / size));
	do
		add_parts(batch, frames[count++], headers);
	while (count < max && frames[count - 1]->pkt_len == frames[0]->pkt_len &&
	       goes_with(frames[0], frames[count], headers));

	struct msghdr *message = &batch->messages[batch->count++].msg_hdr;

	*message = (struct msghdr){
		.msg_iov = &batch->parts[first_part],
		.msg_iovlen = batch->part_count - first_part,
		.msg_control = &train->control,
	};
	add_options(message, on_line ? &queue->line : NULL, train->to.ip.family == 6, tos, size,
		    count, batch->count == 1);
	if (!on_line)
		add_ends(queue, message, train);
	return train->frames = count;
}

static inline int
socket_for(const struct kernel_queue *queue, const struct batch *batch)
{
	return batch->on_line ? queue->line.fd : queue->writer;
}

/* Each call is a little cheaper than the next. Returns as sendmmsg() does. */
static inline int
write_batch(const struct kernel_queue *queue, struct batch *batch)
{
	const int fd = socket_for(queue, batch);
	const struct msghdr *first = &batch->messages[0].msg_hdr;

	if (batch->part_count == 1 && batch->on_line && first->msg_controllen == 0)
		return send(fd, batch->parts[0].iov_base, batch->parts[0].iov_len, 0) < 0 ? -1 : 1;
	if (batch->count == 1)
		return sendmsg(fd, first, 0) < 0 ? -1 : 1;
	return sendmmsg(fd, batch->messages, batch->count, 0);
}

/* The first `lone` frames go one by one. It stops before a frame that it cannot send. */
static inline void
fill_batch(struct kernel_queue *queue, struct batch *batch, struct rte_mbuf **frames,
	   unsigned int count, unsigned int lone)
{
	count = RTE_MIN(count, (unsigned int)FRAME_QUEUE_SIZE);
	batch->count = batch->part_count = 0;
	for (unsigned int at = 0, added = 1;
	     at < count && batch->count < CALL_MESSAGES && added > 0; at += added)
		added = add_train(queue, batch, frames + at,
				  at < lone || !queue->segments ? 1 : count - at);
}

/*
 * From another address, a message that has arrived would arrive again. So the node's own is kept
 * until the engine has been given the next, and has failed what was under way.
 */
static void
doubt_source(struct kernel_queue *queue, const struct ip_address *peer)
{
	const struct ip_address own = kernel_own_address(queue->kernel, peer);

	if (!ip_address_equal(kernel_usual_source(queue, peer), &own))
		source_doubt(&queue->sources, peer);
}

/*
 * Datagrams for a neighbour that does not answer wait in the kernel for seconds, and count against
 * their socket meanwhile. So one that stays full is left behind. Returns whether it now has been.
 */
static bool
leave_full_socket(struct kernel_queue *queue, const struct batch *batch)
{
	const uint64_t now = rte_rdtsc();

	if (queue->full_since == 0)
		queue->full_since = now;
	if (now - queue->full_since < rte_get_tsc_hz() / MS_PER_S * FULL_MAX_MS)
		return false;
	queue->full_since = now;
	if (batch->on_line) {
		queue->line.retiring = true;
		return true;
	}

	int fd = socket_open_writer(queue->fd, &batch->trains[0].to.ip, &queue->kernel->conf);

	if (fd < 0)
		return false;
	if (queue->writer != queue->fd)
		close(queue->writer);
	queue->writer = fd;
	return true;
}

enum remedy {
	TRY_AGAIN,
	SEND_APART,
	GIVE_UP,
};

/* The first train of the batch has failed, for the `tries`-th time. */
static enum remedy
judge_failure(struct kernel_queue *queue, const struct batch *batch, int error, unsigned int tries)
{
	const struct departure *train = &batch->trains[0];
	const struct error_news news = kernel_read_errors(queue, socket_for(queue, batch));

	/* A full queue on the way out is congestion like any other. */
	if (error == ENOBUFS || error == ENOMEM)
		return GIVE_UP;
	/* So may be a firewall's limit on rates. */
	if (error == EPERM) {
		__atomic_fetch_add(&queue->filtered, 1, __ATOMIC_RELAXED);
		return GIVE_UP;
	}
	if (news.from_network)
		return tries < TRIES_MAX ? TRY_AGAIN : GIVE_UP;
	/* The line may be what is wrong, as when its address has gone. */
	if (batch->on_line) {
		queue->line.retiring = true;
		return TRY_AGAIN;
	}
	/* Only a lone datagram's failure tells the MTU. EIO: the route's device sums no train. */
	if (train->frames > 1 && (error == EMSGSIZE || error == EINVAL || error == EIO)) {
		queue->segments = error != EIO;
		return SEND_APART;
	}
	/* An error from the network fails a call even if the error queue had no room for it. */
	if (tries == 1 && news.mtu == 0) {
		doubt_source(queue, &train->to.ip);
		return TRY_AGAIN;
	}
	if (error != EMSGSIZE || news.mtu != 0)
		kernel_complain(queue, &train->to, batch->parts[0].iov_base,
				batch->parts[0].iov_len, news.mtu);
	return GIVE_UP;
}

uint16_t
kernel_transmit(const struct port *port, uint16_t number, struct rte_mbuf **frames, uint16_t count)
{
	const struct kernel *kernel = port->state;
	struct kernel_queue *queue = kernel->queues[number];
	unsigned int done = likely(!kernel->stopped) ? 0 : count, lone_end = 0, tries = 0;
	struct batch batch;

	while (done < count) {
		fill_batch(queue, &batch, frames + done, count - done,
			   lone_end - RTE_MIN(lone_end, done));
		if (unlikely(batch.count == 0)) {
			port_count_refused(kernel->port);
			done++;
			continue;
		}

		int sent = write_batch(queue, &batch);

		if (unlikely(sent < 0 && errno == EAGAIN)) {
			if (leave_full_socket(queue, &batch))
				continue;
			break;
		}
		queue->full_since = 0;
		if (unlikely(sent < 0)) {
			enum remedy remedy = judge_failure(queue, &batch, errno, ++tries);

			if (remedy == SEND_APART)
				lone_end = done + batch.trains[0].frames;
			if (remedy != GIVE_UP)
				continue;
			sent = 1;
		} else if (unlikely((unsigned int)sent < batch.count)) {
			/* The call has swallowed an error, which may have been the network's. */
			kernel_read_errors(queue, socket_for(queue, &batch));
		}
		for (int i = 0; i < sent; i++)
			done += batch.trains[i].frames;
		tries = 0;
	}
	frames_settle(frames + done, count - done);
	rte_pktmbuf_free_bulk(frames, done);
	return done;
}
