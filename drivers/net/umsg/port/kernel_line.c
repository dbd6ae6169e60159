/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel_line.h"

#include <netinet/udp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "proto/proto.h"

/* In writes. */
#define EARNED_AFTER 32
#define NEGLECTED_AFTER 256
#define OPTION_CHANGES_AFTER 8
#define BACKLOG_READS 64

void
line_provide(struct line *line, const struct sockets *sockets, const struct port_conf *conf)
{
	/* It would take its peer's datagrams from the other engines. */
	if (sockets->count > 1)
		return;
	for (int ipv6 = 0; ipv6 <= (sockets->family == AF_INET6); ipv6++) {
		if (__atomic_load_n(&line->spares[ipv6], __ATOMIC_RELAXED) < 0)
			__atomic_store_n(&line->spares[ipv6],
					 socket_open_sharing(ipv6 ? AF_INET6 : AF_INET, conf),
					 __ATOMIC_RELAXED);
	}
}

uint64_t
line_dropped(const struct line *line)
{
	/* Pairs with the release in line_close(), so that no line counts twice. */
	uint64_t before = __atomic_load_n(&line->dropped, __ATOMIC_ACQUIRE);

	return before + socket_dropped(__atomic_load_n(&line->fd, __ATOMIC_RELAXED));
}

bool
line_is_earned(struct line *line, const struct far_end *to)
{
	if (line->fd >= 0) {
		line->retiring |= ++line->neglected > NEGLECTED_AFTER;
		return false;
	}
	line->streak = far_end_equal(&line->candidate, to) ? line->streak + 1 : 0;
	line->candidate = *to;
	return line->streak >= EARNED_AFTER &&
	       __atomic_load_n(&line->spares[to->ip.family == 6], __ATOMIC_RELAXED) >= 0;
}

void
line_open(struct line *line, const struct ip_address *ours, const struct far_end *to)
{
	int fd = __atomic_exchange_n(&line->spares[to->ip.family == 6], -1, __ATOMIC_RELAXED);
	struct epoll_event event = {.events = EPOLLIN};
	union socket_name name;

	line->streak = 0;
	if (ours->family == 0 ||
	    bind(fd, &name.any, socket_name_set(&name, ours, RTE_BE16(NATIVE_UDP_PORT))) < 0 ||
	    connect(fd, &name.any, socket_name_set(&name, &to->ip, to->port)) < 0 ||
	    (line->epoll >= 0 && epoll_ctl(line->epoll, EPOLL_CTL_ADD, fd, &event) < 0)) {
		close(fd);
		return;
	}
	line->peer = *to;
	line->ours = *ours;
	line->neglected = 0;
	line->tos = to->ip.family == 6
			    ? (struct line_option){.level = SOL_IPV6, .name = IPV6_TCLASS}
			    : (struct line_option){.level = SOL_IP, .name = IP_TOS};
	line->segment_size = (struct line_option){.level = SOL_UDP, .name = UDP_SEGMENT};
	line->backlog_reads = BACKLOG_READS;
	line->retiring = false;
	__atomic_store_n(&line->fd, fd, __ATOMIC_RELAXED);
}

bool
line_has(struct line *line, struct line_option *option, int value, bool may_change)
{
	line->neglected = 0;
	option->streak = value == option->wanted ? option->streak + 1 : 0;
	option->wanted = value;
	if (unlikely(value != option->value) && may_change &&
	    option->streak >= OPTION_CHANGES_AFTER &&
	    setsockopt(line->fd, option->level, option->name, &value, sizeof(value)) == 0)
		option->value = value;
	return value == option->value;
}

void
line_close(struct line *line)
{
	int fd = __atomic_exchange_n(&line->fd, -1, __ATOMIC_RELAXED);

	if (fd < 0)
		return;
	__atomic_fetch_add(&line->dropped, socket_dropped(fd), __ATOMIC_RELEASE);
	/* A child of this process may hold a copy, which would outlive a close. */
	if (line->epoll >= 0)
		epoll_ctl(line->epoll, EPOLL_CTL_DEL, fd, NULL);
	close(fd);
}
