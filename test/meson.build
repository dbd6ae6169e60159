# SPDX-License-Identifier: BSD-3-Clause
test_include = include_directories('.')

test_support_dep = declare_dependency(
    link_with: static_library('test_support', 'support/mbufs.c', dependencies: dpdk),
    include_directories: test_include,
    dependencies: dpdk)

# A Check program is its test files, each with a UNIT_TESTS() block, and this.
unit_dep = declare_dependency(
    link_whole: static_library('unit_main', 'support/unit.c', dependencies: check),
    dependencies: [check, test_support_dep])

foreach folder : ['unit/inet', 'unit/core', 'unit/tcp', 'sim', 'system', 'fuzz']
    subdir(folder)
endforeach
