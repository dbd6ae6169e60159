# SPDX-License-Identifier: BSD-3-Clause
foreach page : ['fi_umsg.7', 'rte_pmd_umsg.3', 'rte_umsg.3', 'umsg.1', 'umsg-perf.1',
        'umsg-replay.1', 'umsgd.8']
    install_man(configure_file(input: page, output: page,
        configuration: {'VERSION': meson.project_version()}))
endforeach

# `man rte_umsg_send` finds the one page of the API.
foreach word : import('fs').read('../lib/umsg/version.map').split()
    if word.startswith('rte_umsg_') and word.endswith(';')
        install_symlink(word.strip(';') + '.3', pointing_to: 'rte_umsg.3',
            install_dir: get_option('mandir') / 'man3')
    endif
endforeach
