/* SPDX-License-Identifier: BSD-3-Clause */
#include "af_xdp.h"

#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <bsd/string.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>

#include "eth.h"

#define DRIVER "net_af_xdp"
/* What fits in a page beside the mbuf and XDP's headroom, and what veth allows under XDP. */
#define XDP_MTU_MAX 3498

static int
ask_interface(int fd, const char *name, struct interface *interface, struct fault *fault)
{
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
	struct ifreq request = {0};

	if (strlcpy(request.ifr_name, name, IFNAMSIZ) >= IFNAMSIZ ||
	    ioctl(fd, SIOCGIFMTU, &request) < 0)
		return FAULT(fault, -ENODEV,
			     "no such interface or port as '%s': `ip link` lists the interfaces",
			     name);
	interface->mtu = request.ifr_mtu;
	if (ioctl(fd, SIOCGIFFLAGS, &request) < 0 || !(request.ifr_flags & IFF_UP))
		return FAULT(fault, -ENETDOWN, "interface %s is down: run `ip link set %s up`",
			     name, name);
	request.ifr_data = (void *)&channels;
	interface->queues = 1;
	if (ioctl(fd, SIOCETHTOOL, &request) == 0 && channels.combined_count > 0)
		interface->queues = channels.combined_count;
	return 0;
}

int
af_xdp_check(const char *name, unsigned int engines, struct interface *interface,
	     struct fault *fault)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return FAULT(fault, -EIO, "cannot ask about interface %s: %m", name);

	int error = ask_interface(fd, name, interface, fault);

	close(fd);
	if (error == 0 && interface->queues > engines)
		return FAULT(fault, -EINVAL,
			     "interface %s has %u queues, and frames on those with no engine would "
			     "be lost: run `ethtool -L %s combined %u`",
			     name, interface->queues, name, engines);
	return error;
}

static bool
names_driver(const char *name)
{
	return strncmp(name, DRIVER, strlen(DRIVER)) == 0;
}

static int
af_xdp_parse(struct device *device, struct fault *fault)
{
	if (eth_parse(device, fault) < 0)
		return -EINVAL;
	device->needs_interface = device->text[0] != '[';
	if (device->needs_interface)
		return strchr(device->name, ':') == NULL ? 0 : NOT_THIS_KIND;
	return names_driver(device->name) ? 0 : NOT_THIS_KIND;
}

static int
explain(const struct device *device, int error, struct fault *fault)
{
	if (geteuid() != 0)
		return FAULT(fault, -EPERM, "cannot open AF_XDP on %.200s: run as root, or with %s",
			     device->text, AF_XDP_CAPABILITIES);
	return FAULT(fault, error,
		     "cannot open AF_XDP on %.200s: stop any node or XDP program that has it, and "
		     "keep its MTU, and a veth peer's, to %d",
		     device->text, XDP_MTU_MAX);
}

static int
af_xdp_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	static const struct eth_traits traits = {.descriptors = 2048, .explain = explain}, plain;
	const char *name = conf->device->name;
	struct interface interface;
	char args[DEVICE_TEXT_MAX];

	/* A port that is already probed, whatever its driver, hides an interface of its name. */
	if (!conf->device->needs_interface || eth_find(port))
		return eth_open(port, conf, conf->device->args,
				names_driver(name) ? &traits : &plain, fault);

	int error = af_xdp_check(name, conf->engines, &interface, fault);

	if (error < 0)
		return error;
	if (conf->mtu > XDP_MTU_MAX)
		return FAULT(fault, -EINVAL, "mtu %u is more than AF_XDP carries: give %d or less",
			     conf->mtu, XDP_MTU_MAX);
	if (conf->mtu > interface.mtu)
		return FAULT(fault, -EINVAL,
			     "mtu %u is more than %s has: run `ip link set %s mtu %u`", conf->mtu,
			     name, name, conf->mtu);
	if (conf->mtu == 0)
		port->mtu = RTE_MIN(interface.mtu, (unsigned int)XDP_MTU_MAX);
	snprintf(args, sizeof(args), ",iface=%s,queue_count=%u", name, interface.queues);
	eth_name_vdev(port, DRIVER);
	return eth_open(port, conf, args, &traits, fault);
}

const struct port_kind af_xdp_kind = {af_xdp_parse, af_xdp_open, eth_close};
