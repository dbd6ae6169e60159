# SPDX-License-Identifier: BSD-3-Clause
# Programs that the pytest files start. The tests themselves run from devtools/test.sh.
executable('bridge', 'programs/bridge.c', dependencies: [bsd, pcap])
foreach name : ['crowd', 'forker', 'halfway', 'midway', 'one_shot', 'outsider', 'soaker', 'steady',
        'tcp_caller', 'tour', 'traffic', 'vandal', 'wakeups']
    executable(name, 'programs' / name + '.c',
        include_directories: lib_include,
        dependencies: [bsd, threads, umsg_dep])
endforeach
executable('caller', 'programs/caller.c', dependencies: [bsd, umsg_dep])
executable('cvm_member', 'programs/cvm_member.c', dependencies: cvm_dep)
shared_module('saboteur', 'programs/saboteur.c')
executable('late_exit', 'programs/late_exit.c', dependencies: pmd_dep)
executable('nic_restart', 'programs/nic_restart.c', dependencies: [bsd, dpdk])
subdir('fabric')
