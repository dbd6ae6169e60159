# SPDX-License-Identifier: BSD-3-Clause
test('engine',
    executable('test_engine', 'test_scheduler.c',
        dependencies: [engine_dep, unit_dep]),
    suite: 'unit',
    timeout: 120)
