# SPDX-License-Identifier: BSD-3-Clause
native_dep = declare_dependency(
    link_with: static_library('native', 'admission.c', 'bulk.c',
        'congestion.c', 'emit.c', 'flow.c',
        'held.c', 'line.c', 'native.c', 'pairs.c', 'receiver.c', 'repair.c', 'sender.c',
        dependencies: inet_dep, gnu_symbol_visibility: 'hidden'),
    dependencies: inet_dep)
