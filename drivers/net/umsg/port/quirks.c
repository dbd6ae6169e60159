/* SPDX-License-Identifier: BSD-3-Clause */
/* From the source of DPDK 22.11 and 24.11. test/nic/profiles.c names the functions. */
#include "quirks.h"

#include <string.h>

static const struct quirks table[] = {
	{.driver = "net_i40e", .raw = RAW_RELATIVE, .slow_with_interrupts = true},
	/* Its PF may be an X710, and nothing says whether it is. */
	{.driver = "net_iavf",
	 .raw = RAW_SAMPLE,
	 .slow_with_interrupts = true,
	 .slow_with_chains = true},
	{.driver = "net_ice", .raw = RAW_SAMPLE, .slow_with_chains = true},
	{.driver = "net_ixgbe", .raw = RAW_ABSOLUTE, .slow_with_lro = true},
	{.driver = "net_bnxt", .slow_with_lro = true},
	{.driver = "mlx5_pci", .bifurcated = true, .unmaps_unsafely = true, .slow_with_lro = true},
	{.driver = "net_mlx4", .bifurcated = true},
	{.driver = "net_ena", .offloads_only_ipv4 = true, .needs_timers = true},
	{.driver = "net_gve", .copies = true, .tso_unsure = true},
	{.driver = "net_netvsc", .born_at_1500 = true},
	{0},
};

const struct quirks *
quirks_of(const char *driver)
{
	const struct quirks *quirks = table;

	while (quirks->driver != NULL && strcmp(quirks->driver, driver) != 0)
		quirks++;
	return quirks;
}
