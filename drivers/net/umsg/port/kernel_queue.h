/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel port's files share. Each engine has a queue, and each queue a socket. */
#ifndef UMSG_DRIVER_KERNEL_QUEUE_H
#define UMSG_DRIVER_KERNEL_QUEUE_H

#include "kernel_addresses.h"
#include "kernel_line.h"
#include "native/wire.h"

#define CALL_MESSAGES 32
#define READ_BUFFERS 64
#define ERRORS_MAX 32
/* What is kept of the datagram that an error is about: more than the longest native header. */
#define QUOTE_MAX 512u

/* A frame is made where its datagram was read, and refers to that as an external mbuf. */
struct read_buffer {
	alignas(RTE_CACHE_LINE_SIZE) struct socket_control control;
	union socket_name name;
	struct iovec room;
	uint8_t headers[DATAGRAM_HEADERS_MAX];
	alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[DATAGRAM_TRAIN_BYTES];
};

struct kernel_queue {
	struct kernel *kernel;
	struct rte_mempool *pool;
	int fd;
	int writer;          /* `fd`, until that has stayed full */
	uint64_t full_since; /* in cycles; 0: the last write found room */
	bool segments;
	uint8_t appetite[2];  /* datagrams to ask for next, from `fd` and from the line */
	bool from_line;       /* the last read that gave any */
	uint8_t read, taken;  /* of `messages` */
	uint32_t taken_bytes; /* of the next */
	uint64_t read_due, read_interval; /* for `fd` while there is a line, in cycles */
	struct line line;
	unsigned int error_count;
	uint64_t filtered;
	struct rte_mbuf *errors[ERRORS_MAX]; /* ICMP frames, for the engine */
	struct mmsghdr messages[CALL_MESSAGES];
	struct rte_mbuf_ext_shared_info shared[READ_BUFFERS]; /* the queue keeps one reference */
	struct read_buffer buffers[READ_BUFFERS];
	struct sources sources;
};

struct kernel {
	struct port *port;
	struct sockets sockets;
	struct kernel_queue *queues[ENGINES_MAX];
	bool given; /* it serves only the node's own addresses */
	bool stopped;
	struct doors doors;
	/* The control thread's: */
	struct port_conf conf;
	struct own_address own, own6;
	unsigned int inspections;
	int address_error;
	struct fault address_fault;
	uint64_t filtered;
	uint32_t filtered_until;
};

/* kernel_rx.c */

void kernel_rx_init(struct kernel_queue *queue);
uint16_t kernel_receive(const struct port *port, uint16_t queue, struct rte_mbuf **frames,
			uint16_t max);

/* Returns false for a peer or an address of the host that the node does not serve. */
bool kernel_far_end(struct kernel_queue *queue, const union socket_name *name,
		    const struct ip_address *ours, struct far_end *far);

/* These write a header that ends at `end`, before `len` bytes, and return its start. */
uint8_t *kernel_write_udp(uint8_t *end, rte_be16_t from, rte_be16_t to, uint32_t len);
uint8_t *kernel_write_ip(uint8_t *end, const struct ip_address *from, const struct ip_address *to,
			 uint8_t protocol, uint8_t tos, uint32_t len);
uint8_t *kernel_write_ether(const struct kernel *kernel, uint8_t *end, const struct far_end *from);

/* kernel_tx.c */

uint16_t kernel_transmit(const struct port *port, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t count);

/* kernel_errors.c */

struct error_news {
	bool from_network; /* so the call that failed may not have been the cause */
	uint32_t mtu;      /* that a write was over */
};

/*
 * Reads a socket's error queue, and keeps an ICMP frame for each error from the network. What is
 * left fails the next call on the socket, and no later one.
 */
struct error_news kernel_read_errors(struct kernel_queue *queue, int fd);

/* Keeps one for a datagram that the kernel would not send: too long for `mtu`, or with 0 at all. */
void kernel_complain(struct kernel_queue *queue, const struct far_end *to, const void *datagram,
		     uint32_t len, uint32_t mtu);

static inline struct ip_address
kernel_own_address(const struct kernel *kernel, const struct ip_address *peer)
{
	return peer->family == 6 ? kernel->port->ip6 : ip_address_v4(kernel->port->ip);
}

static inline const struct ip_address *
kernel_usual_source(struct kernel_queue *queue, const struct ip_address *peer)
{
	return source_for(&queue->sources, peer,
			  __atomic_load_n(&queue->kernel->doors.seconds, __ATOMIC_RELAXED));
}

/* Of a message's first datagram. */
static inline bool
is_greeting(const struct msghdr *message)
{
	return *(const uint8_t *)message->msg_iov->iov_base == (WIRE_KIND_GREETING | 2);
}

#endif
