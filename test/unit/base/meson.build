# SPDX-License-Identifier: BSD-3-Clause
test('base',
    executable('test_base', 'test_held.c', 'test_histogram.c', 'test_ranges.c',
        'test_siphash.c', 'test_table.c', 'test_timers.c',
        dependencies: [base_dep, unit_dep]),
    suite: 'unit',
    timeout: 120)
