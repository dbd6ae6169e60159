/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/doors.h"

#include "inet/state.h"

/* An IPv4 address keeps its place, and so does HOST_KEY_IPV6. */
static uint64_t
door_key(const struct netif *netif, host_id usual, unsigned int door)
{
	return host_at(netif, usual)->entry.key ^ (uint64_t)door << 32;
}

host_id
door_find(const struct netif *netif, host_id usual, unsigned int door)
{
	const struct host *host = table_find(&netif->hosts, door_key(netif, usual, door));

	return host != NULL ? table_position(&netif->hosts, host) : 0;
}

static host_id
add(struct netif *netif, host_id usual, unsigned int door)
{
	const struct rte_ether_addr mac = door_mac(door);
	host_id id = host_add(netif, door_key(netif, usual, door),
			      host_is_ipv6(netif, usual) ? host_ipv6(netif, usual) : NULL);

	if (id == 0)
		return 0;
	host_at(netif, id)->last_mac = mac_end(&mac);
	netif->doors |= UINT64_C(1) << door;
	return id;
}

host_id
door_get(struct netif *netif, host_id usual, unsigned int door)
{
	host_id id = door_find(netif, usual, door) ?: add(netif, usual, door);

	return id != 0 ? host_hold(netif, id) : 0;
}

bool
door_enter(struct netif *netif, struct ip_packet *packet)
{
	const unsigned int door = door_of(&packet->ether->src_addr);

	if (door == 0)
		return true;

	host_id id = door_get(netif, packet->host, door);

	if (id == 0)
		return false;
	packet->host = id;
	host_release(netif, netif->tables->last_door);
	netif->tables->last_door = id;
	return true;
}

struct rte_ether_addr
door_next_hop(const struct netif *netif, host_id host)
{
	struct rte_ether_addr mac = door_mac(0);

	memcpy(mac.addr_bytes + 2, &host_at(netif, host)->last_mac, sizeof(uint32_t));
	return mac;
}
