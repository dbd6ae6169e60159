/* SPDX-License-Identifier: BSD-3-Clause */
/* The options of cvm_join(), and the reasons for refusing a call. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "group.h"

#define NAME_MAX_LEN 300 /* a host's name and a port */

static _Thread_local char reason[REASON_MAX];

int
refuse(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	return error;
}

const char *
cvm_error(void)
{
	return reason;
}

static int
add_member(struct group *group, const char *text, size_t len)
{
	struct rte_umsg_addr *address = &group->servers[group->count];
	char name[NAME_MAX_LEN];
	int status;

	if (group->count == CVM_MEMBERS_MAX)
		return refuse(-EINVAL, "members has over %d addresses", CVM_MEMBERS_MAX);
	snprintf(name, sizeof(name), "%.*s", (int)len, text);
	status = len < sizeof(name) ? rte_umsg_addr_resolve(name, address) : -EINVAL;
	if (status == -EINVAL ||
	    (status == 0 && (address->transport != RTE_UMSG_NATIVE || address->port == 0)))
		return refuse(-EINVAL, "members: \"%.80s\" is not an address such as 10.0.0.1:7000",
			      name);
	if (status < 0)
		return refuse(status, "members: \"%.80s\": %s", name, rte_umsg_strerror(status));
	group->count++;
	return 0;
}

int
group_read(struct group *group, const struct cvm_conf *conf)
{
	const char *text = conf->members;

	if (CVM_PAGE % getpagesize() != 0)
		return refuse(-EOPNOTSUPP, "this machine's pages are over %d bytes", CVM_PAGE);
	if (text == NULL)
		return refuse(-EINVAL, "members is NULL");
	if (conf->size == 0 || conf->size > CVM_SIZE_MAX)
		return refuse(-EINVAL, "size is %zu: give 1 B to %zu MiB", conf->size,
			      CVM_SIZE_MAX >> 20);
	do {
		size_t len = strcspn(text, ",");
		int status = add_member(group, text, len);

		if (status < 0)
			return status;
		text += len;
	} while (*text++ == ',');
	if (conf->rank >= group->count)
		return refuse(-EINVAL, "rank is %u: give 0 to %u", conf->rank, group->count - 1);
	group->rank = conf->rank;
	group->pages = (conf->size + CVM_PAGE - 1) / CVM_PAGE;
	group->timeout_ms = conf->timeout_ms;
	group->fingerprint = conf->size;
	return 0;
}

static bool
means_this_node(const struct rte_umsg_addr *address)
{
	static const uint8_t zeros[sizeof(address->ip)];

	return (address->family == 4 && address->ip[0] == 127) ||
	       (memcmp(address->ip, zeros, 15) == 0 && address->ip[15] <= 1);
}

int
group_settle(struct group *group, const struct rte_umsg_addr *node)
{
	for (unsigned int member = 0; member < group->count; member++) {
		struct rte_umsg_addr *address = &group->servers[member];
		int first;

		if (means_this_node(address)) {
			memcpy(address->ip, node->ip, sizeof(address->ip));
			address->family = node->family;
		}
		first = group_find(group, address);
		if (first != (int)member)
			return refuse(-EINVAL, "members: %d and %u have one address", first,
				      member);
		for (size_t i = 0; i < sizeof(*address); i++) /* FNV's multiplier */
			group->fingerprint =
				group->fingerprint * 0x100000001b3 ^ ((uint8_t *)address)[i];
	}
	return 0;
}

int
group_find(const struct group *group, const struct rte_umsg_addr *address)
{
	for (unsigned int member = 0; member < group->count; member++) {
		if (same_address(address, &group->servers[member]))
			return member;
	}
	return -1;
}
