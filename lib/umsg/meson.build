# SPDX-License-Identifier: BSD-3-Clause
umsg_dep = declare_dependency(include_directories: include_directories('.'))
