# SPDX-License-Identifier: BSD-3-Clause
sources = files('admission.c', 'answer.c', 'bulk.c', 'congestion.c', 'dial.c', 'emit.c',
    'farewell.c', 'flow.c', 'greeting.c', 'guard.c', 'handover.c', 'holder.c', 'input.c',
    'inquiry.c', 'native.c', 'notice.c', 'pairs.c', 'path.c', 'receiver.c', 'repair.c',
    'restart.c', 'search.c', 'sender.c', 'session_handover.c', 'sessions.c', 'shortcut.c',
    'source.c', 'turns.c', 'watch.c')
uses = [inet_dep, seal_dep]
