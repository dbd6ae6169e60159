# SPDX-License-Identifier: BSD-3-Clause
channel_dep = declare_dependency(
    link_with: static_library('channel', 'channel.c', 'control.c', 'heap.c',
        include_directories: lib_include, gnu_symbol_visibility: 'hidden'),
    include_directories: lib_include)
