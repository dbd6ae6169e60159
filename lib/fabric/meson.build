# SPDX-License-Identifier: BSD-3-Clause
libfabric = dependency('libfabric', version: '>= 1.11', include_type: 'system',
    required: get_option('fabric'))
if libfabric.found()
    shared_module('umsg-fi',
        files('address.c', 'admit.c', 'arithmetic.c', 'atomic_calls.c', 'av.c', 'completion.c',
              'counter_calls.c', 'cq_calls.c', 'domain_calls.c', 'endpoint.c', 'endpoint_calls.c',
              'eq_calls.c', 'info.c', 'iov.c', 'liveness.c', 'match.c', 'msg_calls.c', 'node.c',
              'op.c', 'peer.c', 'progress.c', 'provider.c', 'pull.c', 'region.c', 'region_calls.c',
              'rma_calls.c', 'self.c', 'send.c', 'sleep.c', 'spin.c', 'target.c', 'wait.c'),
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
