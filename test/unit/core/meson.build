# SPDX-License-Identifier: BSD-3-Clause
test('core',
    executable('test_core',
        'fixture.c', 'test_addr.c', 'test_calls.c', 'test_failures.c', 'test_fast.c', 'test_fd.c',
        'test_heap.c', 'test_ipv6.c', 'test_misuse.c', 'test_shares.c', 'test_shortcut.c',
        'test_simple.c', 'test_streams.c', 'test_threads.c', 'test_tokens.c', 'test_workers.c',
        dependencies: [channel_dep, pmd_dep, threads, umsg_dep, unit_dep]),
    suite: 'unit',
    timeout: 300)
