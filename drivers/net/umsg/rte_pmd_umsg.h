/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef RTE_PMD_UMSG_H
#define RTE_PMD_UMSG_H

/**
 * @file
 * Running a net_umsg engine inline, in the thread of a DPDK program that holds the endpoint.
 */

#include <stdint.h>

#include <rte_umsg.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Fill in `conf` so that the calls on an endpoint opened with it step the port's engine.
 * @return 0, -ENODEV (not a net_umsg port), or -EBUSY (it has several engines or a service lcore).
 */
int rte_pmd_umsg_inline(uint16_t port_id, struct rte_umsg_conf *conf);

/**
 * Start DPDK and a node with these devargs, for a program that has no other use for DPDK, and fill
 * in `conf` as rte_pmd_umsg_inline() does. The node lasts until the process exits.
 * @param name Gets the node's name, for rte_umsg_open().
 * @return 0, -EINVAL, -ENODEV (it did not start) or -EALREADY. The cause is logged to stderr.
 */
int rte_pmd_umsg_embed(const char *devargs, struct rte_umsg_conf *conf, const char **name);

/**
 * Step each engine of the port once, for a thread that serves other threads' endpoints.
 * @return 1 if there was work, 0 if there was none, or -ENODEV.
 */
int rte_pmd_umsg_step(uint16_t port_id);

/**
 * Read the port's `key_file` again. Not for a signal handler.
 * @return 0, -ENODEV, -ENOKEY (it has none), or why the file was refused: the old keys then stay,
 *   and the log has the cause.
 */
int rte_pmd_umsg_reload_keys(uint16_t port_id);

#ifdef __cplusplus
}
#endif

#endif
