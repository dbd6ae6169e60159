# SPDX-License-Identifier: BSD-3-Clause
project('umsg', 'c',
    version: '0.2.0',
    license: 'BSD-3-Clause',
    meson_version: '>= 1.0',
    default_options: ['c_std=c11', 'warning_level=2', 'optimization=3', 'debug=true'])

# Of both shared libraries. A release that adds to either raises the second number.
abi_version = '1.1.0'

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DUMSG_VERSION="@0@"'.format(meson.project_version()),
    '-DALLOW_EXPERIMENTAL_API', '-fno-strict-aliasing', '-Wmissing-prototypes', language: 'c')
# DPDK's -march tunes for an old CPU, which splits every 32-byte load and store in two. Its
# per-lcore variables exist from the start, so reaching one needs no call.
add_project_arguments(
    cc.get_supported_arguments('-mtune=generic', '-mprfchw', '-ftls-model=initial-exec', '-fno-plt'),
    language: 'c')
if get_option('fuzzers')
    # A check that cannot return adds no branch for the fuzzer to count.
    add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all',
        '-fsanitize-coverage-ignorelist=' + meson.project_source_root() / 'test/fuzz/unguided.txt',
        language: 'c')
endif

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
if dpdk.version().version_compare('< 23')
    # For its rte_vect.h, which halves the time of a build.
    add_project_arguments('-I' + meson.project_source_root() / 'devtools/include', language: 'c')
endif
bsd = dependency('libbsd')
jansson = dependency('jansson')
pcap = dependency('libpcap')
threads = dependency('threads')
check = dependency('check', required: get_option('tests'))

subdir('lib')
subdir('drivers/net/umsg')
subdir('app')
subdir('examples')
subdir('man')
subdir('python')
subdir('service')
if check.found()
    subdir('test')
endif
