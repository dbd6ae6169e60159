/* SPDX-License-Identifier: BSD-3-Clause */
/* Any other ethdev, as [NAME,ARGS]. */
#include "eth.h"

static int
vdev_parse(struct device *device, struct fault *fault)
{
	return device->text[0] == '[' ? eth_parse(device, fault) : NOT_THIS_KIND;
}

static int
vdev_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	return eth_open(port, conf, conf->device->args, &(struct eth_traits){0}, fault);
}

const struct port_kind vdev_kind = {vdev_parse, vdev_open, eth_close};
