# SPDX-License-Identifier: BSD-3-Clause
sources = files('admission.c', 'bulk.c', 'congestion.c', 'emit.c', 'farewell.c', 'flow.c',
    'input.c', 'inquiry.c', 'native.c', 'notice.c', 'pairs.c', 'path.c', 'receiver.c', 'repair.c',
    'restart.c', 'search.c', 'sender.c', 'source.c', 'turns.c', 'watch.c')
uses = [inet_dep]
