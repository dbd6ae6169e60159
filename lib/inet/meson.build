# SPDX-License-Identifier: BSD-3-Clause
sources = files('arp.c', 'arp_input.c', 'attach.c', 'claim.c', 'doors.c', 'fragment.c',
    'handover.c', 'headers.c', 'hosts.c', 'icmp.c', 'input.c', 'ipv6.c', 'mld.c', 'nd.c',
    'nd_input.c', 'neighbours.c', 'next_hop.c', 'paths.c', 'reassembly.c', 'restore.c', 'route.c',
    'setup.c', 'steer.c', 'train.c', 'udp.c', 'udp_handover.c')
uses = [proto_dep]
