/* SPDX-License-Identifier: BSD-3-Clause */
#include "tun.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bsd/string.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <rte_malloc.h>
#include <rte_net.h>

#include "base/checksum.h"
#include "interface.h"

#define TUN_PATH "/dev/net/tun"
#define SLAB_SIZE UINT16_MAX

/* The queue keeps one reference. A mempool would strand some in other engines' caches. */
struct tun_slab {
	struct rte_mbuf_ext_shared_info shared;
	alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[SLAB_SIZE];
};

int
tun_check_name(const char *name, struct fault *fault)
{
	size_t len = strlen(name);

	if (len == 0 || len >= IF_NAMESIZE)
		return FAULT(fault, -EINVAL,
			     "the tap's name '%.64s' is too %s: give 1 to %d characters, as in "
			     "tap:umsg0",
			     name, len == 0 ? "short" : "long", IF_NAMESIZE - 1);
	/* The kernel would put a number in place of %d. */
	if (strcspn(name, "/:% \t\n\v\f\r") < len || strcmp(name, ".") == 0 ||
	    strcmp(name, "..") == 0)
		return FAULT(fault, -EINVAL,
			     "'%s' cannot name a tap: leave out '/', ':', '%%' and spaces", name);
	return 0;
}

static int
explain(const char *name, int error, struct fault *fault)
{
	switch (error) {
	case -EPERM:
	case -EACCES:
		return FAULT(
			fault, -EPERM,
			"no privilege to open the tap %s: run as root, or have root run `ip tuntap "
			"add %s mode tap user %u && ip link set %s up` and open " TUN_PATH
			" to this user",
			name, name, geteuid(), name);
	case -ENOENT:
	case -ENODEV:
		return FAULT(fault, -ENODEV,
			     "there is no " TUN_PATH
			     ": run `modprobe tun`, or give the container that device");
	case -EINVAL:
		return FAULT(fault, error, "interface %s is not a tap: give another name", name);
	case -EBUSY:
		return FAULT(fault, error,
			     "the tap %s is in use: stop the node or program that has it, or give "
			     "another name",
			     name);
	case -EMFILE:
		return FAULT(fault, error, OUT_OF_DESCRIPTORS);
	default:
		return FAULT(fault, error, "cannot open the tap %s: %s", name, strerror(-error));
	}
}

/* Returns a descriptor or a negative errno. */
static int
attach(const struct tun_conf *conf, bool multi_queue)
{
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR |
					     (multi_queue ? IFF_MULTI_QUEUE : 0)};
	unsigned long offloads =
		TUN_F_CSUM | (conf->coalesces ? TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN : 0);
	int fd = open(TUN_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	strlcpy(request.ifr_name, conf->name, IFNAMSIZ);
	/* A lasting tap remembers the header's size from its last user. */
	if (ioctl(fd, TUNSETIFF, &request) == 0 &&
	    ioctl(fd, TUNSETVNETHDRSZ, &(int){sizeof(struct virtio_net_hdr)}) == 0 &&
	    ioctl(fd, TUNSETOFFLOAD, conf->plain ? 0 : offloads) == 0)
		return fd;

	int error = -errno;

	close(fd);
	return error;
}

static int
add_queue(struct tun *tun, int fd)
{
	if (fd < 0)
		return fd;

	struct tun_queue *queue = &tun->queues[tun->count++];

	queue->fd = fd;
	queue->slabs = rte_malloc(NULL, TUN_SLABS * sizeof(*queue->slabs), 0);
	if (queue->slabs == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < TUN_SLABS; i++)
		queue->slabs[i].shared = (struct rte_mbuf_ext_shared_info){.refcnt = 1};
	return 0;
}

static int
add_queues(struct tun *tun, const struct tun_conf *conf)
{
	bool multi_queue = conf->queues > 1;
	int fd = attach(conf, multi_queue);

	/* A tap that exists is opened only as it was made. */
	if (fd == -EINVAL) {
		multi_queue = !multi_queue;
		fd = attach(conf, multi_queue);
	}

	int error = add_queue(tun, fd);

	while (error == 0 && multi_queue && tun->count < conf->queues)
		error = add_queue(tun, attach(conf, true));
	return error;
}

/* `fd` is any socket. */
static int
take(struct tun *tun, const struct tun_conf *conf, int fd, struct fault *fault)
{
	struct interface before;
	/* The kernel would let a second reader share a tap that has several queues. */
	bool has_carrier = interface_ask(fd, conf->name, &before, fault) == 0 && before.carrier;
	int error = add_queues(tun, conf);

	if (error == 0 && has_carrier)
		error = -EBUSY;
	if (error < 0)
		return explain(conf->name, error, fault);
	error = interface_set_mtu(fd, conf->name, conf->mtu);
	if (error < 0)
		return FAULT(fault, error,
			     "cannot set the tap's MTU: %s; as root run `ip link set %s mtu %u`",
			     strerror(-error), conf->name, conf->mtu);
	error = conf->mac != NULL ? interface_set_mac(fd, conf->name, conf->mac) : 0;
	if (error < 0)
		return FAULT(fault, error,
			     "cannot set the tap's MAC: %s; as root run `ip link set %s "
			     "address " RTE_ETHER_ADDR_PRT_FMT "`",
			     strerror(-error), conf->name, RTE_ETHER_ADDR_BYTES(conf->mac));
	error = interface_set_up(fd, conf->name);
	if (error < 0)
		return FAULT(fault, error,
			     "cannot set the tap up: %s; as root run `ip link set %s up`",
			     strerror(-error), conf->name);
	return 0;
}

int
tun_check(const char *name, unsigned int mtu, struct fault *fault)
{
	int fd = open(TUN_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return explain(name, -errno, fault);
	close(fd);
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return explain(name, -errno, fault);

	struct interface found;
	bool up = interface_ask(fd, name, &found, fault) == 0;
	bool is_tap = interface_is_tap(fd, name), privileged = interface_may_change(fd);

	close(fd);
	if (found.index == 0)
		return privileged ? 0 : explain(name, -EPERM, fault);
	if (!is_tap)
		return explain(name, -EINVAL, fault);
	if (up && found.carrier)
		return explain(name, -EBUSY, fault);
	if (!privileged && (!up || found.mtu != mtu))
		return FAULT(
			fault, -EPERM,
			"no privilege to set the tap up: as root run `ip link set %s mtu %u up`",
			name, mtu);
	return 0;
}

void
tun_describe(const struct tun *tun, struct saver *saver)
{
	save_number(saver, tun->count);
	for (unsigned int i = 0; i < tun->count; i++)
		save_fd(saver, tun->queues[i].fd);
}

static int
inherit(struct tun *tun, const struct tun_conf *conf, struct fault *fault)
{
	const unsigned int count = load_number(conf->legacy, conf->queues);
	int error = 0;

	load_check(conf->legacy, count > 0, "a tap has no queue");
	while (error == 0 && tun->count < count)
		error = add_queue(tun, load_fd(conf->legacy, true));
	if (legacy_check(conf->legacy, fault) < 0)
		return -EBADMSG;
	if (error < 0)
		return explain(conf->name, error, fault);
	return tun_follow(tun) ? 0
			       : FAULT(fault, -ENODEV, "the tap %s was deleted: restart the node",
				       conf->name);
}

int
tun_open(struct tun *tun, const struct tun_conf *conf, struct fault *fault)
{
	if (conf->legacy != NULL)
		return inherit(tun, conf, fault);

	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error = fd < 0 ? explain(conf->name, -errno, fault) : take(tun, conf, fd, fault);

	strlcpy(tun->name, conf->name, sizeof(tun->name));
	if (fd >= 0)
		close(fd);
	return error;
}

void
tun_close(struct tun *tun)
{
	for (unsigned int i = 0; i < tun->count; i++) {
		close(tun->queues[i].fd);
		rte_pktmbuf_free(tun->queues[i].ready);
		rte_free(tun->queues[i].slabs);
	}
	*tun = (struct tun){0};
}

bool
tun_follow(struct tun *tun)
{
	struct ifreq request = {0};

	if (ioctl(tun->queues[0].fd, TUNGETIFF, &request) < 0)
		return false;
	if (strcmp(tun->name, request.ifr_name) != 0)
		strlcpy(tun->name, request.ifr_name, sizeof(tun->name));
	return true;
}

/* The first, which is the likeliest to be in the cache. */
static struct tun_slab *
free_slab(const struct tun_queue *queue)
{
	for (struct tun_slab *slab = queue->slabs; slab < queue->slabs + TUN_SLABS; slab++) {
		/* Pairs with the release in rte_pktmbuf_free(). */
		if (__atomic_load_n(&slab->shared.refcnt, __ATOMIC_ACQUIRE) == 1)
			return slab;
	}
	return NULL;
}

static bool
chain_slab(struct rte_mbuf *frame, struct tun_slab *slab)
{
	struct rte_mbuf *tail = rte_pktmbuf_alloc(frame->pool);

	if (tail == NULL)
		return false;
	rte_mbuf_ext_refcnt_set(&slab->shared, 2);
	rte_pktmbuf_attach_extbuf(tail, slab->bytes, RTE_BAD_IOVA, SLAB_SIZE, &slab->shared);
	tail->data_len = frame->pkt_len - frame->data_len;
	frame->next = tail;
	frame->nb_segs = 2;
	return true;
}

/* Whether the checksum that is left undone is that of TCP or UDP, right inside IP. */
static bool
is_outermost(const struct rte_mbuf *frame, const struct virtio_net_hdr *header)
{
	struct rte_net_hdr_lens lens = {0};
	uint32_t type = rte_net_get_ptype(frame, &lens, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK);

	return (RTE_ETH_IS_IPV4_HDR(type) || (type & RTE_PTYPE_L3_MASK) == RTE_PTYPE_L3_IPV6) &&
	       header->csum_start == lens.l2_len + lens.l3_len;
}

static void
finish_checksum(struct rte_mbuf *frame, const struct virtio_net_hdr *header)
{
	uint32_t start = header->csum_start, field = start + header->csum_offset;
	uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);

	if (field + sizeof(uint16_t) > frame->data_len)
		return;

	uint32_t sum = checksum_add(bytes + start, frame->data_len - start);

	if (frame->next != NULL)
		sum += checksum_at(checksum_add(frame->next->buf_addr, frame->next->data_len),
				   frame->data_len - start);

	uint16_t checksum = ~checksum_fold(sum);

	if (checksum == 0)
		checksum = UINT16_MAX;
	memcpy(bytes + field, &checksum, sizeof(checksum));
}

/* The kernel passes on a fragment that its sender has called a train. */
static bool
is_whole_tcp(const struct rte_mbuf *frame)
{
	uint32_t layers = RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK;

	return (rte_net_get_ptype(frame, NULL, layers) & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_TCP;
}

static void
read_header(struct rte_mbuf *frame, const struct virtio_net_hdr *header)
{
	if ((header->flags & VIRTIO_NET_HDR_F_DATA_VALID) != 0)
		frame->ol_flags |= RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	if ((header->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) != 0) {
		if (is_outermost(frame, header))
			frame->ol_flags |= RTE_MBUF_F_RX_L4_CKSUM_NONE;
		else
			finish_checksum(frame, header);
	}
	/* The kernel checks segments before it joins them. */
	if (header->gso_type != VIRTIO_NET_HDR_GSO_NONE && is_whole_tcp(frame)) {
		frame->ol_flags |= RTE_MBUF_F_RX_LRO | RTE_MBUF_F_RX_L4_CKSUM_NONE;
		frame->tso_segsz = header->gso_size;
	}
}

struct rte_mbuf *
tun_read(struct tun_queue *queue, struct rte_mempool *pool)
{
	struct tun_slab *slab = free_slab(queue);
	struct virtio_net_hdr header;

	if (queue->ready == NULL)
		queue->ready = rte_pktmbuf_alloc(pool);
	if (unlikely(queue->ready == NULL || slab == NULL))
		return NULL;

	struct rte_mbuf *frame = queue->ready;
	const ssize_t room = rte_pktmbuf_tailroom(frame);
	const struct iovec parts[] = {{&header, sizeof(header)},
				      {rte_pktmbuf_mtod(frame, void *), room},
				      {slab->bytes, SLAB_SIZE}};
	ssize_t len = readv(queue->fd, parts, RTE_DIM(parts)) - (ssize_t)sizeof(header);

	if (len <= 0 || unlikely(len > room + SLAB_SIZE))
		return NULL;
	queue->ready = NULL;
	frame->pkt_len = len;
	frame->data_len = RTE_MIN(len, room);
	if (len > room && !chain_slab(frame, slab)) {
		rte_pktmbuf_free(frame);
		return NULL;
	}
	read_header(frame, &header);
	return frame;
}

/* The kernel sums no IP header, and wants a train's whole length in the pseudo-header's sum. */
static struct virtio_net_hdr
write_header(struct rte_mbuf *frame)
{
	struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, frame->l2_len);
	uint64_t l4 = frame->ol_flags & RTE_MBUF_F_TX_L4_MASK;
	struct virtio_net_hdr header = {0};

	if ((frame->ol_flags & RTE_MBUF_F_TX_IP_CKSUM) != 0) {
		ip->hdr_checksum = 0;
		ip->hdr_checksum = rte_ipv4_cksum(ip);
	}
	if (l4 == RTE_MBUF_F_TX_TCP_CKSUM || l4 == RTE_MBUF_F_TX_UDP_CKSUM) {
		header.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
		header.csum_start = frame->l2_len + frame->l3_len;
		header.csum_offset = l4 == RTE_MBUF_F_TX_TCP_CKSUM
					     ? offsetof(struct rte_tcp_hdr, cksum)
					     : offsetof(struct rte_udp_hdr, dgram_cksum);
	}
	if ((frame->ol_flags & RTE_MBUF_F_TX_TCP_SEG) != 0) {
		struct rte_tcp_hdr *tcp = RTE_PTR_ADD(ip, frame->l3_len);
		bool ipv6 = (frame->ol_flags & RTE_MBUF_F_TX_IPV6) != 0;

		tcp->cksum = ipv6 ? rte_ipv6_phdr_cksum((const void *)ip, 0)
				  : rte_ipv4_phdr_cksum(ip, 0);
		header.gso_type = ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4;
		header.gso_size = frame->tso_segsz;
		header.hdr_len = header.csum_start + frame->l4_len;
	}
	return header;
}

int
tun_write(const struct tun_queue *queue, struct rte_mbuf *frame)
{
	struct virtio_net_hdr header = write_header(frame);
	struct iovec parts[1 + TUN_MBUFS_MAX];
	int count = 0;

	if (frame->nb_segs > TUN_MBUFS_MAX)
		return -EMSGSIZE;
	parts[count++] = (struct iovec){&header, sizeof(header)};
	for (const struct rte_mbuf *mbuf = frame; mbuf != NULL; mbuf = mbuf->next)
		parts[count++] = (struct iovec){rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len};
	return writev(queue->fd, parts, count) < 0 ? -errno : 0;
}
