# SPDX-License-Identifier: BSD-3-Clause
# Internal headers are named with their folder: #include "inet/netif.h".
lib_include = include_directories('.')

# Each of these names its `sources` and what it `uses`, and becomes FOLDER_dep.
foreach folder : ['channel', 'base', 'proto', 'inet', 'seal', 'native', 'tcp', 'engine']
    subdir(folder)
    set_variable(folder + '_dep', declare_dependency(
        link_with: static_library(folder, sources, dependencies: uses,
            gnu_symbol_visibility: 'hidden'),
        include_directories: lib_include, dependencies: uses))
endforeach
subdir('umsg')
subdir('fabric')
