# SPDX-License-Identifier: BSD-3-Clause
pmd_dep = declare_dependency(include_directories: include_directories('.'),
    dependencies: [dpdk, umsg_dep])
