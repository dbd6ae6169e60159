/* SPDX-License-Identifier: BSD-3-Clause */
#include "nic_setup.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bsd/string.h>
#include <rte_devargs.h>
#include <rte_flow.h>

#include "interface.h"

/*
 * The engine reads all of a frame that it sends in place, for its checksum. Below this, a second
 * mbuf and descriptor would save little, and MULTI_SEGS costs ice and iavf their vector path.
 */
#define ATTACH_MIN 2048

const char nic_starting[] = "is starting";

static int
read_interface(struct nic *nic, unsigned int index, struct fault *fault)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	nic->interface_mtu = if_indextoname(index, nic->interface) != NULL
				     ? interface_mtu(fd, nic->interface)
				     : 0;
	close(fd);
	if (nic->interface_mtu == 0)
		return FAULT(fault, -ENODEV,
			     "the kernel's interface of %s is out of sight: start the node in its "
			     "network namespace",
			     nic->port->name);
	if (nic->conf.ipv6)
		return FAULT(fault, -ENOTSUP,
			     "%s stays bound to the kernel, and gives the node only IPv4: for "
			     "IPv6, give its interface %s as dev",
			     nic->port->name, nic->interface);
	return nic->conf.share ? 0 : interface_check_address(nic->conf.ip, fault);
}

/* The kernel is to keep its traffic, and its MTU, which configuring the port would change. */
static int
spare_the_kernel(struct nic *nic, struct fault *fault)
{
	struct rte_eth_dev_info info;
	struct rte_flow_error why = {0};

	if (!nic->quirks->bifurcated || rte_eth_dev_info_get(nic->port->eth_id, &info) < 0 ||
	    info.if_index == 0)
		return 0;

	int error = read_interface(nic, info.if_index, fault);

	if (error < 0)
		return error;
	nic->isolated = true;
	nic->traits.device_mtu = nic->interface_mtu;
	__atomic_store_n(&nic->port->interface, info.if_index, __ATOMIC_RELAXED);
	if (rte_flow_isolate(nic->port->eth_id, 1, &why) < 0)
		return FAULT(fault, -ENOTSUP, "%s cannot leave the kernel its traffic: %s",
			     nic->port->name, why.message != NULL ? why.message : "no isolation");
	return 0;
}

static int
choose_mtu(struct nic *nic, struct fault *fault)
{
	struct port *port = nic->port;

	if (!nic->isolated)
		return 0;
	if (nic->conf.mtu > nic->interface_mtu)
		return FAULT(fault, -EINVAL,
			     "mtu %u is more than %s has: give %u or less, or run `ip link set %s "
			     "mtu %u`",
			     nic->conf.mtu, nic->interface, nic->interface_mtu, nic->interface,
			     nic->conf.mtu);
	if (nic->conf.mtu == 0)
		port->mtu = RTE_MIN(nic->interface_mtu, (unsigned int)PORT_MTU_MAX);
	return 0;
}

static void
choose_offloads(struct nic *nic, const struct rte_eth_dev_info *info)
{
	const struct quirks *quirks = nic->quirks;
	struct eth_traits *traits = &nic->traits;
	enum tcp_offload wish = nic->conf.tcp_offload;
	/* A NIC reads an application's memory at its virtual address, which takes an IOMMU. */
	bool in_place = nic->conf.in_place && !quirks->copies && eth_on_pci(nic->port) &&
			rte_eal_iova_mode() == RTE_IOVA_VA;
	bool chains_anyway = in_place && nic->port->mtu > ATTACH_MIN;

	nic->port->offloads_only_ipv4 = quirks->offloads_only_ipv4;
	if (wish != TCP_OFFLOAD_OFF) {
		traits->segments =
			eth_can_segment(info) && !quirks->tso_unsure &&
			(wish == TCP_OFFLOAD_ON || chains_anyway || !quirks->slow_with_chains);
		traits->coalesces = wish == TCP_OFFLOAD_ON || !quirks->slow_with_lro;
	}
	if (chains_anyway || (in_place && traits->segments))
		traits->attach_min = ATTACH_MIN;
}

static void
choose_traits(struct nic *nic, const struct rte_eth_dev_info *info)
{
	const struct port *port = nic->port;
	struct eth_traits *traits = &nic->traits;

	traits->interrupts = !nic->quirks->slow_with_interrupts;
	traits->removal_event = (*info->dev_flags & RTE_ETH_DEV_INTR_RMV) != 0;
	/* netvsc sets an MTU by rebuilding the device. */
	traits->set_mtu = !nic->quirks->born_at_1500 || port->mtu != RTE_ETHER_MTU;
	traits->only_set_mtu = nic->quirks->born_at_1500;
	if (nic->conf.vlan != 0 && !nic->isolated)
		traits->rx_offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	choose_offloads(nic, info);
}

static int
watch(int epoll, int fd)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) < 0 && errno != EEXIST ? -errno : 0;
}

static int
make_signals(struct nic *nic)
{
	for (uint16_t queue = 0; queue < nic->port->queues; queue++) {
		nic->queues[queue].epoll = epoll_create1(EPOLL_CLOEXEC);
		if (nic->queues[queue].epoll < 0)
			return -errno;
	}
	return 0;
}

/* A VF can come back with another MAC, which the node takes only if it cannot have its own. */
static struct rte_ether_addr
imposed_mac(const struct port *port)
{
	struct rte_ether_addr ours = port->mac, given;

	if (rte_eth_macaddr_get(port->eth_id, &given) < 0 ||
	    rte_is_same_ether_addr(&given, &ours) ||
	    rte_eth_dev_default_mac_addr_set(port->eth_id, &ours) == 0)
		return (struct rte_ether_addr){0};
	return given;
}

/* After the start, since bnxt takes no filter before it, and no driver need keep a rule. */
static int
apply_settings(struct nic *nic, struct fault *fault)
{
	const struct port *port = nic->port;
	struct rte_eth_dev_info info;
	int error = rte_eth_dev_info_get(port->eth_id, &info);

	if (error < 0)
		return FAULT(fault, error, "port %s does not describe itself", port->name);
	nic->rules.hash_types = eth_hash_types(&info);
	if (nic->isolated && !nic->conf.share)
		error = rules_claim_address(&nic->rules, fault);
	if (error < 0)
		return error;
	if ((nic->traits.rx_offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0)
		error = rte_eth_dev_vlan_filter(port->eth_id, nic->conf.vlan, 1);
	if (error < 0 && error != -ENOTSUP)
		return FAULT(
			fault, error,
			"%s takes no filter for VLAN %u: %s; on a VF, ask the host to allow it",
			port->name, nic->conf.vlan, strerror(-error));
	/* The kernel's IPv6 finds its neighbours by multicast. */
	if (nic->conf.share && !nic->isolated)
		rte_eth_allmulticast_enable(port->eth_id);
	if (nic->promiscuous)
		rte_eth_promiscuous_enable(port->eth_id);
	if (nic->dma.device == NULL && dma_attach(&nic->dma, info.device) < 0)
		return FAULT(fault, -ENOMEM, "the pinned memory cannot be mapped again");
	/* Without one, the engine still wakes by the clock. */
	for (uint16_t queue = 0; port->interrupts && queue < port->queues; queue++)
		watch(nic->queues[queue].epoll, eth_ops.interrupt_fd(port, queue));
	nic->missed_offset = nic->missed - eth_ops.rx_missed(port);
	return 0;
}

void
nic_withdraw(struct nic *nic, const char *why)
{
	nic_pause(nic);
	pthread_mutex_lock(&nic->lock);
	nic->out_of_service = why;
	__atomic_store_n(&nic->hoarding, false, __ATOMIC_RELAXED);
	rules_suspend(&nic->rules);
	pthread_mutex_unlock(&nic->lock);
	nic_resume(nic);
}

void
nic_note_obstacle(struct nic *nic, const struct fault *fault)
{
	pthread_mutex_lock(&nic->lock);
	nic->obstacle = *fault;
	pthread_mutex_unlock(&nic->lock);
}

int
nic_restore(struct nic *nic, struct fault *fault)
{
	struct port_news news = {.mac = imposed_mac(nic->port), .restarted = true};
	int error = apply_settings(nic, fault);

	if (error < 0)
		return error;
	nic_pause(nic);
	pthread_mutex_lock(&nic->lock);
	if (nic->out_of_service != NULL && nic->out_of_service != nic_starting) {
		snprintf(news.fault.text, sizeof(news.fault.text), "%s %s, and is back in service",
			 nic->port->name, nic->out_of_service);
		nic->news = news;
	}
	nic->out_of_service = NULL;
	nic->obstacle.text[0] = '\0';
	nic_resume(nic);
	/* Rules are slow to make, and the engines need not wait for them. */
	rules_resume(&nic->rules);
	pthread_mutex_unlock(&nic->lock);
	return 0;
}

int
nic_start(struct nic *nic, struct fault *fault)
{
	int error = spare_the_kernel(nic, fault);

	return error < 0 ? error : eth_start(nic->port, &nic->conf, &nic->traits, fault);
}

void
nic_unplug(struct nic *nic)
{
	rte_eth_dev_stop(nic->port->eth_id);
	pthread_mutex_lock(&nic->lock);
	dma_detach(&nic->dma);
	pthread_mutex_unlock(&nic->lock);
	nic->isolated = false;
	eth_unplug(nic->port);
}

int
nic_plug(struct nic *nic, struct fault *fault)
{
	return eth_acquire(nic->port, nic->args, fault);
}

static int
set_up(struct nic *nic, struct fault *fault)
{
	struct port *port = nic->port;
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port->eth_id, &info) < 0)
		return FAULT(fault, -EIO, "port %s does not describe itself", port->name);

	const struct rte_devargs *devargs = rte_dev_devargs(info.device);

	if (devargs != NULL && devargs->args != NULL && devargs->args[0] != '\0')
		snprintf(nic->args, sizeof(nic->args), ",%s", devargs->args);
	nic->quirks = quirks_of(info.driver_name);

	int error = spare_the_kernel(nic, fault);

	if (error == 0)
		error = choose_mtu(nic, fault);
	if (error < 0)
		return error;
	port->ipv4_only = nic->isolated;
	choose_traits(nic, &info);
	error = eth_set_up(port, &nic->conf, &nic->traits, fault);
	if (error < 0)
		return error;
	if (make_signals(nic) < 0)
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	nic->rules.style = port->queues > 1 ? nic->quirks->raw : RAW_NONE;
	return nic_restore(nic, fault);
}

int
nic_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	struct nic *nic = aligned_alloc(alignof(struct nic), sizeof(*nic));

	if (nic == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	*nic = (struct nic){.port = port, .conf = *conf};
	nic->rules.port = port;
	nic->rules.conf = &nic->conf;
	nic->rules.ip = conf->ip;
	for (unsigned int i = 0; i < ENGINES_MAX; i++)
		nic->queues[i].epoll = -1;
	strlcpy(nic->args, conf->device->args, sizeof(nic->args));
	pthread_mutex_init(&nic->repair, NULL);
	pthread_mutex_init(&nic->lock, NULL);
	port->state = nic;
	port->ops = &nic_ops;
	port->inspect = nic_inspect;

	int error = nic_plug(nic, fault);

	return error < 0 ? error : set_up(nic, fault);
}

void
nic_close(struct port *port, bool in_bus_scan)
{
	struct nic *nic = port->state;

	port->ops->stop(port);
	if (nic->isolated)
		rte_flow_isolate(port->eth_id, 0, &(struct rte_flow_error){0});
	for (unsigned int i = 0; i < ENGINES_MAX && nic->queues[i].epoll >= 0; i++)
		close(nic->queues[i].epoll);
	eth_close(port, in_bus_scan);
	pthread_mutex_destroy(&nic->repair);
	pthread_mutex_destroy(&nic->lock);
	free(nic);
}
