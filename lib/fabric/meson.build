# SPDX-License-Identifier: BSD-3-Clause
libfabric = dependency('libfabric', version: ['>= 1.11', '< 2'], include_type: 'system',
    required: get_option('fabric'))
if libfabric.found()
    shared_module('umsg-fi',
        files('av.c', 'calls.c', 'cq.c', 'domain.c', 'endpoint.c', 'info.c', 'liveness.c',
              'match.c', 'op.c', 'peers.c', 'progress.c', 'provider.c', 'pull.c', 'send.c'),
        include_directories: lib_include,
        dependencies: [umsg_dep, libfabric, bsd, threads],
        # libfabric fixes the parameters of every callback.
        c_args: '-Wno-unused-parameter',
        gnu_symbol_visibility: 'hidden',
        install: true,
        install_dir: get_option('libdir') / 'libfabric')
endif
