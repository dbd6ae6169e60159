# SPDX-License-Identifier: BSD-3-Clause
python.extension_module('_umsg', binding_sources,
    dependencies: [python_dep, umsg_dep, threads, cc.find_library('m')],
    include_directories: lib_include,
    install: true,
    subdir: 'umsg')

package_files = ['__init__.py', '_umsg.pyi', 'aio.py', 'py.typed']
python.install_sources(package_files, subdir: 'umsg')
# So that PYTHONPATH=build/python finds the whole package.
foreach name : package_files
    configure_file(input: name, output: name, copy: true)
endforeach
