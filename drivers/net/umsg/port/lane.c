/* SPDX-License-Identifier: BSD-3-Clause */
#include "lane.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bpf/bpf.h>

#define RING_SIZE 2048u
/* Mbufs that wait for frames, over all of a lane's sockets. */
#define FILL_BUDGET 4096u
#define BURST_MAX 64u
#define BUSY_POLL_US 20
#define BIND_SECONDS 3
#define BIND_RETRY_US 500

static inline uint64_t
offset_of(const struct lane *lane, const void *address)
{
	return (const char *)address - lane->base;
}

static inline struct rte_mbuf *
mbuf_in(const struct lane *lane, uint64_t page)
{
	return (struct rte_mbuf *)(lane->base + (page << lane->page_shift) +
				   lane->pool->header_size);
}

static inline struct rte_mbuf *
take_back(struct lane *lane, uint64_t offset)
{
	lane->lent[offset >> lane->page_shift]--;
	return mbuf_in(lane, offset >> lane->page_shift);
}

static inline bool
fill(struct lane *lane, struct lane_socket *socket, unsigned int count)
{
	struct rte_mbuf *empty[BURST_MAX];
	uint32_t at;

	if (rte_pktmbuf_alloc_bulk(lane->pool, empty, count) != 0)
		return false;
	if (xsk_ring_prod__reserve(&socket->fill, count, &at) != count) {
		rte_pktmbuf_free_bulk(empty, count);
		return false;
	}
	for (unsigned int i = 0; i < count; i++) {
		uint64_t page = offset_of(lane, empty[i]) >> lane->page_shift;

		lane->lent[page]++;
		*xsk_ring_prod__fill_addr(&socket->fill, at + i) = page << lane->page_shift;
	}
	xsk_ring_prod__submit(&socket->fill, count);
	return true;
}

static inline uint16_t
receive_from(struct lane *lane, struct lane_socket *socket, struct rte_mbuf **frames, uint16_t max)
{
	uint32_t at, count = xsk_ring_cons__peek(&socket->rx, max, &at);

	if (count == 0) {
		if ((socket->busy_polls && !lane->armed) ||
		    xsk_ring_prod__needs_wakeup(&socket->fill))
			recv(socket->fd, NULL, 0, MSG_DONTWAIT);
		return 0;
	}
	if (unlikely(!fill(lane, socket, count))) {
		xsk_ring_cons__cancel(&socket->rx, count);
		return 0;
	}
	for (uint32_t i = 0; i < count; i++) {
		const struct xdp_desc *desc = xsk_ring_cons__rx_desc(&socket->rx, at + i);
		struct rte_mbuf *frame = frames[i] = take_back(lane, desc->addr);

		frame->data_off = desc->addr - offset_of(lane, frame->buf_addr);
		frame->pkt_len = frame->data_len = desc->len;
	}
	xsk_ring_cons__release(&socket->rx, count);
	return count;
}

/* Returns whether the kernel stopped early, and would go on if asked again. */
static inline bool
kick(const struct lane_socket *socket)
{
	return xsk_ring_prod__needs_wakeup(&socket->tx) &&
	       send(socket->fd, NULL, 0, MSG_DONTWAIT) < 0 && (errno == EAGAIN || errno == EBUSY);
}

static inline bool
has_unsent(const struct lane *lane)
{
	const struct xsk_ring_prod *tx = &lane->sockets->tx;

	return lane->count > 0 && __atomic_load_n(tx->producer, __ATOMIC_RELAXED) !=
					  __atomic_load_n(tx->consumer, __ATOMIC_RELAXED);
}

uint16_t
lane_receive(struct lane *lane, struct rte_mbuf **frames, uint16_t max)
{
	uint16_t count = 0;

	max = RTE_MIN(max, (uint16_t)BURST_MAX);
	for (unsigned int i = 0; i < lane->count && count == 0; i++) {
		lane->turn = lane->turn + 1 < lane->count ? lane->turn + 1 : 0;
		count = receive_from(lane, &lane->sockets[lane->turn], frames, max);
	}
	/* What a busy device left in the ring must not wait for the next transmit. */
	if (count == 0 && has_unsent(lane))
		kick(lane->sockets);
	return count;
}

static inline void
free_sent(struct lane *lane)
{
	struct xsk_ring_cons *completions = &lane->sockets->completions;
	uint32_t at, count = xsk_ring_cons__peek(completions, RING_SIZE, &at);

	for (uint32_t i = 0; i < count; i++)
		rte_pktmbuf_free(take_back(lane, *xsk_ring_cons__comp_addr(completions, at + i)));
	if (count > 0)
		xsk_ring_cons__release(completions, count);
}

/* The kernel reads only this lane's pool. Returns NULL, and leaves the frame, if that is empty. */
static inline struct rte_mbuf *
bring_in(struct lane *lane, struct rte_mbuf *frame)
{
	if (likely(frame->pool == lane->pool && RTE_MBUF_DIRECT(frame)))
		return frame;

	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, lane->pool, 0, UINT32_MAX);

	if (copy != NULL)
		rte_pktmbuf_free(frame);
	return copy;
}

uint16_t
lane_transmit(struct lane *lane, struct rte_mbuf **frames, uint16_t count)
{
	struct lane_socket *socket = lane->sockets;
	uint16_t taken;

	if (unlikely(lane->count == 0))
		return 0;
	for (taken = 0; taken < count && xsk_prod_nb_free(&socket->tx, 1) > 0; taken++) {
		struct rte_mbuf *frame = bring_in(lane, frames[taken]);
		uint32_t at = 0;

		if (unlikely(frame == NULL))
			break;

		uint64_t offset = offset_of(lane, rte_pktmbuf_mtod(frame, void *));

		lane->lent[offset >> lane->page_shift]++;
		xsk_ring_prod__reserve(&socket->tx, 1, &at);
		*xsk_ring_prod__tx_desc(&socket->tx, at) =
			(struct xdp_desc){.addr = offset, .len = frame->data_len};
	}
	xsk_ring_prod__submit(&socket->tx, taken);
	for (unsigned int tries = 0; kick(socket) && tries < taken; tries++)
		continue;
	free_sent(lane);
	return taken;
}

static bool
set_option(int fd, int option, int value)
{
	return setsockopt(fd, SOL_SOCKET, option, &value, sizeof(value)) == 0;
}

static int
add_socket(struct lane *lane, const char *interface, uint32_t queue,
	   const struct redirect *redirect, bool few)
{
	const struct xsk_socket_config config = {
		.rx_size = RING_SIZE,
		.tx_size = RING_SIZE,
		.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
		.bind_flags = XDP_USE_NEED_WAKEUP | (redirect->copies ? XDP_COPY : 0),
	};
	struct lane_socket *socket = &lane->sockets[lane->count];
	int error = xsk_socket__create_shared(&socket->xsk, interface, queue, lane->umem,
					      &socket->rx, &socket->tx, &socket->fill,
					      &socket->completions, &config);

	if (error < 0)
		return error;
	lane->count++;
	socket->fd = xsk_socket__fd(socket->xsk);
	/* The device's driver then runs in the engine's thread, and not in an interrupt. */
	socket->busy_polls = few && set_option(socket->fd, SO_PREFER_BUSY_POLL, 1) &&
			     set_option(socket->fd, SO_BUSY_POLL_BUDGET, BURST_MAX) &&
			     set_option(socket->fd, SO_BUSY_POLL, BUSY_POLL_US);
	return 0;
}

/* A NIC may write to a closed socket's buffers until its queue can be bound again. */
static int
renew_buffers(struct lane *lane)
{
	unsigned int each = RTE_MIN(RING_SIZE, FILL_BUDGET / lane->count);

	for (uint32_t page = 0; page < lane->pool->size; page++) {
		for (; lane->lent[page] > 0; lane->lent[page]--)
			rte_pktmbuf_free(mbuf_in(lane, page));
	}
	for (unsigned int i = 0; i < lane->count; i++) {
		for (unsigned int filled = 0; filled + BURST_MAX <= each; filled += BURST_MAX) {
			if (!fill(lane, &lane->sockets[i], BURST_MAX))
				return -ENOMEM;
		}
	}
	return 0;
}

static time_t
seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

int
lane_prepare(struct lane *lane)
{
	const struct xsk_umem_config config = {
		.fill_size = 2 * RING_SIZE,
		.comp_size = 2 * RING_SIZE,
		.frame_size = 1u << lane->page_shift,
		.frame_headroom =
			lane->pool->header_size + sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM,
	};

	memset(lane->sockets, 0, sizeof(lane->sockets));
	return xsk_umem__create(&lane->umem, lane->base,
				(uint64_t)lane->pool->size << lane->page_shift,
				&lane->sockets->fill, &lane->sockets->completions, &config);
}

int
lane_open(struct lane *lane, const char *interface, unsigned int first, unsigned int stride,
	  unsigned int end, const struct redirect *redirect, bool patient)
{
	const time_t give_up_at = patient ? seconds() + BIND_SECONDS : 0;
	int error = lane->umem == NULL ? lane_prepare(lane) : 0;

	for (unsigned int queue = first; error == 0 && queue < end; queue += stride) {
		while ((error = add_socket(lane, interface, queue, redirect,
					   end <= stride * LANE_SOCKETS_FEW)) == -EBUSY &&
		       seconds() < give_up_at)
			usleep(BIND_RETRY_US);
	}
	if (error == 0)
		error = renew_buffers(lane);
	/* Last, or a socket with no buffers yet would count its frames as missed. */
	for (uint32_t i = 0, queue = first; error == 0 && i < lane->count; i++, queue += stride)
		error = bpf_map_update_elem(redirect->map, &queue, &lane->sockets[i].fd, BPF_ANY);
	if (error < 0)
		lane_close(lane);
	return error;
}

void
lane_close(struct lane *lane)
{
	lane->missed = lane_missed(lane);
	while (lane->count > 0)
		xsk_socket__delete(lane->sockets[--lane->count].xsk);
	xsk_umem__delete(lane->umem);
	lane->umem = NULL;
}

bool
lane_cut_off(const struct lane *lane)
{
	int error = 0;
	socklen_t len = sizeof(error);

	return lane->count > 0 &&
	       getsockopt(lane->sockets->fd, SOL_SOCKET, SO_ERROR, &error, &len) == 0 && error != 0;
}

bool
lane_zero_copy(const struct lane *lane)
{
	struct xdp_options options = {0};
	socklen_t len = sizeof(options);

	getsockopt(lane->sockets->fd, SOL_XDP, XDP_OPTIONS, &options, &len);
	return (options.flags & XDP_OPTIONS_ZEROCOPY) != 0;
}

uint64_t
lane_missed(const struct lane *lane)
{
	uint64_t missed = lane->missed;

	for (unsigned int i = 0; i < lane->count; i++) {
		struct xdp_statistics counts = {0};
		socklen_t len = sizeof(counts);

		getsockopt(lane->sockets[i].fd, SOL_XDP, XDP_STATISTICS, &counts, &len);
		missed += counts.rx_dropped + counts.rx_ring_full;
	}
	return missed;
}

/* A socket that stayed in the set would cost the kernel a call for each frame. */
int
lane_set_interrupt(struct lane *lane, bool on)
{
	struct epoll_event event = {.events = EPOLLIN};
	/* Nothing says when a busy device can take the rest. */
	int error = on && has_unsent(lane) ? -EBUSY : 0;

	lane->armed = on && error == 0;
	for (unsigned int i = 0; i < lane->count; i++) {
		if (epoll_ctl(lane->epoll, on ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, lane->sockets[i].fd,
			      &event) < 0 &&
		    errno != EEXIST)
			error = -errno;
	}
	return error;
}

int
lane_init(struct lane *lane, struct rte_mempool *pool)
{
	lane->pool = pool;
	lane->base = STAILQ_FIRST(&pool->mem_list)->addr;
	lane->page_shift = rte_bsf32(getpagesize());
	lane->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (lane->epoll < 0)
		return -EMFILE;
	lane->lent = calloc(pool->size, sizeof(*lane->lent));
	return lane->lent != NULL ? 0 : -ENOMEM;
}

void
lane_free(struct lane *lane)
{
	lane_close(lane);
	if (lane->pool != NULL && lane->epoll >= 0)
		close(lane->epoll);
	free(lane->lent);
}
