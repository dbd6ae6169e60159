# SPDX-License-Identifier: BSD-3-Clause
cvm_dep = declare_dependency(
    link_with: static_library('cvm', 'client.c', 'cvm.c', 'group.c', 'protocol.c', 'region.c',
        'server.c', dependencies: [umsg_dep, threads]),
    include_directories: '.',
    dependencies: [umsg_dep, threads])
executable('cvm', 'main.c', 'demo.c', 'faults.c', dependencies: [cvm_dep, bsd])
