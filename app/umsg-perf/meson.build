# SPDX-License-Identifier: BSD-3-Clause
executable('umsg-perf',
    files('bench.c', 'end.c', 'floor.c', 'kernel.c', 'linux.c', 'main.c', 'model.c', 'network.c',
        'plot.c', 'programs.c', 'quiet.c', 'report.c', 'runner.c', 'server.c', 'stages.c',
        'tests.c', 'traffic.c', 'umsg.c'),
    files('child.c', 'host.c', 'peer_client.c', 'peer_report.c', 'peer_server.c', 'route.c',
        'talk.c'),
    files('call.c', 'crowd.c', 'storm.c', 'tls.c'),
    dependencies: [pmd_dep, setup_dep, bsd, jansson, dependency('libbpf'), dependency('libxdp'),
        cc.find_library('m'), engine_dep, dependency('openssl', version: '>= 3')],
    install: true)
