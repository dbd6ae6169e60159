# SPDX-License-Identifier: BSD-3-Clause
sim_parts = [attach_dep, bsd, pcap, cc.find_library('m')]

sim_dep = declare_dependency(
    link_with: static_library('sim', 'app.c', 'causes.c', 'forger.c', 'frame.c', 'inbox.c',
        'handover.c', 'keys.c', 'ledger.c', 'meddler.c', 'network.c', 'node.c', 'offload.c',
        'outbox.c', 'reader.c', 'reservation.c', 'sim.c',
        'stream.c', 'tag.c', 'token.c', dependencies: sim_parts),
    link_args: '-Wl,--wrap=heap_init,--wrap=heap_alloc,--wrap=heap_free,--wrap=arc4random_buf',
    dependencies: sim_parts)

# The fuzzers have a calloc() of their own.
zeros_dep = declare_dependency(sources: 'zeros.c', link_args: '-Wl,--wrap=calloc')

umsg_sim = executable('umsg-sim', 'exhaustive.c', 'figures.c', 'main.c', 'random.c', 'readers.c',
    'watches.c', dependencies: [sim_dep, zeros_dep])

test('faults',
    executable('test-faults', 'fixture.c', 'test_crowds.c', 'test_faults.c', 'test_paths.c',
        'test_keys.c', 'test_transports.c', 'test_udp_ports.c',
        dependencies: [sim_dep, unit_dep, zeros_dep]),
    suite: 'sim', timeout: 600)

# A sanitizer makes a run ten times slower, so it gets a fifth of the seeds and only this suite.
seeds = ['0', get_option('b_sanitize') == 'none' ? '1000' : '200']
test('random', umsg_sim, args: ['random', seeds], suite: 'sim', timeout: 600)
test('random-tcp', umsg_sim, args: ['--tcp', 'random', seeds], suite: 'sim', timeout: 600)

# These share most of their code with the two above.
fewer = ['0', get_option('b_sanitize') == 'none' ? '500' : '100']
test('random-stream', umsg_sim, args: ['--stream', 'random', fewer], suite: 'sim', timeout: 600)
test('random-keyed', umsg_sim, args: ['keyed', fewer], suite: 'sim', timeout: 600)
test('random-udp', umsg_sim, args: ['--udp', 'random', fewer], suite: 'sim', timeout: 600)

# Later seeds that have each found a fault.
foreach name, run : {
    'mtu-on-a-long-path': ['random', '7173'],
    'mtu-on-a-long-keyed-path': ['keyed', '70161'],
    'rollback-inside-a-handshake': ['keyed', '83783'],
    'call-refused-by-an-earlier-holder': ['keyed', '143056'],
    'token-behind-other-commands': ['random', '69425'],
}
    test(name, umsg_sim, args: run, suite: 'sim', timeout: 180)
endforeach

few = ['0', get_option('b_sanitize') == 'none' ? '20' : '3']
foreach name, option : {'readers': [], 'readers-tcp': '--tcp', 'readers-stream': '--stream'}
    test(name, umsg_sim, args: [option, 'readers', few], suite: 'sim', timeout: 600)
endforeach

test('exhaustive', umsg_sim, args: 'exhaustive', suite: 'sim-long', timeout: 600)
test('exhaustive-tcp', umsg_sim, args: ['--tcp', 'exhaustive'], suite: 'sim-long', timeout: 600)
test('figures', umsg_sim, args: 'figures', suite: 'sim-long', timeout: 900, priority: 1)
