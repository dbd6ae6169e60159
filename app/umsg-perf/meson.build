# SPDX-License-Identifier: BSD-3-Clause
executable('umsg-perf',
    files('bench.c', 'call.c', 'child.c', 'crowd.c', 'end.c', 'floor.c', 'host.c', 'kernel.c',
        'linux.c', 'main.c', 'model.c', 'network.c', 'peer_client.c', 'peer_report.c',
        'peer_server.c', 'plot.c', 'programs.c', 'quiet.c', 'report.c', 'route.c', 'runner.c',
        'server.c', 'stages.c', 'storm.c', 'talk.c', 'tests.c', 'tls.c', 'traffic.c', 'umsg.c'),
    dependencies: [pmd_dep, setup_dep, bsd, jansson, dependency('libbpf'), dependency('libxdp'),
        cc.find_library('m'), engine_dep, dependency('openssl', version: '>= 3')],
    install: true)
