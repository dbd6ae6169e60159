# SPDX-License-Identifier: BSD-3-Clause
sources = files('active.c', 'backlog_handover.c', 'bare.c', 'close.c', 'cubic.c', 'emit.c',
    'handover.c', 'headers.c', 'input.c', 'iss.c', 'open.c', 'output.c', 'receive.c', 'recovery.c',
    'reply.c', 'segment.c', 'sendq.c', 'splinter.c', 'step.c', 'stream.c', 'table.c', 'tcp.c',
    'timeouts.c', 'withheld.c')
uses = [inet_dep]
