/* SPDX-License-Identifier: BSD-3-Clause */
#include "interface.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <bsd/string.h>
#include <linux/ethtool.h>
#include <linux/if_link.h>
#include <linux/sockios.h>

static bool
ask_ethtool(int fd, struct ifreq *request, void *command)
{
	request->ifr_data = command;
	return ioctl(fd, SIOCETHTOOL, request) == 0;
}

/* Sysfs shows the network namespace of whoever mounted it, which need not be ours. */
static bool
sysfs_shows_another(const char *name, const struct rte_ether_addr *mac)
{
	char path[PATH_MAX], text[RTE_ETHER_ADDR_FMT_SIZE];
	struct rte_ether_addr shown;

	snprintf(path, sizeof(path), "/sys/class/net/%s/address", name);

	FILE *file = fopen(path, "re");

	if (file == NULL)
		return false;

	bool another = fgets(text, sizeof(text), file) != NULL &&
		       rte_ether_unformat_addr(text, &shown) == 0 &&
		       !rte_is_same_ether_addr(&shown, mac);

	fclose(file);
	return another;
}

/* A stacked interface tells ethtool of no queues, yet its frames keep the NIC's queue numbers. */
static unsigned int
count_rx_queues(const char *name, const struct rte_ether_addr *mac)
{
	char path[PATH_MAX];
	unsigned int count = 0;

	do
		snprintf(path, sizeof(path), "/sys/class/net/%s/queues/rx-%u", name, ++count);
	while (access(path, F_OK) == 0);
	return count > 1 && sysfs_shows_another(name, mac) ? 1 : count;
}

/* A driver need answer none of these. */
static void
ask_driver(int fd, struct ifreq *request, struct interface *interface)
{
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
	struct ethtool_value link = {.cmd = ETHTOOL_GLINK}, flags = {.cmd = ETHTOOL_GFLAGS};

	if (!ask_ethtool(fd, request, &channels))
		channels.rx_count = count_rx_queues(request->ifr_name, &interface->mac);
	interface->rx_queues = RTE_MAX(channels.combined_count + channels.rx_count, 1u);
	interface->tx_queues = RTE_MAX(channels.combined_count + channels.tx_count, 1u);
	/* IFF_RUNNING follows the carrier by up to a second. */
	if (ask_ethtool(fd, request, &link))
		interface->carrier = link.data != 0;
	if (ask_ethtool(fd, request, &flags))
		interface->strips_tags = (flags.data & ETH_FLAG_RXVLAN) != 0;
}

unsigned int
interface_mtu(int fd, const char *name)
{
	struct ifreq request = {0};

	strlcpy(request.ifr_name, name, IFNAMSIZ);
	return ioctl(fd, SIOCGIFMTU, &request) == 0 ? request.ifr_mtu : 0;
}

int
interface_ask(int fd, const char *name, struct interface *interface, struct fault *fault)
{
	struct ifreq request = {0};

	*interface = (struct interface){0};
	if (strlcpy(request.ifr_name, name, IFNAMSIZ) >= IFNAMSIZ ||
	    ioctl(fd, SIOCGIFINDEX, &request) < 0)
		return FAULT(fault, -ENODEV,
			     "no such interface or port as '%s': `ip link` lists the interfaces",
			     name);
	interface->index = request.ifr_ifindex;
	interface->mtu = interface_mtu(fd, name);
	if (ioctl(fd, SIOCGIFFLAGS, &request) < 0 || !(request.ifr_flags & IFF_UP))
		return FAULT(fault, -ENETDOWN, "interface %s is down: run `ip link set %s up`",
			     name, name);
	interface->carrier = (request.ifr_flags & IFF_RUNNING) != 0;
	if (ioctl(fd, SIOCGIFHWADDR, &request) < 0 ||
	    (request.ifr_hwaddr.sa_family != ARPHRD_ETHER &&
	     request.ifr_hwaddr.sa_family != ARPHRD_LOOPBACK))
		return FAULT(fault, -EINVAL, "interface %s is not Ethernet: give one that is",
			     name);
	memcpy(&interface->mac, request.ifr_hwaddr.sa_data, sizeof(interface->mac));
	ask_driver(fd, &request, interface);
	return 0;
}

static bool
has_upper(const char *name, char use[INTERFACE_USE_MAX])
{
	char pattern[PATH_MAX];
	size_t len = snprintf(pattern, sizeof(pattern), "/sys/class/net/%s/upper_*", name);
	glob_t paths;

	if (strpbrk(name, "*?[") != NULL || glob(pattern, 0, NULL, &paths) != 0)
		return false;
	strlcpy(use, paths.gl_pathv[0] + len - 1, INTERFACE_USE_MAX);
	globfree(&paths);
	return true;
}

/* Every interface that is up has a link-local IPv6 address, used or not. */
static bool
describe_address(const struct sockaddr *address, char use[INTERFACE_USE_MAX])
{
	const struct sockaddr_in *four = (const void *)address;
	const struct sockaddr_in6 *six = (const void *)address;

	if (address->sa_family == AF_INET)
		return inet_ntop(AF_INET, &four->sin_addr, use, INTERFACE_USE_MAX) != NULL;
	return address->sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr) &&
	       inet_ntop(AF_INET6, &six->sin6_addr, use, INTERFACE_USE_MAX) != NULL;
}

bool
interface_in_use(const char *name, char use[INTERFACE_USE_MAX])
{
	struct ifaddrs *all;
	bool found = has_upper(name, use);

	if (getifaddrs(&all) < 0)
		return found;
	for (const struct ifaddrs *each = all; !found && each != NULL; each = each->ifa_next)
		found = each->ifa_addr != NULL && strcmp(each->ifa_name, name) == 0 &&
			describe_address(each->ifa_addr, use);
	freeifaddrs(all);
	return found;
}

int
interface_check_address(rte_be32_t ip, struct fault *fault)
{
	char text[INET_ADDRSTRLEN];
	struct ifaddrs *all;
	int error = 0;

	if (getifaddrs(&all) < 0)
		return FAULT(fault, -EIO, "cannot list the kernel's addresses: %m");
	for (const struct ifaddrs *each = all; each != NULL; each = each->ifa_next) {
		const struct sockaddr_in *address = (const void *)each->ifa_addr;

		if (address != NULL && address->sin_family == AF_INET &&
		    address->sin_addr.s_addr == ip)
			error = FAULT(fault, -EADDRINUSE,
				      "the kernel has %s on %s, and would lose its traffic: give "
				      "--share, or give the node an address of its own",
				      inet_ntop(AF_INET, &ip, text, sizeof(text)), each->ifa_name);
	}
	freeifaddrs(all);
	return error;
}

uint64_t
interface_tx_dropped(const char *name)
{
	struct ifaddrs *all;
	uint64_t dropped = 0;

	if (getifaddrs(&all) < 0)
		return 0;
	/* Only the entry for the link itself has data. */
	for (const struct ifaddrs *each = all; each != NULL; each = each->ifa_next) {
		if (each->ifa_data != NULL && strcmp(each->ifa_name, name) == 0)
			dropped = ((const struct rtnl_link_stats *)each->ifa_data)->tx_dropped;
	}
	freeifaddrs(all);
	return dropped;
}

int
interface_set_mtu(int fd, const char *name, unsigned int mtu)
{
	struct ifreq request = {.ifr_mtu = mtu};

	strlcpy(request.ifr_name, name, IFNAMSIZ);
	return interface_mtu(fd, name) != mtu && ioctl(fd, SIOCSIFMTU, &request) < 0 ? -errno : 0;
}

int
interface_set_mac(int fd, const char *name, const struct rte_ether_addr *mac)
{
	struct ifreq request = {0};

	strlcpy(request.ifr_name, name, IFNAMSIZ);
	if (ioctl(fd, SIOCGIFHWADDR, &request) < 0)
		return -errno;
	if (memcmp(request.ifr_hwaddr.sa_data, mac, sizeof(*mac)) == 0)
		return 0;
	memcpy(request.ifr_hwaddr.sa_data, mac, sizeof(*mac));
	return ioctl(fd, SIOCSIFHWADDR, &request) < 0 ? -errno : 0;
}

bool
interface_is_tap(int fd, const char *name)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
	struct ifreq request = {0};

	strlcpy(request.ifr_name, name, IFNAMSIZ);
	return ask_ethtool(fd, &request, &info) && strcmp(info.bus_info, "tap") == 0;
}

/* The kernel looks at the privilege before the name, and no interface has an empty one. */
bool
interface_may_change(int fd)
{
	return interface_set_mtu(fd, "", RTE_ETHER_MTU) != -EPERM;
}

int
interface_set_up(int fd, const char *name)
{
	struct ifreq request = {0};

	strlcpy(request.ifr_name, name, IFNAMSIZ);
	if (ioctl(fd, SIOCGIFFLAGS, &request) < 0)
		return -errno;
	if ((request.ifr_flags & IFF_UP) != 0)
		return 0;
	request.ifr_flags |= IFF_UP;
	return ioctl(fd, SIOCSIFFLAGS, &request) < 0 ? -errno : 0;
}

bool
interface_routes_by_default(const char *interface)
{
	FILE *routes = fopen("/proc/thread-self/net/route", "re");
	char line[256], name[IF_NAMESIZE + 1], mask[9];
	bool routes_all = false;

	while (routes != NULL && !routes_all && fgets(line, sizeof(line), routes) != NULL)
		routes_all = sscanf(line, "%16s %*s %*s %*s %*s %*s %*s %8s", name, mask) == 2 &&
			     strcmp(name, interface) == 0 && strcmp(mask, "00000000") == 0;
	if (routes != NULL)
		fclose(routes);
	return routes_all;
}
