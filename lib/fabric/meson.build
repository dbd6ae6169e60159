# SPDX-License-Identifier: BSD-3-Clause
libfabric = dependency('libfabric', version: '>= 1.11', include_type: 'system',
    required: get_option('fabric'))
if libfabric.found()
    shared_module('umsg-fi',
        files('address.c', 'arithmetic.c', 'atomic.c', 'av.c', 'calls.c', 'counter.c', 'cq.c',
              'domain.c', 'endpoint.c', 'eq.c', 'info.c', 'liveness.c', 'match.c', 'node.c',
              'op.c', 'peers.c', 'progress.c', 'provider.c', 'pull.c', 'region.c', 'rma.c',
              'self.c', 'send.c', 'target.c', 'wait.c'),
        include_directories: lib_include,
        dependencies: [umsg_dep, libfabric, bsd, threads],
        # libfabric fixes the parameters of every callback.
        c_args: '-Wno-unused-parameter',
        gnu_symbol_visibility: 'hidden',
        # node.c loads the driver, if it is asked to.
        build_rpath: meson.project_build_root() / 'drivers/net/umsg',
        install: true,
        install_dir: get_option('libdir') / 'libfabric')
endif
