# SPDX-License-Identifier: BSD-3-Clause
engine_parts = [channel_dep, inet_dep, native_dep, tcp_dep]

engine_dep = declare_dependency(
    link_with: static_library('engine', 'commands.c', 'endpoint.c', 'engine.c', 'inbox.c',
        'roster.c', dependencies: engine_parts, gnu_symbol_visibility: 'hidden'),
    dependencies: engine_parts)
