# SPDX-License-Identifier: BSD-3-Clause
test('rings',
    executable('test-rings', 'rings.c',
        dependencies: [engine_dep, library_dep, test_support_dep, threads]),
    suite: 'rings', timeout: 300)

tables_dep = declare_dependency(sources: 'tables.c',
    link_args: '-Wl,--wrap=calloc,--wrap=malloc,--wrap=free')

foreach name, parts : {
    'channel': [attach_dep, test_support_dep, tables_dep],
    'frames': [sim_dep, tables_dep, declare_dependency(sources: ['forgery.c', 'member.c'])],
    'handover': [sim_dep, tables_dep],
    'parsers': [library_dep, setup_dep],
}
    if get_option('fuzzers')
        executable('fuzz-' + name, name + '.c', dependencies: parts, link_args: '-fsanitize=fuzzer')
    else
        # This only gives clang-tidy its compile command.
        static_library('fuzz-' + name, name + '.c', dependencies: parts, build_by_default: false)
    endif
endforeach
