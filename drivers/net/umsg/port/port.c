/* SPDX-License-Identifier: BSD-3-Clause */
#include "port.h"

#include <bsd/string.h>
#include <ethdev_driver.h>

/* Each kind is a NAME_kind in NAME.c. The first to recognise a dev= takes it. */
#define PORT_KINDS(KIND)                                                                           \
	KIND(kernel)                                                                               \
	KIND(bond)                                                                                 \
	KIND(memif)                                                                                \
	KIND(tap)                                                                                  \
	KIND(pci)                                                                                  \
	KIND(af_xdp)                                                                               \
	KIND(vdev)

#define DECLARE(name) extern const struct port_kind name##_kind;
#define LIST(name) &name##_kind,
PORT_KINDS(DECLARE)
static const struct port_kind *const kinds[] = {PORT_KINDS(LIST)};

int
device_parse(struct device *device, const char *text, struct fault *fault)
{
	for (size_t i = 0; i < RTE_DIM(kinds); i++) {
		*device = (struct device){.kind = kinds[i]};
		if (strlcpy(device->text, text, sizeof(device->text)) >= sizeof(device->text))
			return FAULT(fault, -EINVAL, "dev '%.64s...' is too long", text);

		int result = kinds[i]->parse(device, fault);

		if (result != NOT_THIS_KIND)
			return result;
	}
	return FAULT(fault, -EINVAL,
		     "dev '%s' is neither a PCI address such as 0000:00:05.0 nor memif:PATH nor "
		     "tap:NAME nor kernel",
		     text);
}

static void
do_nothing(void *arg __rte_unused)
{
}

int
port_open(struct port *port, const struct port_conf *given, struct fault *fault)
{
	struct port_conf conf = *given;

	if (conf.pause == NULL)
		conf.pause = conf.resume = do_nothing;
	*port = (struct port){.kind = conf.device->kind};
	port->mtu = conf.mtu != 0 ? conf.mtu : RTE_ETHER_MTU;
	memcpy(port->name, conf.device->name, sizeof(port->name));

	struct rte_eth_dev_info info;
	int error = port->kind->open(port, &conf, fault);

	if (error < 0)
		port_close(port, false);
	else if (port->driver == NULL && rte_eth_dev_info_get(port->eth_id, &info) == 0)
		port->driver = info.driver_name;
	return error;
}

void
port_close(struct port *port, bool in_bus_scan)
{
	if (port->eth_placeholder != NULL)
		rte_eth_dev_release_port(port->eth_placeholder);
	if (port->kind != NULL)
		port->kind->close(port, in_bus_scan);
	for (unsigned int i = 0; i < ENGINES_MAX; i++)
		rte_mempool_free(port->pools[i]);
	*port = (struct port){0};
}
