# SPDX-License-Identifier: BSD-3-Clause
sim_parts = [engine_dep, test_support_dep, bsd, pcap, cc.find_library('m')]

sim_dep = declare_dependency(
    link_with: static_library('sim', 'app.c', 'causes.c', 'forger.c', 'frame.c', 'inbox.c',
        'ledger.c', 'network.c', 'node.c', 'sim.c', dependencies: sim_parts),
    dependencies: sim_parts)

umsg_sim = executable('umsg-sim', 'exhaustive.c', 'figures.c', 'main.c', 'random.c',
    dependencies: sim_dep)

test('faults', executable('test-faults', 'test_faults.c', dependencies: [sim_dep, unit_dep]),
    suite: 'sim', timeout: 600)

foreach name, args : {
    'random': ['random'],
    'random-tcp': ['--tcp', 'random'],
    'exhaustive': ['exhaustive'],
    'exhaustive-tcp': ['--tcp', 'exhaustive'],
}
    test(name, umsg_sim, args: args, suite: 'sim', timeout: 600)
endforeach

# Outside the suite 'sim', because these take too long under a sanitizer.
test('figures', umsg_sim, args: 'figures', suite: 'figures', timeout: 900)
