# SPDX-License-Identifier: BSD-3-Clause
inet_lib = static_library('inet',
    'arp.c', 'checksum.c', 'fragment.c', 'icmp.c', 'input.c', 'netif.c', 'reassembly.c',
    'route.c', 'siphash.c', 'socket.c', 'timers.c', 'udp.c',
    include_directories: lib_include,
    dependencies: dpdk,
    gnu_symbol_visibility: 'hidden',
    pic: true)

inet_dep = declare_dependency(link_with: inet_lib, include_directories: lib_include,
    dependencies: dpdk)
