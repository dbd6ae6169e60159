# SPDX-License-Identifier: BSD-3-Clause
base_dep = declare_dependency(
    link_with: static_library('base', 'checksum.c', 'ranges.c', 'siphash.c', 'timers.c',
        include_directories: lib_include, dependencies: dpdk, gnu_symbol_visibility: 'hidden'),
    include_directories: lib_include,
    dependencies: dpdk)
