# SPDX-License-Identifier: BSD-3-Clause
test('inet',
    executable('test_inet',
        'fixture.c', 'test_arp.c', 'test_fragment.c', 'test_hosts.c', 'test_icmp.c',
        'test_input.c', 'test_ipv6.c', 'test_nd.c', 'ipv6_frames.c',
        'test_payload.c', 'test_reassembly.c', 'test_routes.c',
        'test_udp.c',
        dependencies: [inet_dep, unit_dep]),
    suite: 'unit',
    timeout: 120)
