/* SPDX-License-Identifier: BSD-3-Clause */
#include "settings.h"

#include <ctype.h>
#include <errno.h>

#include <bsd/stdlib.h>
#include <bsd/string.h>

#define TABLE_MAX (1u << 24)
#define DSCP_AF21 18 /* low-latency data: RFC 4594, 4.7 */

const char *const tcp_offload_words[] = {
	[TCP_OFFLOAD_AUTO] = "auto", [TCP_OFFLOAD_ON] = "on", [TCP_OFFLOAD_OFF] = "off"};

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
parse_ip(const struct key *key __rte_unused, char *value, struct settings *settings,
	 struct fault *fault)
{
	return addresses_add_ip(settings, value, fault);
}

static int
parse_gateway(const struct key *key __rte_unused, char *value, struct settings *settings,
	      struct fault *fault)
{
	return addresses_add_gateway(settings, value, fault);
}

static int
parse_route(const struct key *key __rte_unused, char *value, struct settings *settings,
	    struct fault *fault)
{
	return addresses_add_route(settings, value, fault);
}

static int
parse_peer(const struct key *key __rte_unused, char *value, struct settings *settings,
	   struct fault *fault)
{
	return addresses_add_peer(settings, value, fault);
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

/* Each has room for the longest pair. */
static int
parse_path(const struct key *key, char *value, struct settings *settings,
	   struct fault *fault __rte_unused)
{
	strlcpy((char *)settings + key->offset, value, DEVICE_TEXT_MAX);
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
	for (size_t i = 0; i < RTE_DIM(tcp_offload_words); i++) {
		if (strcasecmp(value, tcp_offload_words[i]) == 0) {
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
	{.name = "ip", .parse = parse_ip, .repeats = true},
	KEY(name, parse_name, 0, 0),
	KEY(group, parse_group, 0, 0),
	{.name = "gateway", .parse = parse_gateway, .repeats = true},
	{.name = "route", .parse = parse_route, .repeats = true},
	{.name = "peer", .parse = parse_peer},
	KEY(mtu, parse_number, PORT_MTU_MIN, PORT_MTU_MAX),
	KEY(vlan, parse_number, 1, 4094),
	KEY(dscp, parse_dscp, 0, 63),
	KEY(engines, parse_number, 1, ENGINES_MAX),
	KEY(poll, parse_number, 0, 1),
	KEY(share, parse_number, 0, 1),
	KEY(user_memory, parse_number, 2, TABLE_MAX),
	KEY(user_endpoints, parse_number, 1, UINT16_MAX),
	KEY(pinned_memory, parse_number, 0, TABLE_MAX),
	KEY(socket_buffer, parse_number, 64, 1u << 19),
	KEY(peers, parse_number, 1, TABLE_MAX),
	KEY(active_peers, parse_number, 1, TABLE_MAX),
	KEY(tcp_connections, parse_number, 1, TABLE_MAX),
	KEY(tcp_active, parse_number, 1, TABLE_MAX),
	KEY(tcp_offload, parse_offload, 0, 0),
	KEY(key_file, parse_path, 0, 0),
	KEY(key_log, parse_path, 0, 0),
	KEY(allow_plain, parse_number, 0, 1),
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

static int
check_socket(const struct settings *settings, struct fault *fault)
{
	const char *extra = settings->gateway != 0 || settings->gateway6.family != 0 ? "gateway"
			    : settings->routes.count != 0                            ? "route"
			    : settings->vlan != 0                                    ? "vlan"
			    : settings->share                                        ? "share"
										     : NULL;

	if (extra == NULL)
		return 0;
	return FAULT(fault, -EINVAL,
		     "dev kernel uses the host's own interfaces and routes: leave %s out", extra);
}

static int
check_whole(const struct settings *settings, struct fault *fault)
{
	if (settings->device.text[0] == '\0')
		return FAULT(
			fault, -EINVAL,
			"dev is missing: give a PCI address, an interface, memif:PATH or kernel");
	if (settings->key_file[0] == '\0' &&
	    (settings->allow_plain || settings->key_log[0] != '\0'))
		return FAULT(fault, -EINVAL, "%s is for a node with a key: give key_file too",
			     settings->allow_plain ? "allow_plain" : "key_log");
	if (settings->device.is_socket)
		return check_socket(settings, fault);
	if (settings->socket_buffer != 0)
		return FAULT(fault, -EINVAL, "socket_buffer is for dev kernel: leave it out");
	if (settings->ip != 0 && settings->prefix_len == 0)
		return FAULT(fault, -EINVAL,
			     "ip '%s' has no prefix length: write it as 10.0.0.1/24",
			     inet_ntoa((struct in_addr){settings->ip}));
	if (settings->ip6.address.family != 0 && settings->ip6.len == 0)
		return FAULT(fault, -EINVAL, "ip '%s' has no prefix length: write it as fd00::1/64",
			     ip_text(&settings->ip6.address).text);

	bool has_ip = settings->ip != 0 || settings->ip6.address.family != 0;

	if (!has_ip && settings->share && settings->vlan != 0)
		return FAULT(
			fault, -EINVAL,
			"vlan needs ip: give that too, or give the kernel's VLAN interface as dev");
	if (!has_ip && settings->share)
		return 0;
	if (!has_ip)
		return FAULT(fault, -EINVAL, "ip is missing: give one such as 10.0.0.1/24");
	return addresses_check(settings, fault);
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
