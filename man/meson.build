# SPDX-License-Identifier: BSD-3-Clause
install_man('rte_umsg.3', 'umsg.1', 'umsg-perf.1', 'umsg-replay.1', 'umsgd.8')

# `man rte_umsg_send` finds the one page of the API.
foreach word : import('fs').read('../lib/umsg/version.map').split()
    if word.startswith('rte_umsg_')
        install_symlink(word.strip(';') + '.3', pointing_to: 'rte_umsg.3',
            install_dir: get_option('mandir') / 'man3')
    endif
endforeach
