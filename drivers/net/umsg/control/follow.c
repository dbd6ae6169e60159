/* SPDX-License-Identifier: BSD-3-Clause */
#include "follow.h"

#include <arpa/inet.h>
#include <net/if.h>

#include "node/worker.h"
#include "port/interface.h"
#include "rtnl.h"

/* What the engines are told. */
struct view {
	struct ip_prefix address;
	bool guest;
	uint32_t mtu;
	struct route_table routes;
};

struct follower {
	struct node *node;
	struct rtnl rtnl;
	bool takes_address; /* and routes */
	bool stale;
	uint16_t mtu_max;
	int interface;
	char name[IF_NAMESIZE];
	struct view told, seen;
	/* Of the look that is under way: */
	unsigned int merit; /* of seen.address */
	bool exists;        /* the interface */
	bool too_many_routes;
};

static void
note_address(void *arg, const struct rtnl_address *found)
{
	struct follower *follower = arg;
	bool in_use = found->prefix.address.v4 == follower->node->settings.ip;
	/* Changing to another would end every flow. */
	unsigned int merit = 1 + 2 * found->global + in_use;

	if (!follower->takes_address) {
		/* On any interface, since a bond, a bridge or a VLAN may lie over this one. */
		follower->seen.guest |= in_use;
	} else if (found->interface == follower->interface && merit > follower->merit) {
		follower->seen.address = found->prefix;
		follower->merit = merit;
	}
}

static void
note_route(void *arg, const struct route_entry *route)
{
	struct follower *follower = arg;

	if (route->to.len != 0 || follower->node->settings.gateway == 0)
		follower->too_many_routes |=
			route_table_add(&follower->seen.routes, route) == -ENOSPC;
}

static uint32_t
choose_mtu(const struct follower *follower)
{
	const struct node *node = follower->node;
	/* A tap's own is not the wire's. */
	unsigned int mtu = node->settings.mtu == 0 && node->tap == 0
				   ? interface_mtu(follower->rtnl.questions, follower->name)
				   : 0;

	if (mtu == 0)
		return node->port.mtu;
	return RTE_MAX(RTE_MIN(mtu, (unsigned int)follower->mtu_max), (unsigned int)PORT_MTU_MIN);
}

static int
read_kernel(struct follower *follower)
{
	const struct settings *settings = &follower->node->settings;
	struct view *seen = &follower->seen;

	follower->exists = if_indextoname(follower->interface, follower->name) != NULL;
	follower->merit = 0;
	follower->too_many_routes = false;
	seen->address = follower->takes_address ? (struct ip_prefix){ip_address_v4(0), 32}
						: (struct ip_prefix){ip_address_v4(settings->ip),
								     settings->prefix_len};
	seen->guest = follower->takes_address;
	seen->mtu = choose_mtu(follower);
	seen->routes = settings->routes;

	int error = rtnl_addresses(&follower->rtnl, AF_INET, note_address, follower);

	if (error < 0 || !follower->takes_address || follower->interface == 0)
		return error;
	return rtnl_routes(&follower->rtnl, AF_INET, follower->interface, note_route, follower);
}

static bool
same_prefix(const struct ip_prefix *a, const struct ip_prefix *b)
{
	return a->len == b->len && ip_address_equal(&a->address, &b->address);
}

static bool
same_view(const struct view *a, const struct view *b)
{
	bool same = same_prefix(&a->address, &b->address) && a->guest == b->guest &&
		    a->mtu == b->mtu && a->routes.count == b->routes.count;

	for (uint32_t i = 0; same && i < a->routes.count; i++)
		same = same_prefix(&a->routes.entries[i].to, &b->routes.entries[i].to) &&
		       ip_address_equal(&a->routes.entries[i].via, &b->routes.entries[i].via);
	return same;
}

static void
tell_engines(struct node *node, const struct view *view)
{
	workers_pause(node);
	node->settings.ip = node->claims->ip = view->address.address.v4;
	node->settings.prefix_len = view->address.len;
	node->port.mtu = view->mtu;
	FOREACH_WORKER(worker, node) {
		struct netif *netif = engine_netif(worker->engine);
		struct netif_conf conf = netif->conf;

		conf.ip = node->settings.ip;
		conf.prefix_len = node->settings.prefix_len;
		conf.routes = &view->routes;
		conf.guest = view->guest;
		conf.mtu = view->mtu;
		netif_readdress(netif, &conf);
	}
	workers_resume(node);
}

static void
tell_node(struct follower *follower)
{
	struct node *node = follower->node;
	const struct ip_prefix *address = &follower->seen.address;
	bool moved = address->address.v4 != follower->told.address.address.v4;
	char text[INET_ADDRSTRLEN];

	tell_engines(node, &follower->seen);
	if (moved && node->port.ops->claim_address != NULL)
		node->port.ops->claim_address(&node->port, address->address.v4);
	if (moved && follower->takes_address && address->address.v4 != 0)
		UMSG_LOG(NOTICE, "node %s: shares %s/%u with the kernel on %s", node->settings.name,
			 inet_ntop(AF_INET, &address->address.v4, text, sizeof(text)), address->len,
			 follower->name);
	follower->told = follower->seen;
}

static int
check(const struct follower *follower, struct fault *fault)
{
	if (follower->node->tap != 0 && !follower->exists)
		return FAULT(fault, -ENODEV,
			     "the tap %s is gone, and the kernel's traffic with it: start the node "
			     "again",
			     follower->name);
	if (follower->seen.address.address.v4 == 0)
		return FAULT(fault, -EADDRNOTAVAIL,
			     "%s has no IPv4 address, so the node has none: add one, or run a DHCP "
			     "client there; under a bond, a bridge or a VLAN give --ip",
			     follower->name);
	if (follower->too_many_routes)
		return FAULT(fault, -ENOSPC,
			     "%s has over %d routes, and the node has only some of them: give --ip "
			     "and the --routes that it needs",
			     follower->name, ROUTES_MAX);
	return 0;
}

void
follower_look(struct follower *follower, struct problems *problems)
{
	const struct node *node = follower->node;
	int interface = node->tap != 0 ? node->tap : port_interface(&node->port);
	struct fault fault;

	if (!rtnl_changed(&follower->rtnl) && !follower->stale && interface == follower->interface)
		return;
	follower->interface = interface;

	int error = read_kernel(follower);

	follower->stale = error < 0;
	if (error == -EAGAIN)
		return;
	if (error < 0) {
		snprintf(fault.text, sizeof(fault.text),
			 "cannot read the kernel's addresses and routes: %s", strerror(-error));
	} else {
		if (!same_view(&follower->seen, &follower->told))
			tell_node(follower);
		error = check(follower, &fault);
	}
	problem_set(problems, PROBLEM_ADDRESS, error < 0 ? fault.text : NULL);
}

int
follower_create(struct follower **out, struct node *node, struct fault *fault)
{
	struct follower *follower = *out = calloc(1, sizeof(*follower));

	if (follower == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	follower->node = node;
	follower->takes_address = node->settings.ip == 0;
	follower->stale = true;
	follower->mtu_max = RTE_MAX(node->port.mtu, node->port.mtu_max);

	int error = rtnl_open(&follower->rtnl);

	return error < 0 ? FAULT(fault, error, "cannot follow the kernel's addresses: %s",
				 strerror(-error))
			 : 0;
}

void
follower_free(struct follower *follower)
{
	if (follower != NULL)
		rtnl_close(&follower->rtnl);
	free(follower);
}
