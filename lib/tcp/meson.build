# SPDX-License-Identifier: BSD-3-Clause
tcp_lib = static_library('tcp',
    'active.c', 'close.c', 'headers.c', 'held.c', 'input.c', 'iss.c', 'open.c', 'output.c',
    'receive.c', 'recovery.c', 'reply.c', 'segment.c', 'sendq.c', 'splinter.c',
    'step.c', 'stream.c', 'table.c', 'tcp.c', 'timeouts.c',
    dependencies: inet_dep,
    gnu_symbol_visibility: 'hidden',
    pic: true)

tcp_dep = declare_dependency(link_with: tcp_lib, dependencies: inet_dep)
