# SPDX-License-Identifier: BSD-3-Clause
test('tcp',
    executable('test_tcp',
        'app.c', 'script.c', 'stack.c', 'test_close.c', 'test_congestion.c',
        'test_dormant.c', 'test_headers.c',
        'test_lossy.c', 'test_million.c', 'test_open.c', 'test_receive.c',
        'test_replay.c', 'test_send.c', 'test_states.c', 'test_trains.c',
        '../../../app/umsg-replay/handshake.c', '../../../app/umsg-replay/history.c',
        '../../../app/umsg-replay/tcp.c',
        include_directories: include_directories('../../../app'),
        dependencies: [engine_dep, unit_dep]),
    suite: 'unit',
    timeout: 180)
