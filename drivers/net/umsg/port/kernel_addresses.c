/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel_addresses.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <unistd.h>

#include "interface.h"
#include "proto/proto.h"

/* Seconds; longer than the native protocol remembers a peer. */
#define KEPT 120

enum merit {
	USELESS,
	USABLE,
	LINKED,
	ROUTED,
	IN_USE,
};

static enum merit
merit_of(const struct ifaddrs *entry, const struct ip_address *ip, const struct ip_address *in_use)
{
	if (ip->family == 6 ? ipv6_is_martian(ip->bytes) || ipv6_is_link_local(ip->bytes)
			    : ip->bytes[0] == IN_LOOPBACKNET)
		return USELESS;
	if (ip_address_equal(ip, in_use))
		return IN_USE;
	if ((entry->ifa_flags & IFF_UP) == 0)
		return USELESS;
	if ((entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
		return USABLE;
	return interface_routes_by_default(entry->ifa_name) ? ROUTED : LINKED;
}

bool
own_address_find(struct own_address *own, unsigned int family)
{
	const struct ip_address in_use = own->ip;
	const struct ifaddrs *chosen = NULL;
	enum merit best = USELESS;
	struct ifaddrs *list;

	if (getifaddrs(&list) < 0)
		return true;
	*own = (struct own_address){0};
	for (const struct ifaddrs *entry = list; entry != NULL; entry = entry->ifa_next) {
		if (entry->ifa_addr == NULL ||
		    entry->ifa_addr->sa_family != (family == 6 ? AF_INET6 : AF_INET))
			continue;

		const struct ip_address ip = socket_name_address((const void *)entry->ifa_addr);
		enum merit merit = merit_of(entry, &ip, &in_use);

		if (merit > best) {
			best = merit;
			chosen = entry;
			own->ip = ip;
		}
	}
	if (chosen != NULL && (chosen->ifa_flags & IFF_LOOPBACK) == 0) {
		int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

		own->mtu = interface_mtu(fd, chosen->ifa_name);
		if (fd >= 0)
			close(fd);
	}
	freeifaddrs(list);
	return best == IN_USE;
}

static int
door_known(struct doors *doors, const struct ip_address *ip, uint32_t now)
{
	for (int door = 1; door < DOORS; door++) {
		/* Pairs with the release in door_take(). */
		uint32_t used_at = __atomic_load_n(&doors->all[door].used_at, __ATOMIC_ACQUIRE);

		if (used_at == 0)
			break;
		if (!ip_address_equal(&doors->all[door].ip, ip))
			continue;
		if (used_at != now)
			__atomic_store_n(&doors->all[door].used_at, now, __ATOMIC_RELAXED);
		return door;
	}
	return -1;
}

int
door_take(struct doors *doors, const struct ip_address *ip)
{
	uint32_t now = __atomic_load_n(&doors->seconds, __ATOMIC_RELAXED);
	int found = door_known(doors, ip, now);

	/* Nobody waits: the peer will send again. Pairs with the release below. */
	if (found > 0 || __atomic_exchange_n(&doors->changing, true, __ATOMIC_ACQUIRE))
		return found;
	found = door_known(doors, ip, now);
	for (int door = 1; door < DOORS && found < 0; door++) {
		uint32_t used_at = __atomic_load_n(&doors->all[door].used_at, __ATOMIC_RELAXED);

		if (used_at == 0 || used_at + KEPT < now) {
			doors->all[door].ip = *ip;
			__atomic_store_n(&doors->all[door].used_at, now, __ATOMIC_RELEASE);
			found = door;
		}
	}
	__atomic_store_n(&doors->changing, false, __ATOMIC_RELEASE);
	return found;
}

/* The peer's entry, or the one to be given up for it. */
static inline struct source *
source_place(struct sources *sources, const struct ip_address *peer)
{
	uint64_t words[2];

	memcpy(words, peer->bytes, sizeof(words));

	uint64_t folded = words[0] ^ words[1];
	uint64_t hash = (folded ^ folded >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	struct source *set = sources->sets[(hash >> 32) % SOURCE_SETS], *oldest = set;

	for (struct source *source = set; source < set + SOURCE_WAYS; source++) {
		if (ip_address_equal(&source->peer, peer))
			return source;
		if (source->used_at < oldest->used_at)
			oldest = source;
	}
	return oldest;
}

/* Connecting a UDP socket sends nothing. It only looks the route up. */
static struct ip_address
ask_kernel(int fd, const struct ip_address *peer)
{
	struct ip_address ours = {0};
	union socket_name name;

	if (connect(fd, &name.any, socket_name_set(&name, peer, RTE_BE16(NATIVE_UDP_PORT))) == 0 &&
	    getsockname(fd, &name.any, &(socklen_t){sizeof(name)}) == 0)
		ours = socket_name_address(&name);
	name.any.sa_family = AF_UNSPEC;
	return connect(fd, &name.any, sizeof(name)) == 0 ? ours : (struct ip_address){0};
}

const struct ip_address *
source_for(struct sources *sources, const struct ip_address *peer, uint32_t seconds)
{
	struct source *source = source_place(sources, peer);

	if (unlikely(!ip_address_equal(&source->peer, peer) || source->ours.family == 0 ||
		     source->used_at + KEPT < seconds))
		*source = (struct source){.peer = *peer, .ours = ask_kernel(sources->fd, peer)};
	source->used_at = seconds;
	return &source->ours;
}

void
source_doubt(struct sources *sources, const struct ip_address *peer)
{
	struct source *source = source_place(sources, peer);
	union socket_name name;

	if (!ip_address_equal(&source->peer, peer) || source->ours.family == 0)
		return;

	socklen_t len = socket_name_set(&name, &source->ours, 0);
	int fd = socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	if (bind(fd, &name.any, len) < 0 && errno == EADDRNOTAVAIL)
		*source = (struct source){0};
	close(fd);
}

void
source_remember(struct sources *sources, const struct source *source)
{
	*source_place(sources, &source->peer) = *source;
}
