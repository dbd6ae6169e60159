/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that are addresses, of either family. */
#include <bsd/stdlib.h>

#include "settings.h"

static unsigned int
bits_of(const struct ip_address *address)
{
	return address->family == 6 ? 128 : 32;
}

static bool
can_be_host(const struct ip_address *address)
{
	uint8_t first = address->bytes[0];

	return address->family == 6 ? !ipv6_is_martian(address->bytes)
				    : first != 0 && first != IN_LOOPBACKNET && first < 224;
}

static int
read_host(const char *key, const char *text, struct ip_address *address, struct fault *fault)
{
	if (!ip_address_parse(text, address))
		return FAULT(fault, -EINVAL, "%s '%s' is not an IPv%u address such as %s", key,
			     text, address->family, address->family == 6 ? "fd00::1" : "10.0.0.1");
	if (!can_be_host(address))
		return FAULT(
			fault, -EINVAL, "%s '%s' is not the address of a host on a network%s", key,
			text,
			strcmp(key, "ip") == 0
				? ": give one that other hosts can reach, or with dev kernel none. "
				  "Programs on one host share a node, and reach it at 127.0.0.1"
				: "");
	return 0;
}

/* Whether every bit past the prefix has this value. */
static bool
host_bits_are(const struct ip_prefix *prefix, bool set)
{
	for (unsigned int bit = prefix->len; bit < bits_of(&prefix->address); bit++) {
		if ((prefix->address.bytes[bit / 8] >> (7 - bit % 8) & 1) != set)
			return false;
	}
	return true;
}

/* These two give family 0 if the node has none in the family. */
static struct ip_prefix
subnet_of(const struct settings *settings, uint32_t family)
{
	if (family == 6)
		return settings->ip6;
	return (struct ip_prefix){{.v4 = settings->ip, .family = settings->ip != 0 ? 4 : 0},
				  settings->prefix_len};
}

static struct ip_address
gateway_of(const struct settings *settings, uint32_t family)
{
	if (family == 6)
		return settings->gateway6;
	return (struct ip_address){.v4 = settings->gateway,
				   .family = settings->gateway != 0 ? 4 : 0};
}

int
addresses_add_ip(struct settings *settings, char *text, struct fault *fault)
{
	const char *host = strsep(&text, "/"), *wrong = NULL;
	struct ip_prefix subnet;

	if (read_host("ip", host, &subnet.address, fault) < 0)
		return -EINVAL;
	/* Whether it can do without depends on the port. */
	subnet.len = text != NULL ? strtonum(text, 1, bits_of(&subnet.address), &wrong) : 0;
	if (wrong != NULL)
		return FAULT(fault, -EINVAL, "ip prefix length '%s' is %s: give 1 to %u", text,
			     wrong, bits_of(&subnet.address));
	if (subnet_of(settings, subnet.address.family).address.family != 0)
		return FAULT(fault, -EINVAL, "ip is given twice: a node has one of each family");
	if (subnet.address.family == 6) {
		settings->ip6 = subnet;
	} else {
		settings->ip = subnet.address.v4;
		settings->prefix_len = subnet.len;
	}
	return 0;
}

int
addresses_add_gateway(struct settings *settings, char *text, struct fault *fault)
{
	struct ip_address gateway;

	if (read_host("gateway", text, &gateway, fault) < 0)
		return -EINVAL;
	if (gateway_of(settings, gateway.family).family != 0)
		return FAULT(fault, -EINVAL,
			     "gateway is given twice: a node has one of each family");
	if (gateway.family == 6)
		settings->gateway6 = gateway;
	else
		settings->gateway = gateway.v4;
	return 0;
}

int
addresses_add_peer(struct settings *settings, char *text, struct fault *fault)
{
	return read_host("peer", text, &settings->peer, fault);
}

/* "default" keeps the family that the prefix has. */
static int
read_network(char *text, struct ip_prefix *prefix, struct fault *fault)
{
	const char *network = strsep(&text, "/"), *wrong = NULL;

	if (text == NULL && strcasecmp(network, "default") == 0)
		return 0;
	if (!ip_address_parse(network, &prefix->address))
		return FAULT(fault, -EINVAL, "route to '%.64s': give a network such as %s", network,
			     prefix->address.family == 6 ? "fd01::/64" : "10.1.0.0/16");

	unsigned int bits = bits_of(&prefix->address);

	prefix->len = text != NULL ? strtonum(text, 0, bits, &wrong) : bits;
	if (wrong != NULL)
		return FAULT(fault, -EINVAL, "route prefix length '%.64s' is %s: give 0 to %u",
			     text, wrong, bits);
	if (!host_bits_are(prefix, false))
		return FAULT(
			fault, -EINVAL,
			"route to %s/%u has bits set past its prefix: give the network's address",
			network, prefix->len);
	return 0;
}

/* "NET/LEN,via=IP", or as ip(8) has it, "NET/LEN via IP". */
int
addresses_add_route(struct settings *settings, char *text, struct fault *fault)
{
	static const char separators[] = "[],= \t";
	struct route_entry entry = {0};
	char *rest, *words[4];

	for (size_t i = 0; i < RTE_DIM(words); i++)
		words[i] = strtok_r(i == 0 ? text : NULL, separators, &rest);
	if (words[0] == NULL || words[3] != NULL ||
	    (words[1] != NULL && (words[2] == NULL || strcasecmp(words[1], "via") != 0)))
		return FAULT(fault, -EINVAL, "route must be NET/LEN or NET/LEN,via=IP");
	if (words[2] != NULL && read_host("route", words[2], &entry.via, fault) < 0)
		return -EINVAL;
	entry.to.address.family = entry.via.family == 6 ? 6 : 4;
	if (read_network(words[0], &entry.to, fault) < 0)
		return -EINVAL;
	if (entry.via.family != 0 && entry.via.family != entry.to.address.family)
		return FAULT(fault, -EINVAL, "route to %s/%u: give a router of the same family",
			     words[0], entry.to.len);

	int error = route_table_add(&settings->routes, &entry);

	if (error == -EEXIST)
		return FAULT(fault, -EINVAL, "route to %s/%u is given twice", words[0],
			     entry.to.len);
	return error < 0 ? FAULT(fault, -EINVAL, "there are over %d routes: join some", ROUTES_MAX)
			 : 0;
}

static bool
is_on_subnet(const struct settings *settings, const struct ip_address *host)
{
	const struct ip_prefix subnet = subnet_of(settings, host->family);

	return ip_prefix_has(&subnet, host) ||
	       (host->family == 6 && ipv6_is_link_local(host->bytes));
}

/* A /32 or a /128 has no subnet, and reaches its routers directly all the same. */
static bool
can_be_router(const struct settings *settings, const struct ip_address *router)
{
	const struct ip_prefix subnet = subnet_of(settings, router->family);
	const struct route_entry *entry = route_table_find(&settings->routes, router);

	return !ip_address_equal(router, &subnet.address) &&
	       (subnet.len == bits_of(router) || is_on_subnet(settings, router) ||
		(entry != NULL && entry->via.family == 0));
}

static int
check_family(const struct settings *settings, const char *key, uint32_t family, struct fault *fault)
{
	if (family == 0 || subnet_of(settings, family).address.family != 0)
		return 0;
	return FAULT(fault, -EINVAL,
		     "%s is IPv%u, and the node has no such address: give ip for it too", key,
		     family);
}

static int
check_gateway(const struct settings *settings, uint32_t family, struct fault *fault)
{
	const struct ip_address gateway = gateway_of(settings, family);

	if (check_family(settings, "gateway", gateway.family, fault) < 0)
		return -EINVAL;
	if (gateway.family == 0 || can_be_router(settings, &gateway))
		return 0;
	return FAULT(fault, -EINVAL,
		     "gateway must be another host on the subnet of ip, unless that is a /%u",
		     bits_of(&gateway));
}

static int
check_route(const struct settings *settings, const struct route_entry *entry, struct fault *fault)
{
	const uint32_t family = entry->to.address.family;

	if (check_family(settings, "route", family, fault) < 0)
		return -EINVAL;
	if (entry->to.len == 0 && gateway_of(settings, family).family != 0)
		return FAULT(fault, -EINVAL,
			     "gateway and route both give the default route: drop one");
	if (entry->via.family != 0 && !can_be_router(settings, &entry->via))
		return FAULT(
			fault, -EINVAL,
			"route via %s: give another host on the subnet of ip, or on a route that "
			"has no via",
			ip_text(&entry->via).text);
	return 0;
}

static int
check_peer(const struct settings *settings, struct fault *fault)
{
	const struct ip_address *peer = &settings->peer;

	if (check_family(settings, "peer", peer->family, fault) < 0)
		return -EINVAL;
	if (peer->family != 0 && gateway_of(settings, peer->family).family == 0 &&
	    route_table_find(&settings->routes, peer) == NULL && !is_on_subnet(settings, peer))
		return FAULT(fault, -EINVAL, "peer is outside the subnet of ip: give a gateway");
	return 0;
}

int
addresses_check(const struct settings *settings, struct fault *fault)
{
	const struct ip_prefix ipv4 = subnet_of(settings, 4);

	if (settings->ip != 0 && ipv4.len < 31 &&
	    (host_bits_are(&ipv4, false) || host_bits_are(&ipv4, true)))
		return FAULT(fault, -EINVAL,
			     "ip is its subnet's network or broadcast address: give a host's");
	/* That one stands for all of the subnet's routers (RFC 4291, 2.6.1). */
	if (settings->ip6.address.family != 0 && settings->ip6.len < 127 &&
	    host_bits_are(&settings->ip6, false))
		return FAULT(fault, -EINVAL, "ip is its subnet's own address: give a host's");
	if (check_peer(settings, fault) < 0 || check_gateway(settings, 4, fault) < 0 ||
	    check_gateway(settings, 6, fault) < 0)
		return -EINVAL;
	for (uint32_t i = 0; i < settings->routes.count; i++) {
		if (check_route(settings, &settings->routes.entries[i], fault) < 0)
			return -EINVAL;
	}
	return 0;
}
