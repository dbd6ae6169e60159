# SPDX-License-Identifier: BSD-3-Clause
sources = files('active.c', 'close.c', 'cubic.c', 'headers.c', 'input.c', 'iss.c', 'open.c', 'output.c',
    'receive.c', 'recovery.c', 'reply.c', 'segment.c', 'sendq.c', 'splinter.c', 'step.c',
    'stream.c', 'table.c', 'tcp.c', 'timeouts.c', 'withheld.c', 'handover.c')
uses = [inet_dep]
