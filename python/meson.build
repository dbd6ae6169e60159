# SPDX-License-Identifier: BSD-3-Clause
python = import('python').find_installation(required: get_option('python'), pure: false,
    disabler: true)
python_dep = python.dependency(required: get_option('python'), include_type: 'system')
if python_dep.found()
    binding_sources = files('binding/arguments.c', 'binding/call.c', 'binding/endpoint.c',
        'binding/errand.c', 'binding/errors.c', 'binding/inbox.c', 'binding/message.c',
        'binding/module.c', 'binding/send.c')
    subdir('umsg')
endif
