/* SPDX-License-Identifier: BSD-3-Clause */
#include "follow.h"

#include <net/if.h>

#include "node/pause.h"
#include "port/interface.h"
#include "readdress.h"
#include "rtnl.h"

enum family {
	V4,
	V6,
	FAMILIES
};

/* What the engines are told. */
struct view {
	struct ip_prefix addresses[FAMILIES]; /* family 0: none */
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
	unsigned int merits[FAMILIES]; /* of seen.addresses; 0 unless the kernel has it */
	bool exists;                   /* the interface */
	bool too_many_routes;
};

static void
note_address(void *arg, const struct rtnl_address *found)
{
	struct follower *follower = arg;
	enum family family = found->prefix.address.family == 4 ? V4 : V6;
	const struct view *current = follower->takes_address ? &follower->told : &follower->seen;
	bool in_use = ip_address_equal(&found->prefix.address, &current->addresses[family].address);
	/* Changing to another would end every flow. */
	unsigned int merit = 1 + 4 * found->global + 2 * in_use + found->lasting;

	if (!follower->takes_address) {
		/* On any interface, since a bond, a bridge or a VLAN may lie over this one. */
		follower->merits[family] += in_use;
		follower->seen.guest |= in_use;
	} else if (found->interface == follower->interface && found->usable &&
		   (family == V4 || found->global) && merit > follower->merits[family]) {
		follower->seen.addresses[family] = found->prefix;
		follower->merits[family] = merit;
	}
}

static void
note_route(void *arg, const struct route_entry *route)
{
	struct follower *follower = arg;
	const struct settings *settings = &follower->node->settings;
	bool has_gateway = route->to.address.family == 4 ? settings->gateway != 0
							 : settings->gateway6.family != 0;

	if (route->to.len != 0 || !has_gateway)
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
read_family(struct follower *follower, enum family family)
{
	int domain = family == V4 ? AF_INET : AF_INET6;

	follower->merits[family] = 0;
	if (follower->takes_address)
		follower->seen.addresses[family] = (struct ip_prefix){0};

	int error = rtnl_addresses(&follower->rtnl, domain, note_address, follower);

	if (error < 0 || !follower->takes_address || follower->merits[family] == 0)
		return error;
	return rtnl_routes(&follower->rtnl, domain, follower->interface, note_route, follower);
}

static int
read_kernel(struct follower *follower)
{
	const struct node *node = follower->node;

	follower->exists = if_indextoname(follower->interface, follower->name) != NULL;
	follower->too_many_routes = false;
	follower->seen.guest = follower->takes_address;
	follower->seen.mtu = choose_mtu(follower);
	follower->seen.routes = node->settings.routes;

	int error = read_family(follower, V4);

	return error < 0 || node->port.ipv4_only ? error : read_family(follower, V6);
}

static bool
same_prefix(const struct ip_prefix *a, const struct ip_prefix *b)
{
	return a->len == b->len && ip_address_equal(&a->address, &b->address);
}

static bool
same_view(const struct view *a, const struct view *b)
{
	bool same = same_prefix(&a->addresses[V4], &b->addresses[V4]) &&
		    same_prefix(&a->addresses[V6], &b->addresses[V6]) && a->guest == b->guest &&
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
	node->settings.ip = view->addresses[V4].address.v4;
	node->settings.prefix_len = node->settings.ip != 0 ? view->addresses[V4].len : 32;
	node->settings.ip6 = view->addresses[V6];
	node->claims->addresses = (struct claimed_addresses){view->addresses[V4].address,
							     view->addresses[V6].address};
	node->port.mtu = view->mtu;
	node_readdress(node, &view->routes, view->guest);
	workers_resume(node);
}

static void
tell_node(struct follower *follower)
{
	struct node *node = follower->node;

	tell_engines(node, &follower->seen);
	if (node->port.ops->claim_addresses != NULL)
		node->port.ops->claim_addresses(&node->port, &node->claims->addresses);
	for (enum family family = V4; follower->takes_address && family < FAMILIES; family++) {
		const struct ip_prefix *now = &follower->seen.addresses[family];

		if (now->address.family != 0 &&
		    !same_prefix(now, &follower->told.addresses[family]))
			UMSG_LOG(NOTICE, "node %s: shares %s/%u with the kernel on %s",
				 node->settings.name, ip_text(&now->address).text, now->len,
				 follower->name);
	}
	follower->told = follower->seen;
}

static bool
has(const struct follower *follower, enum family family)
{
	return follower->seen.addresses[family].address.family != 0;
}

static int
check(const struct follower *follower, struct fault *fault)
{
	if (follower->node->tap != 0 && !follower->exists)
		return FAULT(fault, -ENODEV,
			     "the tap %s is gone, and the kernel's traffic with it: start the node "
			     "again",
			     follower->name);
	if (!has(follower, V4) && !has(follower, V6))
		return FAULT(fault, -EADDRNOTAVAIL,
			     "%s has no address that the node can use: add one, or run a DHCP "
			     "client there; under a bond, a bridge or a VLAN give --ip",
			     follower->name);
	if (has(follower, V4) && has(follower, V6) &&
	    (follower->merits[V4] == 0) != (follower->merits[V6] == 0))
		return FAULT(
			fault, -EADDRNOTAVAIL,
			"the kernel has only one of the node's two addresses, so nobody answers "
			"for the other: give it both, or neither");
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
	follower->takes_address = node->settings.ip == 0 && node->settings.ip6.address.family == 0;
	follower->seen.addresses[V6] = node->settings.ip6;
	if (node->settings.ip != 0)
		follower->seen.addresses[V4] = (struct ip_prefix){ip_address_v4(node->settings.ip),
								  node->settings.prefix_len};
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
