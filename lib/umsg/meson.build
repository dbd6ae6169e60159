# SPDX-License-Identifier: BSD-3-Clause
umsg_sources = files('addr.c', 'attach.c', 'call.c', 'call_watch.c', 'conf.c', 'connection.c',
    'descriptor.c', 'error.c', 'flush.c', 'growing.c', 'guard.c', 'hangup.c', 'health.c', 'inbox.c',
    'kick.c', 'local.c', 'memory.c', 'old_heaps.c', 'ops.c', 'overflow.c', 'peers.c', 'pieces.c',
    'post.c', 'reattach.c', 'recv.c', 'region.c', 'reply.c', 'runs.c', 'salvage.c', 'saved.c',
    'send.c', 'threading.c', 'tokens.c', 'transplant.c', 'wait.c')

libumsg = shared_library('rte_umsg', umsg_sources, 'release_0_1.c',
    dependencies: [channel_dep, bsd, threads],
    # A vector load of fields that the last call stored one by one waits for those stores.
    c_args: ['-fno-semantic-interposition', '-fno-tree-slp-vectorize'],
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'version.map',
    link_depends: 'version.map',
    version: abi_version,
    install: true)

umsg_dep = declare_dependency(link_with: libumsg, include_directories: include_directories('.'))

install_headers('rte_umsg.h')
import('pkgconfig').generate(name: 'rte_umsg', description: 'Reliable messaging for clusters',
    libraries: ['-L${libdir}', '-lrte_umsg'])
