# SPDX-License-Identifier: BSD-3-Clause
proto_dep = declare_dependency(
    link_with: static_library('proto', 'send.c',
        dependencies: base_dep, gnu_symbol_visibility: 'hidden'),
    dependencies: base_dep)
