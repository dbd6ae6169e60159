# SPDX-License-Identifier: BSD-3-Clause
nbdkit = dependency('nbdkit', required: get_option('netmem'))
if nbdkit.found()
    executable('netmem', 'main.c', 'directory.c', 'holder.c', dependencies: [umsg_dep, bsd])
    shared_module('nbdkit-netmem-plugin', 'plugin.c', 'client.c',
        name_prefix: '',
        c_args: '-Wno-unused-parameter', # nbdkit fixes the callbacks' parameters
        gnu_symbol_visibility: 'hidden',
        dependencies: [umsg_dep, nbdkit])
endif
