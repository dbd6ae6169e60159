# SPDX-License-Identifier: BSD-3-Clause
python.extension_module('_umsg', binding_sources,
    dependencies: [python_dep, umsg_dep, threads, cc.find_library('m')],
    include_directories: lib_include,
    install: true,
    install_dir: packages_dir / 'umsg')

package_files = ['__init__.py', '_umsg.pyi', 'aio.py', 'py.typed']
install_data(package_files, install_dir: packages_dir / 'umsg')
# So that PYTHONPATH=build/python finds the whole package.
foreach name : package_files
    import('fs').copyfile(name)
endforeach
