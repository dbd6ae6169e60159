# SPDX-License-Identifier: BSD-3-Clause
sources = files('commands.c', 'completions.c', 'engine.c', 'inbox.c', 'roster.c', 'runs.c',
    'scheduler.c', 'setup.c')
uses = [channel_dep, native_dep, tcp_dep]
