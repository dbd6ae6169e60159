# SPDX-License-Identifier: BSD-3-Clause
sources = files('admission.c', 'bulk.c', 'congestion.c', 'emit.c', 'flow.c', 'native.c', 'notice.c',
    'pairs.c', 'receiver.c', 'repair.c', 'restart.c', 'sender.c', 'turns.c')
uses = [inet_dep]
