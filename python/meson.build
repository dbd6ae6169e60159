# SPDX-License-Identifier: BSD-3-Clause
python = import('python').find_installation(required: get_option('python'), pure: false,
    disabler: true)
python_dep = python.dependency(required: get_option('python'), include_type: 'system')
if python_dep.found()
    binding_sources = files('binding/arguments.c', 'binding/call.c', 'binding/endpoint.c',
        'binding/errand.c', 'binding/errors.c', 'binding/inbox.c', 'binding/message.c',
        'binding/module.c', 'binding/send.c')
    # Debian's Python looks in another folder under /usr/local than meson takes for any prefix.
    local_paths = run_command(python, '-c',
        'from sysconfig import get_path; print(get_path("data"), get_path("platlib"), sep="\\n")',
        check: true).stdout().split('\n')
    packages_dir = get_option('prefix') == local_paths[0] ? local_paths[1] : python.get_install_dir()
    subdir('umsg')
endif
