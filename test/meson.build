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

# Meson's default makes calloc touch every page, and the engine's tables rely on it not doing so.
add_test_setup('plain', is_default: true, env: {'MALLOC_PERTURB_': '0'})

foreach folder : ['unit/inet', 'unit/core', 'unit/tcp', 'sim', 'system', 'fuzz']
    subdir(folder)
endforeach
