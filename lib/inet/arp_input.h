/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving ARP (RFC 826). */
#ifndef UMSG_INET_ARP_INPUT_H
#define UMSG_INET_ARP_INPUT_H

#include "inet/netif.h"

enum netif_verdict arp_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len);

#endif
