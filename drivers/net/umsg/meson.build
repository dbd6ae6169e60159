# SPDX-License-Identifier: BSD-3-Clause
driver_include = include_directories('.')

sdk_args = ['-DALLOW_INTERNAL_API']
if not cc.has_header('ethdev_vdev.h', dependencies: dpdk, args: sdk_args)
    source = get_option('dpdk_source')
    if not import('fs').exists(source / 'lib/ethdev/ethdev_vdev.h')
        error('DPDK\'s driver SDK is not installed: run devtools/build.sh, ' +
            'or name the source of the installed DPDK with -Ddpdk_source=FOLDER')
    endif
    # Last in the search, so that every header that is installed is taken from there.
    foreach folder : ['lib/ethdev', 'lib/eal/include', 'drivers/bus/vdev']
        sdk_args += '-idirafter' + source / folder
    endforeach
endif
bus_vdev = cc.find_library('rte_bus_vdev', dirs: dpdk.get_variable('libdir'))

# What other programs use too: umsgd and the fuzzers parse and check, and umsg-perf opens ports.
setup_deps = [base_dep, seal_dep, bsd, bus_vdev, channel_dep, dpdk, threads, dependency('libbpf'),
    dependency('libxdp')]
setup_dep = declare_dependency(
    link_with: static_library('umsg_setup',
        'fault.c', 'rendezvous.c',
        'port/af_xdp.c', 'port/af_xdp_check.c', 'port/bond.c', 'port/dma.c', 'port/eth.c',
        'port/interface.c', 'port/keeper.c', 'port/kernel.c', 'port/kernel_addresses.c',
        'port/kernel_errors.c', 'port/kernel_handover.c', 'port/kernel_line.c', 'port/kernel_rx.c',
        'port/kernel_socket.c', 'port/kernel_tx.c', 'port/lane.c', 'port/memif.c',
        'port/memif_bell.c', 'port/memif_relay.c', 'port/nic.c', 'port/nic_setup.c', 'port/pci.c',
        'port/pool.c', 'port/port.c', 'port/quirks.c', 'port/redirect.c', 'port/rules.c',
        'port/stall.c', 'port/tap.c', 'port/tun.c', 'port/vdev.c',
        'node/addresses.c', 'node/key_file.c', 'node/settings.c', 'node/terms.c',
        'control/request.c',
        c_args: sdk_args, dependencies: setup_deps, gnu_symbol_visibility: 'hidden'),
    include_directories: driver_include, dependencies: setup_deps)

pmd = shared_library('rte_net_umsg',
    'node/holes.c', 'node/locksmith.c', 'node/memory.c', 'node/pause.c', 'node/pins.c',
    'node/service.c', 'node/worker.c', 'node/worker_setup.c',
    'observe/capture.c', 'observe/problems.c', 'observe/statistics.c', 'observe/telemetry.c',
    'control/answer.c', 'control/client.c', 'control/client_handover.c', 'control/follow.c',
    'control/handover.c', 'control/holds.c', 'control/holds_handover.c', 'control/parcel.c',
    'control/pulse.c', 'control/readdress.c', 'control/registry.c', 'control/registry_handover.c',
    'control/rtnl.c', 'control/takeover.c', 'control/thread.c', 'control/watch.c',
    'ethdev/embed.c', 'ethdev/ethdev.c', 'ethdev/instance.c', 'ethdev/kernel_tap.c',
    'ethdev/link.c', 'ethdev/overhear.c', 'ethdev/queues.c', 'ethdev/sharing.c',
    c_args: sdk_args,
    dependencies: [engine_dep, jansson, setup_dep, pcap.partial_dependency(compile_args: true),
        umsg_dep.partial_dependency(includes: true)],
    gnu_symbol_visibility: 'hidden',
    link_args: '-Wl,--exclude-libs,ALL',
    version: abi_version,
    install: true)

pmd_dep = declare_dependency(link_with: pmd, include_directories: driver_include,
    dependencies: [dpdk, umsg_dep])

# EAL loads every driver in this folder, when the prefix is DPDK's own.
plugin_folder = cc.get_define('RTE_EAL_PMD_PATH', dependencies: dpdk).strip('"').split('/')[-1]
install_symlink('librte_net_umsg.so', pointing_to: '../../librte_net_umsg.so.1',
    install_dir: get_option('libdir') / 'dpdk' / plugin_folder)
install_headers('rte_pmd_umsg.h')
import('pkgconfig').generate(name: 'rte_net_umsg', description: 'The net_umsg DPDK driver',
    libraries: ['-L${libdir}', '-lrte_net_umsg'], requires: ['libdpdk', 'rte_umsg'])
