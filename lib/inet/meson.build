# SPDX-License-Identifier: BSD-3-Clause
inet_dep = declare_dependency(include_directories: lib_include, dependencies: dpdk)
