/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses as text. */
#include <arpa/inet.h>
#include <bsd/stdlib.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "rte_umsg.h"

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

int
rte_umsg_addr_parse(const char *text, struct rte_umsg_addr *addr)
{
	struct rte_umsg_addr parsed = {.family = 4, .transport = RTE_UMSG_NATIVE};
	char copy[RTE_UMSG_ADDR_STRLEN] = "";
	const char *problem;

	if (text == NULL || addr == NULL || copy_trimmed(text, copy, sizeof(copy)) < 0)
		return -EINVAL;

	char *host = parse_scheme(copy, &parsed.transport);

	if (host == NULL)
		return -EPROTONOSUPPORT;
	if (host[0] == '[')
		return -EAFNOSUPPORT;

	char *colon = strchr(host, ':');
	const char *port = colon != NULL ? colon + 1 : host;

	if (colon != NULL) {
		*colon = '\0';
		if (host[0] != '\0' && inet_pton(AF_INET, host, parsed.ip) != 1)
			return -EINVAL;
	}
	parsed.port = strtonum(port, 0, UINT16_MAX, &problem);
	if (problem != NULL || !isdigit((unsigned char)port[0]))
		return -EINVAL;
	*addr = parsed;
	return 0;
}

int
rte_umsg_addr_format(const struct rte_umsg_addr *addr, char *text, size_t size)
{
	char host[INET_ADDRSTRLEN];

	if (addr == NULL || addr->family != 4 || addr->transport > RTE_UMSG_UDP)
		return -EINVAL;
	inet_ntop(AF_INET, addr->ip, host, sizeof(host));

	const char *scheme = addr->transport == RTE_UMSG_NATIVE ? "" : schemes[addr->transport];
	int len = snprintf(text, size, "%s%s:%u", scheme, host, addr->port);

	return (size_t)len < size ? 0 : -ENOSPC;
}
