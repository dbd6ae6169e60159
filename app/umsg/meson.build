# SPDX-License-Identifier: BSD-3-Clause
executable('umsg', 'main.c', 'cli.c', 'echo.c', 'ping.c', 'progress.c', 'recv.c', 'send.c', 'stat.c',
    dependencies: [umsg_dep, bsd, jansson],
    install: true)
