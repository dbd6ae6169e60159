/* SPDX-License-Identifier: BSD-3-Clause */
/* A PCI driver for each profile, under the real driver's name, and the IOMMU. */
#include <unistd.h>

#include <bus_pci_driver.h>
#include <rte_bus.h>
#include <rte_malloc.h>

#include "nic.h"

/* No real driver claims this vendor. The device's id is the profile's place in the table. */
#define VENDOR 0xfffe
#define SYNTHETIC_NAME "000d3a00-0001-4000-8000-000000000001"
#define UNMAP_US 30000

static struct rte_pci_id ids[PROFILES][2];
static struct rte_pci_driver drivers[PROFILES];

static struct rte_eth_dev *
add_port(const char *name, struct rte_device *device)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocate(name);

	DEMAND(dev != NULL, "a probe while port %s is open", name);
	dev->device = device;
	dev->data->numa_node = device->numa_node;
	dev->data->mac_addrs = rte_malloc(NULL, sizeof(nic.mac), 0);
	DEMAND(dev->data->mac_addrs != NULL, "no memory for a port");
	*dev->data->mac_addrs = nic.mac;
	return dev;
}

static int
describe_function(struct rte_eth_dev *dev __rte_unused, struct rte_eth_dev_info *info __rte_unused)
{
	return 0;
}

static int
configure_function(struct rte_eth_dev *dev __rte_unused)
{
	nic_breach("the accelerated function is configured behind its synthetic port's back");
}

/* Azure's pair of ports. The function's is named as by ../mana/mana.c: mana_probe_port(). */
static struct rte_eth_dev *
add_synthetic_port(struct rte_pci_device *pci)
{
	static const struct eth_dev_ops ops = {
		.dev_infos_get = describe_function,
		.dev_configure = configure_function,
	};
	static struct rte_device vmbus = {.name = SYNTHETIC_NAME, .numa_node = SOCKET_ID_ANY};
	struct rte_eth_dev_owner owner = {.name = SYNTHETIC_NAME};
	char name[RTE_ETH_NAME_MAX_LEN];

	snprintf(name, sizeof(name), "%s_port1", pci->name);

	struct rte_eth_dev *function = add_port(name, &pci->device);

	function->dev_ops = &ops;
	rte_eth_dev_probing_finish(function);
	rte_eth_dev_owner_new(&owner.id);
	rte_eth_dev_owner_set(function->data->port_id, &owner);
	vmbus.driver = &pci->driver->driver;
	vmbus.bus = rte_bus_find_by_name("vmbus");
	return add_port(SYNTHETIC_NAME, &vmbus);
}

static int
probe(struct rte_pci_driver *driver, struct rte_pci_device *pci)
{
	struct rte_eth_dev *dev;

	{
		LOCKED();

		nic.profile = &profiles[driver - drivers];
		if (nic.health == ABSENT || card_power_on() < 0)
			return -ENODEV;
		nic.health = WELL;
		nic.pci = &pci->device;
		nic.count.probes++;
		dev = nic.profile->synthetic ? add_synthetic_port(pci)
					     : add_port(pci->name, &pci->device);
		dev->intr_handle = pci->intr_handle;
		rte_intr_type_set(pci->intr_handle, RTE_INTR_HANDLE_VFIO_MSIX);
		port_init(dev);
		card_train_link();
	}
	rte_eth_dev_probing_finish(dev);
	return 0;
}

static int
remove_device(struct rte_pci_device *pci)
{
	struct rte_eth_dev *dev = nic.dev;
	uint16_t port;

	if (dev != NULL) {
		rte_eth_dev_stop(dev->data->port_id);
		rte_eth_dev_close(dev->data->port_id);
	}
	RTE_ETH_FOREACH_DEV_OF(port, &pci->device)
	rte_eth_dev_release_port(&rte_eth_devices[port]);
	LOCKED();

	memset(nic.mappings, 0, sizeof(nic.mappings));
	nic.pci = NULL;
	return 0;
}

static struct mapping *
find_mapping(const void *base)
{
	for (unsigned int i = 0; i < MAPPINGS_MAX; i++) {
		if (nic.mappings[i].base == base)
			return &nic.mappings[i];
	}
	return NULL;
}

static int
map(struct rte_pci_device *pci __rte_unused, void *base, uint64_t iova, size_t len)
{
	LOCKED();
	struct mapping *mapping = find_mapping(NULL);

	DEMAND(iova == (uintptr_t)base, "a bus address that is not the virtual one");
	DEMAND(find_mapping(base) == NULL, "memory is mapped twice");
	if (mapping == NULL) {
		rte_errno = ENOSPC;
		return -1;
	}
	*mapping = (struct mapping){base, len};
	return 0;
}

static int
unmap(struct rte_pci_device *pci __rte_unused, void *base, uint64_t iova __rte_unused, size_t len)
{
	LOCKED();
	struct mapping *mapping = find_mapping(base);

	DEMAND(mapping != NULL && mapping->len == len, "memory is unmapped that was not mapped");
	DEMAND(!tx_reads(mapping), "memory is unmapped while the NIC has a frame in it");
	*mapping = (struct mapping){0};
	/*
	 * ../../common/mlx5/mlx5_common.c: mlx5_common_dev_dma_unmap() rebuilds the cache that
	 * bursts search, with only the read lock. Linger, so that a burst which can meet it does.
	 */
	if (nic.profile->bifurcated) {
		nic.unmapping = true;
		pthread_mutex_unlock(&nic.lock);
		usleep(UNMAP_US);
		pthread_mutex_lock(&nic.lock);
		nic.unmapping = false;
	}
	nic.count.unmaps++;
	return 0;
}

RTE_INIT(register_drivers)
{
	for (unsigned int i = 0; i < PROFILES; i++) {
		ids[i][0] = (struct rte_pci_id){RTE_PCI_DEVICE(VENDOR, i)};
		drivers[i] = (struct rte_pci_driver){
			.driver.name = profiles[i].driver,
			.id_table = ids[i],
			.probe = probe,
			.remove = remove_device,
			.dma_map = map,
			.dma_unmap = unmap,
		};
		rte_pci_register(&drivers[i]);
	}
}
