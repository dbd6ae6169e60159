/* SPDX-License-Identifier: BSD-3-Clause */
#include "rtnl.h"

#include <stdalign.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/rtnetlink.h>

/* The kernel puts no more than this into one part of a dump. */
#define REPLY_MAX 32768
#define CHANGES_BURST 256

struct reader {
	void (*read)(const struct reader *reader, const struct nlmsghdr *message);
	void (*address)(void *arg, const struct rtnl_address *address);
	void (*route)(void *arg, const struct route_entry *route);
	void *arg;
	int family;
	int interface;
};

int
rtnl_open(struct rtnl *rtnl)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE |
			     RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE,
	};

	rtnl->questions = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	rtnl->changes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
	if (rtnl->questions < 0 || rtnl->changes < 0)
		return -errno;
	/* The kernel then leaves other interfaces' routes out of a dump. */
	setsockopt(rtnl->questions, SOL_NETLINK, NETLINK_GET_STRICT_CHK, &(int){1}, sizeof(int));
	return bind(rtnl->changes, (const struct sockaddr *)&groups, sizeof(groups)) < 0 ? -errno
											 : 0;
}

void
rtnl_close(struct rtnl *rtnl)
{
	if (rtnl->questions >= 0)
		close(rtnl->questions);
	if (rtnl->changes >= 0)
		close(rtnl->changes);
}

/* What changed is not read: the kernel drops routes with their link, and says nothing of them. */
bool
rtnl_changed(const struct rtnl *rtnl)
{
	unsigned int count = 0;

	while (count < CHANGES_BURST && (recv(rtnl->changes, NULL, 0, 0) >= 0 || errno == ENOBUFS))
		count++;
	return count > 0;
}

static int
dump(struct rtnl *rtnl, struct nlmsghdr *request, const struct reader *reader)
{
	alignas(struct nlmsghdr) char reply[REPLY_MAX];
	int error = 0;

	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	request->nlmsg_seq = ++rtnl->sequence;
	if (send(rtnl->questions, request, request->nlmsg_len, 0) < 0)
		return -errno;
	for (;;) {
		ssize_t len = recv(rtnl->questions, reply, sizeof(reply), 0);

		if (len < 0 && errno != EINTR)
			return -errno;
		for (const struct nlmsghdr *each = (void *)reply; NLMSG_OK(each, len);
		     each = NLMSG_NEXT(each, len)) {
			if (each->nlmsg_seq != rtnl->sequence)
				continue;
			if ((each->nlmsg_flags & NLM_F_DUMP_INTR) != 0)
				error = -EAGAIN;
			if (each->nlmsg_type == NLMSG_DONE || each->nlmsg_type == NLMSG_ERROR)
				return error != 0 ? error : *(const int *)NLMSG_DATA(each);
			reader->read(reader, each);
		}
	}
}

static const struct rtattr *
find(const struct rtattr *first, int len, unsigned short type)
{
	for (const struct rtattr *each = first; RTA_OK(each, len); each = RTA_NEXT(each, len)) {
		if (each->rta_type == type)
			return each;
	}
	return NULL;
}

/* With no attribute, it is the family's address of zeros. */
static struct ip_address
address_in(const struct rtattr *attribute, int family)
{
	struct ip_address address = {.family = family == AF_INET ? 4 : 6};

	if (attribute != NULL && RTA_PAYLOAD(attribute) <= sizeof(address.bytes))
		memcpy(address.bytes, RTA_DATA(attribute), RTA_PAYLOAD(attribute));
	return address;
}

static void
read_address(const struct reader *reader, const struct nlmsghdr *message)
{
	const struct ifaddrmsg *header = NLMSG_DATA(message);
	/* On a point-to-point link, IFA_ADDRESS is the other end's. */
	const struct rtattr *local = find(IFA_RTA(header), IFA_PAYLOAD(message), IFA_LOCAL);

	if (local == NULL)
		local = find(IFA_RTA(header), IFA_PAYLOAD(message), IFA_ADDRESS);

	const struct rtnl_address address = {
		.prefix = {address_in(local, header->ifa_family), header->ifa_prefixlen},
		.interface = header->ifa_index,
		.global = header->ifa_scope < RT_SCOPE_LINK,
		/* For IPv4, the same bit as the first says that it is a secondary one. */
		.lasting = (header->ifa_flags & (IFA_F_TEMPORARY | IFA_F_DEPRECATED)) == 0,
		.usable = (header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED)) == 0,
	};

	/* A kernel that lacks the family answers with all the others. */
	if (header->ifa_family == reader->family)
		reader->address(reader->arg, &address);
}

int
rtnl_addresses(struct rtnl *rtnl, int family,
	       void (*each)(void *arg, const struct rtnl_address *address), void *arg)
{
	struct {
		struct nlmsghdr message;
		struct ifaddrmsg header;
	} request = {{.nlmsg_len = sizeof(request), .nlmsg_type = RTM_GETADDR},
		     {.ifa_family = family}};

	return dump(rtnl, &request.message,
		    &(struct reader){
			    .read = read_address, .family = family, .address = each, .arg = arg});
}

static const struct rtnexthop *
hop_through(const struct rtattr *multipath, int interface)
{
	int len = RTA_PAYLOAD(multipath);

	for (const struct rtnexthop *hop = RTA_DATA(multipath);
	     len >= (int)sizeof(*hop) && RTNH_OK(hop, len);
	     len -= RTNH_ALIGN(hop->rtnh_len), hop = RTNH_NEXT(hop)) {
		if (hop->rtnh_ifindex == interface && (hop->rtnh_flags & RTNH_F_DEAD) == 0)
			return hop;
	}
	return NULL;
}

static void
read_route(const struct reader *reader, const struct nlmsghdr *message)
{
	const struct rtmsg *header = NLMSG_DATA(message);
	const struct rtattr *first = RTM_RTA(header);
	int len = RTM_PAYLOAD(message);
	const struct rtattr *multipath = find(first, len, RTA_MULTIPATH);
	struct route_entry route = {
		.to = {address_in(find(first, len, RTA_DST), header->rtm_family),
		       header->rtm_dst_len}};

	if (multipath != NULL) {
		const struct rtnexthop *hop = hop_through(multipath, reader->interface);

		if (hop == NULL)
			return;
		first = RTNH_DATA(hop);
		len = hop->rtnh_len - sizeof(*hop);
	}

	const struct rtattr *gateway = find(first, len, RTA_GATEWAY);

	if (gateway != NULL)
		route.via = address_in(gateway, header->rtm_family);
	/* RTA_VIA is a router of the other family. */
	if (header->rtm_family == reader->family && header->rtm_tos == 0 &&
	    find(first, len, RTA_VIA) == NULL && (header->rtm_flags & RTM_F_CLONED) == 0)
		reader->route(reader->arg, &route);
}

int
rtnl_routes(struct rtnl *rtnl, int family, int interface,
	    void (*each)(void *arg, const struct route_entry *route), void *arg)
{
	struct {
		struct nlmsghdr message;
		struct rtmsg header;
		struct rtattr attribute;
		int interface;
	} request = {
		{.nlmsg_len = sizeof(request), .nlmsg_type = RTM_GETROUTE},
		{.rtm_family = family, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST},
		{RTA_LENGTH(sizeof(interface)), RTA_OIF},
		interface,
	};
	const struct reader reader = {.read = read_route,
				      .family = family,
				      .route = each,
				      .arg = arg,
				      .interface = interface};
	int error = dump(rtnl, &request.message, &reader);

	/* The table has never had a route, or the interface has gone. */
	return error == -ENOENT || error == -ENODEV ? 0 : error;
}
