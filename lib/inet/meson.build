# SPDX-License-Identifier: BSD-3-Clause
inet_dep = declare_dependency(
    link_with: static_library('inet', 'arp.c', 'attach.c', 'fragment.c', 'icmp.c', 'input.c',
        'netif.c', 'reassembly.c', 'route.c', 'udp.c',
        dependencies: proto_dep, gnu_symbol_visibility: 'hidden'),
    dependencies: proto_dep)
