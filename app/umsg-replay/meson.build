# SPDX-License-Identifier: BSD-3-Clause
executable('umsg-replay',
    'account.c', 'answers.c', 'capture.c', 'hosts.c', 'main.c', 'native.c', 'player.c', 'sink.c',
    'tcp.c',
    dependencies: [engine_dep, pcap, dependency('zlib')],
    install: true)
