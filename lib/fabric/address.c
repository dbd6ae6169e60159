/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/address.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "fabric/compat.h"

#define PREFIX_IPV4 "fi_sockaddr_in://"
#define PREFIX_IPV6 "fi_sockaddr_in6://"

size_t
name_size(uint8_t family)
{
	return family == 6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
}

bool
address_import(const void *bytes, size_t size, struct rte_umsg_addr *addr)
{
	union name name;

	if (bytes == NULL || size < sizeof(name.in))
		return false;
	memcpy(&name, bytes, sizeof(name.in));
	*addr = (struct rte_umsg_addr){.port = ntohs(name.in.sin_port), .family = 4};
	if (name.any.sa_family == AF_INET) {
		memcpy(addr->ip, &name.in.sin_addr, sizeof(name.in.sin_addr));
		return true;
	}
	if (name.any.sa_family != AF_INET6 || size < sizeof(name.in6))
		return false;
	memcpy(&name, bytes, sizeof(name.in6));
	memcpy(addr->ip, &name.in6.sin6_addr, sizeof(addr->ip));
	addr->family = 6;
	return !IN6_IS_ADDR_V4MAPPED(&name.in6.sin6_addr);
}

int
address_export(const struct rte_umsg_addr *addr, void *bytes, size_t *size)
{
	union name name = {.in6 = {.sin6_family = AF_INET6, .sin6_port = htons(addr->port)}};
	size_t room = *size;

	if (addr->family == 6) {
		memcpy(&name.in6.sin6_addr, addr->ip, sizeof(addr->ip));
	} else {
		name.in.sin_family = AF_INET;
		memcpy(&name.in.sin_addr, addr->ip, sizeof(name.in.sin_addr));
	}
	*size = name_size(addr->family);
	if (room > 0)
		memcpy(bytes, &name, room < *size ? room : *size);
	return room < *size ? -FI_ETOOSMALL : 0;
}

static bool
look_up(const char *node, const char *service, uint64_t flags, int family,
	struct rte_umsg_addr *addr)
{
	int numeric = flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0;
	struct addrinfo wanted = {.ai_family = family, .ai_flags = AI_PASSIVE | numeric};
	struct addrinfo *found;
	bool good;

	if (getaddrinfo(node, service, &wanted, &found) != 0)
		return false;
	good = address_import(found->ai_addr, found->ai_addrlen, addr);
	freeaddrinfo(found);
	return good;
}

/* The family of a text from address_text(), or 0. */
static uint8_t
family_of_text(const char *text)
{
	if (strncmp(text, PREFIX_IPV4, strlen(PREFIX_IPV4)) == 0)
		return 4;
	return strncmp(text, PREFIX_IPV6, strlen(PREFIX_IPV6)) == 0 ? 6 : 0;
}

int
address_resolve(const char *node, const char *service, uint64_t flags, uint8_t family,
		struct rte_umsg_addr *addr)
{
	uint8_t written = node != NULL ? family_of_text(node) : 0;
	bool found;

	if (written != 0)
		found = service == NULL && (family == 0 || family == written) &&
			rte_umsg_addr_parse(strstr(node, "//") + 2, addr) == 0 &&
			addr->family == written && addr->transport == RTE_UMSG_NATIVE;
	else
		found = (family != 6 && look_up(node, service, flags, AF_INET, addr)) ||
			(family != 4 && look_up(node, service, flags, AF_INET6, addr));
	return found ? 0 : -FI_EINVAL;
}

const char *
address_text(const void *name, char *text, size_t *size)
{
	char plain[RTE_UMSG_ADDR_STRLEN] = "";
	struct rte_umsg_addr addr = {0};

	if (address_import(name, sizeof(union name), &addr))
		rte_umsg_addr_format(&addr, plain, sizeof(plain));
	*size = snprintf(text, *size, "%s%s", addr.family == 6 ? PREFIX_IPV6 : PREFIX_IPV4, plain) +
		1;
	return text;
}

bool
address_has_host(const struct rte_umsg_addr *addr)
{
	return memcmp(addr->ip, &in6addr_any, sizeof(addr->ip)) != 0;
}

bool
address_is_loopback(const struct rte_umsg_addr *addr)
{
	return addr->family == 6 ? memcmp(addr->ip, &in6addr_loopback, sizeof(addr->ip)) == 0
				 : addr->ip[0] == IN_LOOPBACKNET;
}

struct rte_umsg_addr
address_as_sender(const struct rte_umsg_addr *local, const struct rte_umsg_addr *addr)
{
	struct rte_umsg_addr sender = address_is_loopback(addr) ? *local : *addr;

	sender.port = addr->port;
	return sender;
}
