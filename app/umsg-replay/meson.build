# SPDX-License-Identifier: BSD-3-Clause
executable('umsg-replay',
    'account.c', 'answers.c', 'capture.c', 'handshake.c', 'history.c', 'hosts.c', 'keys.c',
    'link.c', 'main.c', 'mbufs.c', 'native.c', 'player.c', 'sealed.c', 'sink.c', 'skipped.c',
    'tcp.c',
    dependencies: [engine_dep, pcap, dependency('zlib')],
    install: true)
