# SPDX-License-Identifier: BSD-3-Clause
executable('umsg', 'main.c', 'capture.c', 'cli.c', 'echo.c', 'keygen.c', 'knock.c', 'list.c',
    'metrics.c', 'ping.c', 'progress.c', 'prometheus.c', 'recv.c', 'send.c', 'stat.c', 'table.c',
    'wait.c',
    dependencies: [umsg_dep, channel_dep, bsd, jansson],
    install: true)
