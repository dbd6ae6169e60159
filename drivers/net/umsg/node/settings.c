/* SPDX-License-Identifier: BSD-3-Clause */
#include "settings.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>

#include <bsd/stdlib.h>
#include <bsd/string.h>

#define TABLE_MAX (1u << 24)
#define DSCP_AF21 18 /* low-latency data: RFC 4594, 4.7 */

struct key {
	const char *name;
	int (*parse)(const struct key *key, char *value, struct settings *settings,
		     struct fault *fault);
	size_t offset;
	uint32_t min, max;
	bool repeats;
};

static uint32_t *
field(const struct key *key, struct settings *settings)
{
	return (uint32_t *)((char *)settings + key->offset);
}

static int
parse_number(const struct key *key, char *value, struct settings *settings, struct fault *fault)
{
	const char *wrong;

	*field(key, settings) = strtonum(value, key->min, key->max, &wrong);
	if (wrong != NULL)
		return FAULT(fault, -EINVAL, "%s '%s' is %s: give a number from %u to %u",
			     key->name, value, wrong, key->min, key->max);
	return 0;
}

static int
parse_dscp(const struct key *key, char *value, struct settings *settings, struct fault *fault)
{
	if (strcasecmp(value, "off") != 0)
		return parse_number(key, value, settings, fault);
	settings->dscp = 0;
	return 0;
}

static int
read_host(const struct key *key, const char *value, uint32_t *ip, struct fault *fault)
{
	if (inet_pton(AF_INET, value, ip) != 1)
		return FAULT(fault, -EINVAL, "%s '%s' is not an IPv4 address such as 10.0.0.1",
			     key->name, value);

	uint32_t first = ntohl(*ip) >> 24;

	if (first == 0 || first == IN_LOOPBACKNET || first >= 224)
		return FAULT(fault, -EINVAL, "%s '%s' is not the address of a host on a network",
			     key->name, value);
	return 0;
}

static int
parse_host(const struct key *key, char *value, struct settings *settings, struct fault *fault)
{
	return read_host(key, value, field(key, settings), fault);
}

static int
read_network(char *text, struct ip_prefix *prefix, struct fault *fault)
{
	const char *network = strsep(&text, "/"), *wrong = NULL;

	*prefix = (struct ip_prefix){.address.family = 4};
	if (text == NULL && strcasecmp(network, "default") == 0)
		return 0;
	if (inet_pton(AF_INET, network, prefix->address.bytes) != 1)
		return FAULT(fault, -EINVAL, "route to '%.64s': give a network such as 10.1.0.0/16",
			     network);
	prefix->len = text != NULL ? strtonum(text, 0, 32, &wrong) : 32;
	if (wrong != NULL)
		return FAULT(fault, -EINVAL, "route prefix length '%.64s' is %s: give 0 to 32",
			     text, wrong);
	if ((uint32_t)((uint64_t)ntohl(prefix->address.v4) << prefix->len) != 0)
		return FAULT(
			fault, -EINVAL,
			"route to %s/%u has bits set past its prefix: give the network's address",
			network, prefix->len);
	return 0;
}

/* "NET/LEN,via=IP", or as ip(8) has it, "NET/LEN via IP". */
static int
parse_route(const struct key *key, char *value, struct settings *settings, struct fault *fault)
{
	static const char separators[] = "[],= \t";
	struct route_entry entry = {0};
	char *rest, *words[4];

	for (size_t i = 0; i < RTE_DIM(words); i++)
		words[i] = strtok_r(i == 0 ? value : NULL, separators, &rest);
	if (words[0] == NULL || words[3] != NULL ||
	    (words[1] != NULL && (words[2] == NULL || strcasecmp(words[1], "via") != 0)))
		return FAULT(fault, -EINVAL, "route must be NET/LEN or NET/LEN,via=IP");
	if (read_network(words[0], &entry.to, fault) < 0 ||
	    (words[2] != NULL && read_host(key, words[2], &entry.via.v4, fault) < 0))
		return -EINVAL;
	entry.via.family = words[2] != NULL ? 4 : 0;

	int error = route_table_add(&settings->routes, &entry);

	if (error == -EEXIST)
		return FAULT(fault, -EINVAL, "route to %s/%u is given twice", words[0],
			     entry.to.len);
	return error < 0 ? FAULT(fault, -EINVAL, "there are over %d routes: join some", ROUTES_MAX)
			 : 0;
}

static int
parse_ip(const struct key *key, char *value, struct settings *settings, struct fault *fault)
{
	char *slash = strchr(value, '/');
	const char *wrong;

	if (slash == NULL)
		return FAULT(fault, -EINVAL,
			     "ip '%s' has no prefix length: write it as 10.0.0.1/24", value);
	*slash = '\0';
	settings->prefix_len = strtonum(slash + 1, 1, 32, &wrong);
	if (wrong != NULL)
		return FAULT(fault, -EINVAL, "ip prefix length '%s' is %s: give 1 to 32", slash + 1,
			     wrong);
	return parse_host(key, value, settings, fault);
}

static int
parse_name(const struct key *key, char *value, struct settings *settings, struct fault *fault)
{
	if (strlcpy(settings->name, value, sizeof(settings->name)) >= sizeof(settings->name) ||
	    !control_name_valid(value))
		return FAULT(fault, -EINVAL,
			     "%s '%s' is invalid: use up to %d letters, digits, '_', '-' and '.'",
			     key->name, value, CONTROL_NAME_MAX);
	return 0;
}

static int
parse_group(const struct key *key, char *value, struct settings *settings, struct fault *fault)
{
	if (strlcpy(settings->group, value, sizeof(settings->group)) >= sizeof(settings->group))
		return FAULT(fault, -EINVAL, "%s '%s' is too long", key->name, value);
	return 0;
}

static int
parse_device(const struct key *key __rte_unused, char *value, struct settings *settings,
	     struct fault *fault)
{
	return device_parse(&settings->device, value, fault);
}

static int
parse_offload(const struct key *key, char *value, struct settings *settings, struct fault *fault)
{
	static const char *const words[] = {
		[TCP_OFFLOAD_AUTO] = "auto", [TCP_OFFLOAD_ON] = "on", [TCP_OFFLOAD_OFF] = "off"};

	for (size_t i = 0; i < RTE_DIM(words); i++) {
		if (strcasecmp(value, words[i]) == 0) {
			settings->tcp_offload = i;
			return 0;
		}
	}
	return FAULT(fault, -EINVAL, "%s '%.64s' is invalid: give auto, on or off", key->name,
		     value);
}

/* clang-format off */
#define KEY(name, parse, min, max) {#name, parse, offsetof(struct settings, name), min, max, false}
/* clang-format on */

static const struct key keys[] = {
	{.name = "dev", .parse = parse_device},
	KEY(ip, parse_ip, 0, 0),
	KEY(name, parse_name, 0, 0),
	KEY(group, parse_group, 0, 0),
	KEY(gateway, parse_host, 0, 0),
	{.name = "route", .parse = parse_route, .repeats = true},
	KEY(peer, parse_host, 0, 0),
	KEY(mtu, parse_number, PORT_MTU_MIN, PORT_MTU_MAX),
	KEY(vlan, parse_number, 1, 4094),
	KEY(dscp, parse_dscp, 0, 63),
	KEY(engines, parse_number, 1, ENGINES_MAX),
	KEY(poll, parse_number, 0, 1),
	KEY(share, parse_number, 0, 1),
	KEY(user_memory, parse_number, 2, TABLE_MAX),
	KEY(user_endpoints, parse_number, 1, UINT16_MAX),
	KEY(pinned_memory, parse_number, 0, TABLE_MAX),
	KEY(peers, parse_number, 1, TABLE_MAX),
	KEY(active_peers, parse_number, 1, TABLE_MAX),
	KEY(tcp_connections, parse_number, 1, TABLE_MAX),
	KEY(tcp_active, parse_number, 1, TABLE_MAX),
	KEY(tcp_offload, parse_offload, 0, 0),
};

/* The length of the first pair, or -1 if a bracket is left open. */
static ssize_t
pair_length(const char *text)
{
	unsigned int depth = 0;
	ssize_t len;

	for (len = 0; text[len] != '\0' && (text[len] != ',' || depth > 0); len++) {
		if (text[len] == '[')
			depth++;
		else if (text[len] == ']' && depth > 0)
			depth--;
	}
	return depth == 0 ? len : -1;
}

static char *
trim(char *text)
{
	size_t len = strlen(text);

	while (len > 0 && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static int
parse_pair(struct settings *settings, char *pair, uint32_t *seen, struct fault *fault)
{
	char *value = pair;
	const char *name = trim(strsep(&value, "="));

	if (*name == '\0' && value == NULL)
		return 0;
	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		if (strcasecmp(name, keys[i].name) != 0)
			continue;
		if (value == NULL || *trim(value) == '\0')
			return FAULT(fault, -EINVAL, "%s needs a value", name);
		if ((*seen & (1u << i)) != 0 && !keys[i].repeats)
			return FAULT(fault, -EINVAL, "%s is given twice", name);
		*seen |= 1u << i;
		return keys[i].parse(&keys[i], trim(value), settings, fault);
	}
	return FAULT(fault, -EINVAL,
		     "unknown argument '%.64s': if it is the lower port's, write dev=[NAME,ARGS]",
		     name);
}

/* A /32 has no subnet, and reaches its routers directly all the same. */
static bool
can_be_router(const struct settings *settings, uint32_t ip)
{
	const struct ip_prefix subnet = {ip_address_v4(settings->ip), settings->prefix_len};
	const struct ip_address router = ip_address_v4(ip);
	const struct route_entry *entry = route_table_find(&settings->routes, &router);

	return ip != settings->ip && (subnet.len == 32 || ip_prefix_has(&subnet, &router) ||
				      (entry != NULL && entry->via.family == 0));
}

static int
check_routes(const struct settings *settings, struct fault *fault)
{
	char text[INET_ADDRSTRLEN];

	if (settings->gateway != 0 && !can_be_router(settings, settings->gateway))
		return FAULT(
			fault, -EINVAL,
			"gateway must be another host on the subnet of ip, unless that is a /32");
	for (uint32_t i = 0; i < settings->routes.count; i++) {
		const struct route_entry *entry = &settings->routes.entries[i];

		if (entry->to.len == 0 && settings->gateway != 0)
			return FAULT(fault, -EINVAL,
				     "gateway and route both give the default route: drop one");
		if (entry->via.family != 0 && !can_be_router(settings, entry->via.v4))
			return FAULT(fault, -EINVAL,
				     "route via %s: give another host on the subnet of ip, or on a "
				     "route that has no via",
				     inet_ntop(AF_INET, &entry->via.v4, text, sizeof(text)));
	}
	return 0;
}

static int
check_whole(const struct settings *settings, struct fault *fault)
{
	if (settings->device.text[0] == '\0')
		return FAULT(fault, -EINVAL,
			     "dev is missing: give a PCI address, an interface or memif:PATH");
	if (settings->ip == 0 && settings->share && settings->vlan != 0)
		return FAULT(
			fault, -EINVAL,
			"vlan needs ip: give that too, or give the kernel's VLAN interface as dev");
	if (settings->ip == 0 && settings->share)
		return 0;
	if (settings->ip == 0)
		return FAULT(fault, -EINVAL, "ip is missing: give one such as 10.0.0.1/24");

	uint32_t mask = htonl(UINT32_MAX << (32 - settings->prefix_len));
	uint32_t host = settings->ip & ~mask;

	if (settings->prefix_len < 31 && (host == 0 || host == ~mask))
		return FAULT(fault, -EINVAL,
			     "ip is its subnet's network or broadcast address: give a host's");

	const struct ip_address peer = ip_address_v4(settings->peer);

	if (settings->peer != 0 && settings->gateway == 0 &&
	    route_table_find(&settings->routes, &peer) == NULL &&
	    ((settings->peer ^ settings->ip) & mask) != 0)
		return FAULT(fault, -EINVAL, "peer is outside the subnet of ip: give a gateway");
	return check_routes(settings, fault);
}

/* rte_kvargs cannot do this: it splits at an '=' inside brackets. */
int
settings_parse(struct settings *settings, const char *devargs, struct fault *fault)
{
	uint32_t seen = 0;

	*settings = (struct settings){
		.name = "default",
		.dscp = DSCP_AF21,
		.engines = 1,
		.user_memory = 256 * 1024,
		.user_endpoints = 2048,
		.pinned_memory = 4096,
	};
	while (*devargs != '\0') {
		char pair[DEVICE_TEXT_MAX];
		ssize_t len = pair_length(devargs);

		if (len < 0)
			return FAULT(fault, -EINVAL, "'%.64s' has a '[' with no ']'", devargs);
		if ((size_t)len >= sizeof(pair))
			return FAULT(fault, -EINVAL, "'%.64s...' is too long", devargs);
		memcpy(pair, devargs, len);
		pair[len] = '\0';
		if (parse_pair(settings, pair, &seen, fault) < 0)
			return -EINVAL;
		devargs += len + (devargs[len] == ',');
	}
	return check_whole(settings, fault);
}

int
settings_append(char *devargs, size_t size, const char *key, const char *value, struct fault *fault)
{
	size_t used = strlen(devargs);

	if (pair_length(value) != (ssize_t)strlen(value))
		return FAULT(fault, -EINVAL, "%s '%.200s' has a comma outside [...] or an open '['",
			     key, value);
	if ((size_t)snprintf(devargs + used, size - used, "%s%s=%s", used > 0 ? "," : "", key,
			     value) >= size - used)
		return FAULT(fault, -EINVAL, "%s is too long", key);
	return 0;
}
