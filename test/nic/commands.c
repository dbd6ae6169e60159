/* SPDX-License-Identifier: BSD-3-Clause */
/* What a test can do to the NIC. Each command is answered with the NIC's state, as JSON. */
#include <inttypes.h>
#include <unistd.h>

#include <rte_alarm.h>
#include <rte_interrupts.h>

#include "nic.h"

#define RECOVERY_US 300000

/* ../bnxt/bnxt_ethdev.c: bnxt_dev_recover() restarts the port, which drops its flow rules. */
static void
end_recovery(void *outcome)
{
	pthread_mutex_lock(&nic.lock);

	struct rte_eth_dev *dev = nic.dev;
	bool mended = (uintptr_t)outcome == LOST;

	nic.health = mended ? WELL : WRECKED;
	nic.count.resets += mended;
	pthread_mutex_unlock(&nic.lock);
	nic_raise(dev, mended ? RTE_ETH_EVENT_RECOVERY_SUCCESS : RTE_ETH_EVENT_RECOVERY_FAILED);
}

static void
fall_ill(enum health health)
{
	char name[RTE_DEV_NAME_MAX_LEN] = "";
	enum on_reset on_reset = nic.profile->on_reset;

	pthread_mutex_lock(&nic.lock);

	struct rte_eth_dev *dev = nic.dev;
	bool wants_removal = dev != NULL && dev->data->dev_conf.intr_conf.rmv;

	nic.health =
		on_reset == RESET_RECOVERS && health != ABSENT && dev != NULL ? RECOVERING : health;
	if (nic.pci != NULL)
		snprintf(name, sizeof(name), "%s", rte_dev_name(nic.pci));
	card_train_link();
	pthread_mutex_unlock(&nic.lock);
	if (dev == NULL)
		return;
	if (on_reset == RESET_REMOVES) {
		if (wants_removal)
			nic_raise(dev, RTE_ETH_EVENT_INTR_RMV);
	} else if (health == ABSENT) {
		/* ../../bus/pci/pci_common.c: pci_hot_unplug_handler(), when VFIO wants it back */
		nic_raise_unplug(name);
	} else if (on_reset == RESET_EVENT) {
		nic_raise(dev, RTE_ETH_EVENT_INTR_RESET);
	} else if (on_reset == RESET_RECOVERS) {
		nic_raise(dev, RTE_ETH_EVENT_ERR_RECOVERING);
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		rte_eal_alarm_set(RECOVERY_US, end_recovery, (void *)(uintptr_t)health);
	}
}

static void
describe(FILE *out)
{
	const struct rte_eth_conf none = {0};
	const struct rte_eth_conf *conf = nic.dev != NULL ? &nic.dev->data->dev_conf : &none;
	unsigned int mappings = 0, read = 0;

	for (unsigned int i = 0; i < MAPPINGS_MAX; i++) {
		mappings += nic.mappings[i].base != NULL;
		read += nic.mappings[i].base != NULL && tx_reads(&nic.mappings[i]);
	}
#define PRINT(name) fprintf(out, "\"" #name "\": %" PRIu64 ", ", nic.count.name);
	fputc('{', out);
	COUNTERS(PRINT)
	fprintf(out,
		"\"open\": %d, \"started\": %d, \"link\": %d, \"mtu\": %u, \"rules\": %u, "
		"\"mappings\": %u, \"mappings_in_use\": %u, \"chains\": %d, \"vector\": %d}",
		nic.dev != NULL, nic.started, nic.link, nic.mtu, nic.rules, mappings, read,
		(conf->txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0,
		(conf->txmode.offloads & nic.profile->scalar_offloads) == 0);
}

void
command_run(const char *command, char *reply, size_t size)
{
	if (strcmp(command, "reassign") == 0)
		__atomic_store_n(&nic.mac_assigned, true, __ATOMIC_RELAXED);
	if (strcmp(command, "reset") == 0 || strcmp(command, "reassign") == 0)
		fall_ill(LOST);
	else if (strcmp(command, "wreck") == 0)
		fall_ill(WRECKED);
	else if (strcmp(command, "remove") == 0)
		fall_ill(ABSENT);
	LOCKED();

	if (strcmp(command, "plug") == 0 && nic.health == ABSENT) {
		nic.health = WRECKED;
	} else if (strcmp(command, "up") == 0 || strcmp(command, "down") == 0) {
		nic.cable = strcmp(command, "up") == 0;
		card_train_link();
	}

	FILE *out = fmemopen(reply, size, "w");

	DEMAND(out != NULL, "no memory for a reply");
	describe(out);
	fclose(out);
}
