# SPDX-License-Identifier: BSD-3-Clause
pci_args = sdk_args
if not cc.has_header('bus_pci_driver.h', dependencies: dpdk, args: sdk_args)
    pci_args += '-idirafter' + get_option('dpdk_source') / 'drivers/bus/pci'
endif

shared_module('test_nic',
    'card.c', 'commands.c', 'contract.c', 'ethdev.c', 'flow.c', 'frame.c', 'pci.c', 'profiles.c',
    'lro.c', 'rx.c', 'tso.c', 'tx.c',
    c_args: pci_args,
    dependencies: [dpdk, threads,
        cc.find_library('rte_bus_pci', dirs: dpdk.get_variable('libdir'))],
    gnu_symbol_visibility: 'hidden')
