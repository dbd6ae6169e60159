/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting DPDK for a node, so that its user need know nothing of EAL. */
#ifndef UMSGD_EAL_H
#define UMSGD_EAL_H

#include "options.h"

/* Leaves one lcore for each engine beside the main one. Exits on failure. */
void eal_start(const struct options *options);

/* MiB that the node's own buffers need. */
unsigned int eal_memory(const struct settings *settings);

/* MiB of hugepages, of any size, that nobody has taken or reserved. */
unsigned int eal_free_hugepages(void);

/* Whether DPDK will find a driver for the device. */
int eal_check_plugin(const struct options *options, struct fault *fault);

/* Whether there are hugepages, if the device cannot do without. */
int eal_check_hugepages(const struct options *options, struct fault *fault);

/* Whether each CPU in --lcores is one that this process may use. */
int eal_check_cpus(const struct options *options, struct fault *fault);

#endif
