# SPDX-License-Identifier: BSD-3-Clause
sources = files('arp.c', 'attach.c', 'claim.c', 'ether.c', 'fragment.c', 'hosts.c', 'icmp.c', 'input.c',
    'reassembly.c', 'route.c', 'restore.c', 'setup.c', 'train.c', 'udp.c')
uses = [proto_dep]
