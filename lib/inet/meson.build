# SPDX-License-Identifier: BSD-3-Clause
sources = files('arp.c', 'attach.c', 'claim.c', 'ether.c', 'fragment.c', 'hosts.c', 'icmp.c',
    'input.c', 'ipv6.c', 'mld.c', 'nd.c', 'neighbours.c', 'reassembly.c', 'restore.c', 'route.c',
    'setup.c', 'steer.c', 'train.c', 'udp.c', 'doors.c', 'handover.c', 'udp_handover.c')
uses = [proto_dep]
