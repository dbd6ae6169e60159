/* SPDX-License-Identifier: BSD-3-Clause */
#include "af_xdp_check.h"

#include <sys/socket.h>
#include <unistd.h>

#include "lane.h"

unsigned int
af_xdp_lanes(const struct interface *interface, unsigned int engines)
{
	unsigned int pairs = RTE_MIN(interface->rx_queues, interface->tx_queues);

	return RTE_MIN(pairs, engines);
}

int
af_xdp_check_queues(const char *name, const struct interface *interface, unsigned int lanes,
		    struct fault *fault)
{
	if (interface->rx_queues <= lanes * LANE_SOCKETS_MAX &&
	    af_xdp_lanes(interface, lanes) == lanes)
		return 0;
	return FAULT(fault, -EINVAL,
		     "interface %s has %u receive and %u transmit queues, and the node can serve "
		     "%u to %u: run `ethtool -L %s combined %u`, or the same with rx and tx",
		     name, interface->rx_queues, interface->tx_queues, lanes,
		     lanes * LANE_SOCKETS_MAX, name, lanes);
}

int
af_xdp_check_mtu(const char *name, const struct interface *interface, unsigned int mtu,
		 struct fault *fault)
{
	if (mtu > XDP_MTU_MAX)
		return FAULT(fault, -EINVAL, "mtu %u is more than AF_XDP carries: give %d or less",
			     mtu, XDP_MTU_MAX);
	if (mtu > interface->mtu)
		return FAULT(fault, -EINVAL,
			     "mtu %u is more than %s has: run `ip link set %s mtu %u`", mtu, name,
			     name, mtu);
	return 0;
}

int
af_xdp_check(const char *name, unsigned int engines, unsigned int mtu, struct interface *interface,
	     struct fault *fault)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return FAULT(fault, -EIO, "cannot ask about interface %s: %m", name);

	int error = interface_ask(fd, name, interface, fault);

	close(fd);
	if (error == 0)
		error = af_xdp_check_queues(name, interface, af_xdp_lanes(interface, engines),
					    fault);
	return error < 0 ? error : af_xdp_check_mtu(name, interface, mtu, fault);
}

bool
af_xdp_deprives_kernel(const char *name, struct fault *warning)
{
	char use[INTERFACE_USE_MAX];

	return interface_in_use(name, use) &&
	       FAULT(warning, true,
		     "the kernel has %s on %s, and gets none of its traffic while the node runs: "
		     "give --share to leave it that",
		     use, name);
}

int
af_xdp_explain(const struct device *device, int error, struct fault *fault)
{
	if (error == -EBUSY)
		return FAULT(fault, error,
			     "%s is in use by another node or XDP program: stop that, or if it has "
			     "ended run `ip link set %s xdp off`",
			     device->name, device->name);
	if (error == -EPERM || error == -EACCES)
		return FAULT(fault, -EPERM,
			     "cannot open AF_XDP on %.200s: run as root, or with %s; dev kernel "
			     "needs neither",
			     device->text, AF_XDP_CAPABILITIES);
	if (error == -ENOBUFS)
		return FAULT(fault, error,
			     "cannot lock the mbufs for AF_XDP on %s: raise `ulimit -l`, or "
			     "LimitMEMLOCK in the node's unit, or give it CAP_IPC_LOCK",
			     device->name);
	return FAULT(fault, error, "cannot open AF_XDP on %.200s: %s", device->text,
		     strerror(-error));
}

int
af_xdp_explain_driver(const struct device *device, int error, struct fault *fault)
{
	if (geteuid() != 0)
		return af_xdp_explain(device, error == -EBUSY ? error : -EPERM, fault);
	return FAULT(fault, error,
		     "cannot open AF_XDP on %.200s: stop any node or XDP program that has it, and "
		     "keep its MTU, and a veth peer's, to %d",
		     device->text, XDP_MTU_MAX);
}
