/* SPDX-License-Identifier: BSD-3-Clause */
/* The hardware: a thread between the wire, the rings, the kernel's interface and the test. */
#include <err.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>

#include "nic.h"

#define SOCKET_BYTES (16 << 20)
#define PADDED (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN)
#define ADDRESSES_LEN (2 * (size_t)RTE_ETHER_ADDR_LEN)
#define BURST 64
#define NEVER UINT64_MAX

static int wire = -1, kernel = -1, control, bell;
static struct rte_ether_addr burnt_in;

static uint64_t
milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static unsigned int
number_from(const char *variable, unsigned int otherwise)
{
	const char *text = getenv(variable);

	return text != NULL ? strtoul(text, NULL, 10) : otherwise;
}

static struct ifreq
ask(int fd, const char *variable, unsigned long question, struct ifreq request)
{
	const char *name = getenv(variable);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name != NULL ? name : "");
	if (ioctl(fd, question, &request) < 0)
		err(EXIT_FAILURE, "the model of a NIC cannot use $%s", variable);
	return request;
}

unsigned int
card_kernel_index(void)
{
	return ask(wire, "NIC_KERNEL", SIOCGIFINDEX, (struct ifreq){0}).ifr_ifindex;
}

uint16_t
card_kernel_mtu(void)
{
	return ask(wire, "NIC_KERNEL", SIOCGIFMTU, (struct ifreq){0}).ifr_mtu;
}

void
card_set_kernel_mtu(uint16_t mtu)
{
	ask(wire, "NIC_KERNEL", SIOCSIFMTU, (struct ifreq){.ifr_mtu = mtu});
}

void
card_send(const uint8_t *frame, size_t len)
{
	static const uint8_t zeros[PADDED];
	struct iovec parts[] = {{RTE_PTR_ADD(frame, 0), len},
				{RTE_PTR_ADD(zeros, 0), len < PADDED ? PADDED - len : 0}};

	/* A wire that is full or down loses the frame. */
	sendmsg(wire, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_DONTWAIT);
}

void
card_train_link(void)
{
	bool wanted = nic.cable && nic.health != ABSENT && (nic.started || nic.profile->bifurcated);

	if (!wanted) {
		nic.link_at = NEVER;
		__atomic_store_n(&nic.link, false, __ATOMIC_RELAXED);
	} else if (!nic.link) {
		nic.link_at = milliseconds() + number_from("NIC_LINK_MS", nic.profile->link_ms);
	}
	eventfd_write(bell, 1);
}

/* Returns the milliseconds until it is next needed, or -1. */
static int
tend_link(void)
{
	static bool told;
	struct rte_eth_dev *dev = NULL;
	uint64_t now = milliseconds();

	pthread_mutex_lock(&nic.lock);
	__atomic_store_n(&nic.link, now >= nic.link_at || nic.link, __ATOMIC_RELAXED);

	int timeout = nic.link || nic.link_at == NEVER ? -1 : (int)(nic.link_at - now);

	if (nic.started && nic.dev->data->dev_conf.intr_conf.lsc &&
	    (nic.dev->dev_ops->link_update(nic.dev, 0) == 0 || told != nic.link))
		dev = nic.dev;
	told = nic.link;
	pthread_mutex_unlock(&nic.lock);
	if (dev != NULL)
		nic_raise(dev, RTE_ETH_EVENT_INTR_LSC);
	return timeout;
}

/* The kernel takes the VLAN tag off, so it is put back. Returns NULL when there is no frame. */
static uint8_t *
read_wire(uint8_t *buffer, size_t *len)
{
	alignas(struct cmsghdr) char extra[CMSG_SPACE(sizeof(struct tpacket_auxdata))];
	struct iovec room = {buffer + RTE_VLAN_HLEN, FRAME_MAX};
	struct msghdr message = {.msg_iov = &room,
				 .msg_iovlen = 1,
				 .msg_control = extra,
				 .msg_controllen = sizeof(extra)};
	struct tpacket_auxdata aux;
	ssize_t got = recvmsg(wire, &message, MSG_DONTWAIT);

	if (got < RTE_ETHER_HDR_LEN)
		return NULL;
	memcpy(&aux, CMSG_DATA((struct cmsghdr *)extra), sizeof(aux));
	*len = got;
	if (!(aux.tp_status & TP_STATUS_VLAN_VALID))
		return room.iov_base;

	rte_be16_t tag[] = {RTE_BE16(RTE_ETHER_TYPE_VLAN), rte_cpu_to_be_16(aux.tp_vlan_tci)};

	memmove(buffer, room.iov_base, ADDRESSES_LEN);
	memcpy(buffer + ADDRESSES_LEN, tag, sizeof(tag));
	*len += sizeof(tag);
	return buffer;
}

/* The kernel's driver filters VLANs, and has been given none, unless it is promiscuous. */
static bool
kernel_takes(const uint8_t *frame, size_t len)
{
	char path[64], flags[16] = "";

	if (frame_parse(frame, len).vlan <= 0)
		return true;
	snprintf(path, sizeof(path), "/sys/class/net/%s/flags", getenv("NIC_KERNEL"));

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool known = fd >= 0 && read(fd, flags, sizeof(flags) - 1) > 0;

	if (fd >= 0)
		close(fd);
	return known && (strtoul(flags, NULL, 16) & IFF_PROMISC);
}

static void
receive(void)
{
	uint8_t buffer[RTE_VLAN_HLEN + FRAME_MAX], *frame;
	size_t len;
	/* For the whole burst, which then has a chance to be coalesced. */
	LOCKED();

	for (int i = 0; i < BURST && (frame = read_wire(buffer, &len)) != NULL; i++) {
		if (nic.link && nic.health == WELL && rx_arrive(frame, len) == TO_KERNEL &&
		    kernel_takes(frame, len))
			nic.count.to_kernel += write(kernel, frame, len) > 0;
	}
}

static void
send_for_kernel(void)
{
	uint8_t frame[FRAME_MAX];
	ssize_t len = read(kernel, frame, sizeof(frame));
	LOCKED();

	if (len > 0 && nic.link && nic.health == WELL)
		card_send(frame, len);
}

static void
answer(void)
{
	char command[32] = "", reply[1024];
	struct sockaddr_un from;
	socklen_t from_len = sizeof(from);

	if (recvfrom(control, command, sizeof(command) - 1, 0, (struct sockaddr *)&from,
		     &from_len) < 0)
		return;
	command_run(command, reply, sizeof(reply));
	sendto(control, reply, strlen(reply), MSG_DONTWAIT, (struct sockaddr *)&from, from_len);
}

static void *
run(void *arg __rte_unused)
{
	struct pollfd fds[] = {
		{wire, POLLIN, 0}, {kernel, POLLIN, 0}, {control, POLLIN, 0}, {bell, POLLIN, 0}};
	eventfd_t rings;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	while (poll(fds, RTE_DIM(fds), tend_link()) >= 0 || errno == EINTR) {
		if (fds[0].revents != 0)
			receive();
		if (fds[1].revents != 0)
			send_for_kernel();
		if (fds[2].revents != 0)
			answer();
		if (fds[3].revents != 0)
			eventfd_read(bell, &rings);
	}
	err(EXIT_FAILURE, "the model of a NIC cannot wait");
}

static int
open_wire(void)
{
	wire = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	struct ifreq index = ask(wire, "NIC_WIRE", SIOCGIFINDEX, (struct ifreq){0});
	struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = RTE_BE16(ETH_P_ALL),
		.sll_ifindex = index.ifr_ifindex,
	};
	struct ifreq hardware = ask(wire, "NIC_WIRE", SIOCGIFHWADDR, (struct ifreq){0});

	memcpy(&burnt_in, hardware.ifr_hwaddr.sa_data, sizeof(burnt_in));
	setsockopt(wire, SOL_SOCKET, SO_RCVBUFFORCE, &(int){SOCKET_BYTES}, sizeof(int));
	setsockopt(wire, SOL_SOCKET, SO_SNDBUFFORCE, &(int){SOCKET_BYTES}, sizeof(int));
	setsockopt(wire, SOL_PACKET, PACKET_AUXDATA, &(int){1}, sizeof(int));
	setsockopt(wire, SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){1}, sizeof(int));
	return bind(wire, (struct sockaddr *)&address, sizeof(address));
}

static int
open_control(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", getenv("NIC_CONTROL") ?: "");
	unlink(address.sun_path);
	control = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	return bind(control, (struct sockaddr *)&address, sizeof(address));
}

int
card_power_on(void)
{
	pthread_t thread;

	if (wire < 0) {
		nic.link_at = NEVER;
		nic.network_mtu = number_from("NIC_MTU", RTE_ETHER_MTU);
		bell = eventfd(0, EFD_CLOEXEC);
		if (open_wire() < 0 || open_control() < 0)
			return -1;
		if (nic.profile->bifurcated) {
			/* With several queues, so that a successor can have it too. */
			kernel = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
			ask(kernel, "NIC_KERNEL", TUNSETIFF,
			    (struct ifreq){.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_MULTI_QUEUE});
		}
		if (pthread_create(&thread, NULL, run, NULL) != 0)
			return -1;
		pthread_detach(thread);
	}
	nic.mac = burnt_in;
	return 0;
}
