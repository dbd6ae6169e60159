/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses as text. */
#include <arpa/inet.h>
#include <bsd/stdlib.h>
#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "rte_umsg.h"

#define HOST_NAME_LEN 255 /* RFC 1035, 2.3.4 */

static const char *const schemes[] = {
	[RTE_UMSG_NATIVE] = "umsg://",
	[RTE_UMSG_TCP] = "tcp://",
	[RTE_UMSG_STREAM] = "stream://",
	[RTE_UMSG_UDP] = "udp://",
};

static int
copy_trimmed(const char *text, char *copy, size_t size)
{
	while (isspace((unsigned char)*text))
		text++;

	size_t len = strlen(text);

	while (len > 0 && isspace((unsigned char)text[len - 1]))
		len--;
	if (len >= size)
		return -EINVAL;
	memcpy(copy, text, len);
	copy[len] = '\0';
	return 0;
}

/* Returns what follows the scheme, or NULL if it is unknown. */
static char *
parse_scheme(char *text, uint8_t *transport)
{
	for (size_t i = 0; i < sizeof(schemes) / sizeof(schemes[0]); i++) {
		if (strncasecmp(text, schemes[i], strlen(schemes[i])) == 0) {
			*transport = i;
			return text + strlen(schemes[i]);
		}
	}
	return strstr(text, "://") == NULL ? text : NULL;
}

/* An IPv4 address in IPv6's form, as dual-stack sockets give it, is an IPv4 address. */
static void
set_ipv6(struct rte_umsg_addr *addr, const struct in6_addr *ip)
{
	const size_t len = IN6_IS_ADDR_V4MAPPED(ip) ? sizeof(struct in_addr) : sizeof(*ip);

	memset(addr->ip, 0, sizeof(addr->ip));
	memcpy(addr->ip, ip->s6_addr + sizeof(*ip) - len, len);
	addr->family = len == sizeof(*ip) ? 6 : 4;
}

/* The family is 6 if the host stood in brackets, here and in look_up(). */
static int
read_number(char *host, struct rte_umsg_addr *addr)
{
	struct in6_addr ip;

	if (addr->family == 4)
		return inet_pton(AF_INET, host, addr->ip) == 1 ? 0 : -EINVAL;
	/* A node has one link, so the zone that may follow a link-local address says nothing. */
	if (inet_pton(AF_INET6, strsep(&host, "%"), &ip) != 1 ||
	    (host != NULL && (host[0] == '\0' || !IN6_IS_ADDR_LINKLOCAL(&ip))))
		return -EINVAL;
	set_ipv6(addr, &ip);
	return 0;
}

/* A mistyped number is no name, though the resolver would read "10.0.2" as 10.0.0.2. */
static bool
is_name(const char *host)
{
	struct in_addr number;

	for (const char *at = host; *at != '\0'; at++) {
		if (!isalnum((unsigned char)*at) && strchr("-._", *at) == NULL)
			return false;
	}
	return host[strspn(host, "0123456789.")] != '\0' && inet_aton(host, &number) == 0;
}

static int
resolver_error(int error)
{
	switch (error) {
	case EAI_NONAME:
		return -ENXIO;
	case EAI_NODATA:
	case EAI_ADDRFAMILY:
		return -ENODATA;
	case EAI_MEMORY:
		return -ENOMEM;
	default:
		return -EREMOTEIO;
	}
}

/* More nodes have IPv4. Debian lists a machine's own name under a loopback address too. */
static int
merit(const struct addrinfo *answer, bool ipv6_only)
{
	const struct sockaddr_in *ipv4 = (const void *)answer->ai_addr;
	const struct sockaddr_in6 *ipv6 = (const void *)answer->ai_addr;

	if (answer->ai_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&ipv6->sin6_addr) ? 1 : 2;
	if (answer->ai_family != AF_INET || ipv6_only)
		return 0;
	return ntohl(ipv4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ? 3 : 4;
}

static int
look_up(char *host, struct rte_umsg_addr *addr)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM}, *best = NULL;
	const bool ipv6_only = addr->family == 6;
	struct addrinfo *answers;

	if (!is_name(host))
		return read_number(host, addr);

	int error = getaddrinfo(host, NULL, &hints, &answers);

	if (error != 0)
		return resolver_error(error);
	for (const struct addrinfo *each = answers; each != NULL; each = each->ai_next) {
		if (merit(each, ipv6_only) > (best != NULL ? merit(best, ipv6_only) : 0))
			best = each;
	}
	if (best == NULL)
		error = -ENODATA;
	else if (best->ai_family == AF_INET6)
		set_ipv6(addr,
			 &((const struct sockaddr_in6 *)(const void *)best->ai_addr)->sin6_addr);
	else
		memcpy(addr->ip,
		       &((const struct sockaddr_in *)(const void *)best->ai_addr)->sin_addr,
		       sizeof(struct in_addr));
	freeaddrinfo(answers);
	return error;
}

/* Cuts `text` up. The host is read last, so that the resolver is never asked in vain. */
static int
parse(char *text, int (*read_host)(char *host, struct rte_umsg_addr *addr),
      struct rte_umsg_addr *addr)
{
	struct rte_umsg_addr parsed = {.family = 4, .transport = RTE_UMSG_NATIVE};
	char *host = parse_scheme(text, &parsed.transport);
	const char *problem;

	if (host == NULL)
		return -EPROTONOSUPPORT;
	if (host[0] == '[')
		parsed.family = 6;

	char *colon = parsed.family == 6 ? strstr(++host, "]:") : strchr(host, ':');

	if (parsed.family == 6) {
		if (colon == NULL)
			return -EINVAL;
		*colon++ = '\0';
	}

	const char *port = colon != NULL ? colon + 1 : host;

	parsed.port = strtonum(port, 0, UINT16_MAX, &problem);
	if (problem != NULL || !isdigit((unsigned char)port[0]))
		return -EINVAL;
	if (colon != NULL && colon != host) {
		*colon = '\0';

		int error = read_host(host, &parsed);

		if (error != 0)
			return error;
	}
	*addr = parsed;
	return 0;
}

int
rte_umsg_addr_parse(const char *text, struct rte_umsg_addr *addr)
{
	char copy[RTE_UMSG_ADDR_STRLEN] = "";

	if (text == NULL || addr == NULL || copy_trimmed(text, copy, sizeof(copy)) < 0)
		return -EINVAL;
	return parse(copy, read_number, addr);
}

int
rte_umsg_addr_resolve(const char *text, struct rte_umsg_addr *addr)
{
	char copy[RTE_UMSG_ADDR_STRLEN + HOST_NAME_LEN] = "";

	if (text == NULL || addr == NULL || copy_trimmed(text, copy, sizeof(copy)) < 0)
		return -EINVAL;
	return parse(copy, look_up, addr);
}

int
rte_umsg_addr_format(const struct rte_umsg_addr *addr, char *text, size_t size)
{
	char host[INET6_ADDRSTRLEN];

	if (addr == NULL || (addr->family != 4 && addr->family != 6) ||
	    addr->transport > RTE_UMSG_UDP)
		return -EINVAL;
	inet_ntop(addr->family == 6 ? AF_INET6 : AF_INET, addr->ip, host, sizeof(host));

	const char *scheme = addr->transport == RTE_UMSG_NATIVE ? "" : schemes[addr->transport];
	int len = snprintf(text, size, addr->family == 6 ? "%s[%s]:%u" : "%s%s:%u", scheme, host,
			   addr->port);

	return (size_t)len < size ? 0 : -ENOSPC;
}
