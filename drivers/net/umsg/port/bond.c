/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's net_bonding does not serve. It takes only ethdevs, which AF_XDP and taps here are not, and
 * would leave a NIC without its keeper. It also never reads the member that stands by, whose frames
 * would come up at a failover far older than the native protocol allows any to be.
 *
 * The node takes the MAC of the member in use and announces it, so no member need take another's.
 */
#include "bond.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "handover.h"

#define PREFIX "bond:"
/* More than any ring holds. A flood may never end. */
#define DRAIN_BURSTS_MAX 256

#define FOREACH_MEMBER(member, bond)                                                               \
	for (struct port * (member) = (bond)->members; (member) < (bond)->members + BOND_MEMBERS;  \
	     (member)++)

struct bond {
	struct port *active; /* changes in a pause */
	struct port_conf conf;
	/* Held around a pause, and around a burst on the member that stands by. */
	pthread_mutex_t lock;
	int epolls[ENGINES_MAX]; /* each with both members' descriptors for a queue */
	struct device devices[BOND_MEMBERS];
	struct port members[BOND_MEMBERS];
};

static bool
is_bond(const char *text)
{
	return strncasecmp(text, PREFIX, strlen(PREFIX)) == 0;
}

static int
parse_members(const char *text, struct device *members, struct fault *fault)
{
	const char *first = text + strlen(PREFIX), *plus = strchr(first, '+');
	char copy[DEVICE_TEXT_MAX];

	if (plus == NULL || plus == first || plus[1] == '\0' || strchr(plus + 1, '+') != NULL)
		return FAULT(fault, -EINVAL,
			     "dev '%.200s' must name two devices, as in bond:eth0+eth1", text);
	snprintf(copy, sizeof(copy), "%.*s", (int)(plus - first), first);
	if (device_parse(&members[0], copy, fault) < 0 ||
	    device_parse(&members[1], plus + 1, fault) < 0)
		return -EINVAL;
	if (members[0].is_socket || members[1].is_socket)
		return FAULT(fault, -EINVAL,
			     "a bond cannot have a kernel socket: give dev kernel alone, and let "
			     "the kernel bond its interfaces");
	if (strcmp(members[0].name, members[1].name) == 0 &&
	    strcmp(members[0].args, members[1].args) == 0)
		return FAULT(fault, -EINVAL, "dev '%.200s' names one device twice: give two", text);
	return 0;
}

static int
bond_parse(struct device *device, struct fault *fault)
{
	struct device members[BOND_MEMBERS];

	if (!is_bond(device->text))
		return NOT_THIS_KIND;
	if (parse_members(device->text, members, fault) < 0)
		return -EINVAL;
	snprintf(device->name, sizeof(device->name), "%.*s", DEVICE_NAME_MAX - 1, device->text);
	device->needs_locked_memory =
		members[0].needs_locked_memory || members[1].needs_locked_memory;
	return 0;
}

bool
device_member(const struct device *device, unsigned int index, struct device *member)
{
	struct device members[BOND_MEMBERS];
	struct fault unused;

	if (!is_bond(device->text)) {
		*member = *device;
		return index == 0;
	}
	if (index >= BOND_MEMBERS || parse_members(device->text, members, &unused) < 0)
		return false;
	*member = members[index];
	return true;
}

static void
pause_bursts(void *arg)
{
	struct bond *bond = arg;

	pthread_mutex_lock(&bond->lock);
	bond->conf.pause(bond->conf.arg);
}

static void
resume_bursts(void *arg)
{
	struct bond *bond = arg;

	bond->conf.resume(bond->conf.arg);
	pthread_mutex_unlock(&bond->lock);
}

static inline const struct port *
active_of(const struct port *port)
{
	return ((const struct bond *)port->state)->active;
}

static struct port *
spare_of(struct bond *bond)
{
	return &bond->members[bond->active == bond->members];
}

static uint16_t
receive(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t max)
{
	return port_receive(active_of(port), queue, frames, max);
}

static uint16_t
transmit(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	return port_transmit(active_of(port), queue, frames, count);
}

static int
interrupt_fd(const struct port *port, uint16_t queue)
{
	return ((const struct bond *)port->state)->epolls[queue];
}

static int
set_interrupt(const struct port *port, uint16_t queue, bool on)
{
	return active_of(port)->ops->set_interrupt(active_of(port), queue, on);
}

static struct rte_eth_link
get_link(const struct port *port)
{
	return active_of(port)->ops->link(active_of(port));
}

static uint64_t
rx_missed(const struct port *port)
{
	uint64_t sum = 0;

	FOREACH_MEMBER(member, (struct bond *)port->state)
		sum += member->ops->rx_missed(member);
	return sum;
}

static int
set_promiscuous(const struct port *port, bool on)
{
	int error = 0;

	FOREACH_MEMBER(member, (struct bond *)port->state) {
		int result = port_set_promiscuous(member, on);

		error = error != 0 ? error : result;
	}
	return error;
}

static void
stop(const struct port *port)
{
	FOREACH_MEMBER(member, (struct bond *)port->state)
		member->ops->stop(member);
}

static void
steer(const struct port *port, uint16_t native_port, bool on)
{
	FOREACH_MEMBER(member, (struct bond *)port->state)
		port_steer(member, native_port, on);
}

static const struct port_ops ops = {
	.receive = receive,
	.transmit = transmit,
	.interrupt_fd = interrupt_fd,
	.set_interrupt = set_interrupt,
	.link = get_link,
	.rx_missed = rx_missed,
	.set_promiscuous = set_promiscuous,
	.stop = stop,
	.steer = steer,
};

/* What comes to the member that stands by is flooded, so the other has had it too. */
static void
drain(struct bond *bond, const struct port *member)
{
	struct rte_mbuf *frames[PORT_BURST];

	pthread_mutex_lock(&bond->lock);
	for (uint16_t queue = 0; queue < member->queues; queue++) {
		for (unsigned int i = 0, count = 1; i < DRAIN_BURSTS_MAX && count > 0; i++) {
			count = port_receive(member, queue, frames, PORT_BURST);
			rte_pktmbuf_free_bulk(frames, count);
		}
	}
	pthread_mutex_unlock(&bond->lock);
}

struct health {
	struct port_news news;
	bool faulty;
	bool up;
};

static struct health
examine(struct port *member)
{
	struct health health = {0};

	health.faulty = member->inspect != NULL && member->inspect(member, &health.news) < 0;
	health.up = member->ops->link(member).link_status;
	if (!rte_is_zero_ether_addr(&health.news.mac))
		member->mac = health.news.mac;
	if (!health.up && !health.faulty)
		health.faulty = FAULT(&health.news.fault, true,
				      "%s has no link: check its cable and its switch's port",
				      member->name);
	return health;
}

/* A NIC that the kernel keeps leaves ARP to its interface, where the node must listen for it. */
static void
choose_interface(struct port *port)
{
	struct bond *bond = port->state;
	int index = port_interface(bond->active) ?: port_interface(spare_of(bond));

	__atomic_store_n(&port->interface, index, __ATOMIC_RELAXED);
}

/* It stays with a member for as long as that has a link, since each change is a pause. */
static int
inspect(struct port *port, struct port_news *news)
{
	struct bond *bond = port->state;
	struct port *other = spare_of(bond);
	struct health used = examine(bond->active), spare = examine(other);

	drain(bond, other);
	if (!used.up && spare.up) {
		const struct health failed = used;

		pause_bursts(bond);
		bond->active = other;
		port->driver = other->driver;
		resume_bursts(bond);
		used = spare;
		spare = failed;
		used.news.mac = other->mac;
	}
	choose_interface(port);
	port->tx_refused = port_tx_refused(bond->active) + port_tx_refused(spare_of(bond));
	*news = used.news;
	if (used.faulty)
		return -EIO;
	if (spare.faulty)
		return FAULT(&news->fault, -ENOLINK, "the bond runs on %s with no spare: %.400s",
			     bond->active->name, spare.news.fault.text);
	return 0;
}

static int
describe(const struct port *port, struct saver *saver, struct fault *fault)
{
	struct bond *bond = port->state;
	int error = 0;

	save_number(saver, bond->active - bond->members);
	FOREACH_MEMBER(member, bond) {
		size_t section = save_begin(saver, 1);

		error = error != 0 ? error : port_describe(member, saver, fault);
		save_end(saver, section);
	}
	return error;
}

static void
release(struct port *port)
{
	FOREACH_MEMBER(member, (struct bond *)port->state)
		port_release(member);
}

static int
acquire(struct port *port, struct fault *fault)
{
	struct bond *bond = port->state;
	struct port *other = spare_of(bond);
	struct fault spare; /* which an inspection will try again, and report */

	int error = port_acquire(bond->active, fault);

	port_acquire(other, &spare);
	return error;
}

static const struct port_handover handover = {
	.describe = describe, .release = release, .acquire = acquire};

static int
open_members(struct bond *bond, struct fault *fault)
{
	struct port_conf conf = bond->conf;
	int error = parse_members(conf.device->text, bond->devices, fault);

	/* A frame must suit whichever member gets it. */
	conf.tcp_offload = TCP_OFFLOAD_OFF;
	conf.in_place = false;
	conf.pause = pause_bursts;
	conf.resume = resume_bursts;
	conf.arg = bond;
	if (conf.legacy != NULL)
		bond->active += load_number(conf.legacy, BOND_MEMBERS - 1);
	for (unsigned int i = 0; error == 0 && i < BOND_MEMBERS; i++) {
		struct loader legacy;

		if (bond->conf.legacy != NULL) {
			legacy = load_inner(bond->conf.legacy);
			conf.legacy = &legacy;
		}
		conf.device = &bond->devices[i];
		error = port_open(&bond->members[i], &conf, fault);
		conf.mtu = bond->members[i].mtu;
	}
	return error;
}

static int
join_interrupts(struct bond *bond, uint16_t queue)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	bond->epolls[queue] = epoll_create1(EPOLL_CLOEXEC);
	FOREACH_MEMBER(member, bond) {
		if (epoll_ctl(bond->epolls[queue], EPOLL_CTL_ADD,
			      member->ops->interrupt_fd(member, queue), &event) < 0)
			return -errno;
	}
	return 0;
}

static int
bond_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	if (conf->share)
		return FAULT(fault, -EINVAL,
			     "a bond cannot be shared: leave out share, or give one device");

	struct bond *bond = port->state = calloc(1, sizeof(*bond));

	if (bond == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	bond->conf = *conf;
	bond->active = bond->members;
	pthread_mutex_init(&bond->lock, NULL);
	for (unsigned int i = 0; i < ENGINES_MAX; i++)
		bond->epolls[i] = -1;

	const struct port *first = &bond->members[0], *second = &bond->members[1];
	int error = open_members(bond, fault);

	if (error < 0)
		return error;
	if (first->queues != second->queues)
		return FAULT(fault, -EINVAL,
			     "%s has %u queues for the node and %s has %u: give them the same, or "
			     "give the node fewer engines",
			     first->name, first->queues, second->name, second->queues);
	port->ops = &ops;
	port->inspect = inspect;
	port->handover = &handover;
	port->exclusive = first->exclusive || second->exclusive;
	port->driver = bond->active->driver;
	port->queues = first->queues;
	port->mtu = first->mtu;
	port->mac = bond->active->mac;
	port->tx_checksum = first->tx_checksum && second->tx_checksum;
	port->offloads_only_ipv4 = first->offloads_only_ipv4 || second->offloads_only_ipv4;
	port->hashes_ports = first->hashes_ports && second->hashes_ports;
	port->interrupts = first->interrupts && second->interrupts;
	choose_interface(port);
	memcpy(port->pools, first->pools, sizeof(port->pools));
	for (uint16_t queue = 0; port->interrupts && queue < port->queues; queue++) {
		if (join_interrupts(bond, queue) < 0)
			return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	}
	return 0;
}

static void
bond_close(struct port *port, bool in_bus_scan)
{
	struct bond *bond = port->state;

	if (bond == NULL)
		return;
	/* They are the first member's, and the second may still have mbufs of theirs. */
	memset(port->pools, 0, sizeof(port->pools));
	port_close(&bond->members[1], in_bus_scan);
	port_close(&bond->members[0], in_bus_scan);
	for (unsigned int i = 0; i < ENGINES_MAX && bond->epolls[i] >= 0; i++)
		close(bond->epolls[i]);
	pthread_mutex_destroy(&bond->lock);
	free(bond);
}

const struct port_kind bond_kind = {bond_parse, bond_open, bond_close};
