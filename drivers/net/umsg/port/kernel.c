/* SPDX-License-Identifier: BSD-3-Clause */
/* kernel: the native protocol on a UDP socket, which takes no privilege. See inet/datagrams.h. */
#include "kernel.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_jhash.h>

#include "eth.h"
#include "kernel_handover.h"
#include "native/congestion.h"
#include "pool.h"
#include "proto/proto.h"

#define INSPECTIONS_A_SECOND 10
#define FILTER_BLAMED_SECONDS 10

static int
kernel_parse(struct device *device, struct fault *fault __rte_unused)
{
	if (strcasecmp(device->text, "kernel") != 0)
		return NOT_THIS_KIND;
	strcpy(device->name, "kernel");
	device->is_socket = true;
	return 0;
}

/*
 * The kernel counts 2,304 B for a datagram of 1,472, and gives back the room of those that have
 * been read a quarter of the buffer at a time.
 */
static uint32_t
grant_within(uint32_t buffer)
{
	return RTE_MIN(buffer / 16 * 7, GRANT_BUDGET);
}

/* Takes a given address or none, and finds the host's. */
static int
find_address(const struct port_conf *conf, unsigned int family, struct own_address *own,
	     struct fault *fault)
{
	const struct ip_address given = family == 6     ? conf->ip6
					: conf->ip != 0 ? ip_address_v4(conf->ip)
							: (struct ip_address){0};

	*own = (struct own_address){.ip = given};
	if (given.family == 0 && (conf->ip != 0 || conf->ip6.family != 0))
		return 0;
	if (own_address_find(own, family) || given.family == 0)
		return 0;
	return FAULT(fault, -EADDRNOTAVAIL,
		     "this host has no address %s for other networks to reach: give one that `ip "
		     "address` lists, or leave ip out to serve them all",
		     ip_text(&given).text);
}

static int
find_addresses(const struct port_conf *conf, struct own_address *own, struct own_address *own6,
	       struct fault *fault)
{
	int error = find_address(conf, 4, own, fault);

	return error < 0 ? error : find_address(conf, 6, own6, fault);
}

#define NO_ADDRESS                                                                                 \
	"this host has no address but loopback ones, so no other can reach the node: bring an "    \
	"interface up and give it one"

int
kernel_check(const struct port_conf *conf, struct fault *fault, struct fault *warning)
{
	struct own_address own, own6;
	struct sockets sockets = {0};
	int error = find_addresses(conf, &own, &own6, fault);

	if (error == 0)
		error = sockets_open(&sockets, conf, fault);
	sockets_close(&sockets);
	if (error < 0)
		return error;
	if (own.ip.family == 0 && own6.ip.family == 0)
		return FAULT(warning, 0, NO_ADDRESS);
	if (grant_within(sockets.buffer) == GRANT_BUDGET)
		return 0;
	return FAULT(warning, 0,
		     "the socket's buffer lets peers have only %u KiB under way, which slows bulk: "
		     "as root run `sysctl net.core.rmem_max=%u net.core.wmem_max=%u`%s",
		     grant_within(sockets.buffer) >> 10, SOCKET_BUFFER_KIB << 10,
		     SOCKET_BUFFER_KIB << 10,
		     conf->socket_buffer != 0 ? ", and drop --socket-buffer" : "");
}

/* With no address at all, the node still serves its own endpoints. */
static rte_be32_t
node_ip(const struct kernel *kernel)
{
	return kernel->own.ip.family != 0 || kernel->own6.ip.family != 0
		       ? kernel->own.ip.v4
		       : RTE_BE32(INADDR_LOOPBACK);
}

static int
follow_addresses(struct kernel *kernel, struct port_news *news)
{
	if (kernel->given)
		return find_addresses(&kernel->conf, &(struct own_address){0},
				      &(struct own_address){0}, &news->fault);
	own_address_find(&kernel->own, 4);
	own_address_find(&kernel->own6, 6);
	news->ip = node_ip(kernel);
	news->ip6 = kernel->own6.ip;
	news->moved =
		news->ip != kernel->port->ip || !ip_address_equal(&news->ip6, &kernel->port->ip6);
	return news->ip == RTE_BE32(INADDR_LOOPBACK) ? FAULT(&news->fault, -ENETDOWN, NO_ADDRESS)
						     : 0;
}

static int
watch_filter(struct kernel *kernel, struct fault *fault)
{
	uint64_t filtered = 0;

	for (unsigned int i = 0; i < kernel->sockets.count; i++)
		filtered += __atomic_load_n(&kernel->queues[i]->filtered, __ATOMIC_RELAXED);
	if (filtered > kernel->filtered)
		kernel->filtered_until = kernel->doors.seconds + FILTER_BLAMED_SECONDS;
	kernel->filtered = filtered;
	if (kernel->doors.seconds >= kernel->filtered_until)
		return 0;
	return FAULT(fault, -EPERM,
		     "this host's firewall drops what the node sends: let UDP from port %d out",
		     NATIVE_UDP_PORT);
}

static int
inspect(struct port *port, struct port_news *news)
{
	struct kernel *kernel = port->state;

	line_provide(&kernel->queues[0]->line, &kernel->sockets, &kernel->conf);
	if (kernel->inspections++ % INSPECTIONS_A_SECOND == 0) {
		__atomic_fetch_add(&kernel->doors.seconds, 1, __ATOMIC_RELAXED);
		kernel->address_error = follow_addresses(kernel, news);
		kernel->address_fault = news->fault;
	}
	news->fault = kernel->address_fault;
	return kernel->address_error < 0 ? kernel->address_error
					 : watch_filter(kernel, &news->fault);
}

static int
interrupt_fd(const struct port *port, uint16_t queue)
{
	return ((const struct kernel *)port->state)->queues[queue]->line.epoll;
}

/* Any datagram wakes the descriptor. The read before a sleep must pass no socket by. */
static int
set_interrupt(const struct port *port, uint16_t queue, bool on __rte_unused)
{
	((struct kernel *)port->state)->queues[queue]->read_due = 0;
	return 0;
}

static struct rte_eth_link
get_link(const struct port *port __rte_unused)
{
	return (struct rte_eth_link){
		.link_speed = RTE_ETH_SPEED_NUM_UNKNOWN,
		.link_duplex = RTE_ETH_LINK_FULL_DUPLEX,
		.link_status = RTE_ETH_LINK_UP,
	};
}

static uint64_t
rx_missed(const struct port *port)
{
	const struct kernel *kernel = port->state;
	uint64_t missed = line_dropped(&kernel->queues[0]->line);

	for (uint16_t queue = 0; queue < port->queues; queue++)
		missed += socket_dropped(kernel->sockets.fds[queue]);
	return missed;
}

static void
stop(const struct port *port)
{
	((struct kernel *)port->state)->stopped = true;
}

static const struct port_ops ops = {
	.receive = kernel_receive,
	.transmit = kernel_transmit,
	.interrupt_fd = interrupt_fd,
	.set_interrupt = set_interrupt,
	.link = get_link,
	.rx_missed = rx_missed,
	.stop = stop,
};

/* Peers tell the nodes behind one NAT apart by it. It names no door, for looped frames. */
static struct rte_ether_addr
host_mac(void)
{
	struct rte_ether_addr mac = door_mac(0);
	char name[HOST_NAME_MAX + 1] = "";

	gethostname(name, sizeof(name));
	memcpy(mac.addr_bytes + 2, &(uint32_t){rte_jhash(name, sizeof(name), 0)}, 3);
	return mac;
}

static void
describe(struct port *port, const struct port_conf *conf, const struct kernel *kernel)
{
	unsigned int mtu = kernel->own.mtu != 0 ? kernel->own.mtu : kernel->own6.mtu;

	port->ops = &ops;
	port->inspect = inspect;
	port->handover = &kernel_handover;
	port->driver = "kernel";
	port->queues = kernel->sockets.count;
	if (conf->mtu == 0 && mtu != 0)
		port->mtu = RTE_MAX(RTE_MIN(mtu, (unsigned int)PORT_MTU_MAX),
				    (unsigned int)PORT_MTU_MIN);
	port->tx_checksum = true;
	port->interrupts = conf->interrupts;
	port->datagrams = true;
	port->grant_max = grant_within(kernel->sockets.buffer);
	port->ip = node_ip(kernel);
	port->ip6 = kernel->own6.ip;
	port->mac = host_mac();
}

/* Most of a queue is buffers, whose pages are taken only as they are used. */
static int
add_queue(struct kernel *kernel, unsigned int number, struct fault *fault)
{
	struct kernel_queue *queue = mmap(NULL, sizeof(*queue), PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (queue == MAP_FAILED)
		return FAULT(fault, -ENOMEM, "out of memory");
	kernel->queues[number] = queue;
	queue->kernel = kernel;
	queue->pool = kernel->port->pools[number];
	queue->fd = queue->writer = kernel->sockets.fds[number];
	queue->segments = kernel->sockets.segments;
	queue->sources.fd = socket_open(kernel->sockets.family);
	queue->line = (struct line){.fd = -1, .spares = {-1, -1}, .epoll = -1};
	line_provide(&queue->line, &kernel->sockets, &kernel->conf);
	kernel_rx_init(queue);
	if (kernel->conf.interrupts)
		queue->line.epoll = epoll_create1(EPOLL_CLOEXEC);
	if (queue->sources.fd < 0 ||
	    (kernel->conf.interrupts && epoll_ctl(queue->line.epoll, EPOLL_CTL_ADD, queue->fd,
						  &(struct epoll_event){.events = EPOLLIN}) < 0))
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	return 0;
}

static int
kernel_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	struct kernel *kernel = port->state = calloc(1, sizeof(*kernel));

	if (kernel == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	kernel->port = port;
	kernel->conf = *conf;
	kernel->given = conf->ip != 0 || conf->ip6.family != 0;
	kernel->doors.seconds = 1;

	int error = find_addresses(conf, &kernel->own, &kernel->own6, fault);

	if (error == 0)
		error = conf->legacy != NULL ? kernel_inherit(kernel, conf->legacy, fault)
					     : sockets_open(&kernel->sockets, conf, fault);
	if (error < 0)
		return error;
	eth_hold_number(port, kernel->sockets.fds[0]);
	describe(port, conf, kernel);
	error = pools_create(port, conf->engines, port->driver, port->mtu, (int)rte_socket_id(),
			     fault);
	for (unsigned int i = 0; error == 0 && i < port->queues; i++)
		error = add_queue(kernel, i, fault);
	return error;
}

static void
kernel_close(struct port *port, bool in_bus_scan __rte_unused)
{
	struct kernel *kernel = port->state;

	if (kernel == NULL)
		return;
	for (unsigned int i = 0; i < ENGINES_MAX && kernel->queues[i] != NULL; i++) {
		struct kernel_queue *queue = kernel->queues[i];

		rte_pktmbuf_free_bulk(queue->errors, queue->error_count);
		line_close(&queue->line);
		if (queue->writer != queue->fd)
			close(queue->writer);

		const int fds[] = {queue->sources.fd, queue->line.spares[0], queue->line.spares[1],
				   queue->line.epoll};

		for (size_t j = 0; j < RTE_DIM(fds); j++) {
			if (fds[j] >= 0)
				close(fds[j]);
		}
		munmap(queue, sizeof(*queue));
	}
	sockets_close(&kernel->sockets);
	free(kernel);
}

const struct port_kind kernel_kind = {kernel_parse, kernel_open, kernel_close};
