# SPDX-License-Identifier: BSD-3-Clause
sources = files('commands.c', 'completions.c', 'engine.c', 'inbox.c', 'lookahead.c', 'roster.c',
    'runs.c', 'scheduler.c', 'setup.c', 'handover.c', 'endpoint_handover.c', 'ops_handover.c')
uses = [channel_dep, native_dep, tcp_dep]
