# SPDX-License-Identifier: BSD-3-Clause
test('native',
    executable('test_native',
        'app.c', 'node.c', 'script.c', 'test_admission.c', 'test_congestion.c', 'test_grants.c',
        'test_idle.c', 'test_malformed.c', 'test_mtu.c', 'test_notices.c', 'test_receive.c',
        'test_repair.c', 'test_runs.c', 'test_short.c', 'test_tokens.c', 'test_versions.c',
        'test_watch.c',
        dependencies: [attach_dep, unit_dep]),
    suite: 'unit',
    timeout: 180)
