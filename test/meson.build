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

# The library's objects are linked in, so that a test can wrap what they call.
library_dep = declare_dependency(
    link_with: static_library('umsg_inside', objects: libumsg.extract_objects(umsg_sources),
        dependencies: [channel_dep, bsd]),
    dependencies: [umsg_dep.partial_dependency(includes: true), channel_dep, bsd])

# The library on an engine that the test steps itself.
attach_parts = [engine_dep, library_dep, test_support_dep]
attach_dep = declare_dependency(
    link_with: static_library('attach', 'support/attach.c', dependencies: attach_parts),
    link_args: '-Wl,--wrap=control_connect,--wrap=control_call,--wrap=eventfd_write,'
        + '--wrap=control_ask,--wrap=control_await,--wrap=mmap64,--wrap=munmap',
    dependencies: attach_parts)

# Meson's default makes calloc touch every page, and the engine's tables rely on it not doing so.
add_test_setup('plain', is_default: true, env: {'MALLOC_PERTURB_': '0'})

foreach folder : ['unit/base', 'unit/inet', 'unit/engine', 'unit/core', 'unit/native', 'unit/seal',
        'unit/tcp', 'sim',
        'nic', 'system', 'fuzz']
    subdir(folder)
endforeach
