# SPDX-License-Identifier: BSD-3-Clause
# Internal headers are named with their folder: #include "inet/netif.h".
lib_include = include_directories('.')

foreach folder : ['channel', 'umsg', 'base', 'proto', 'inet', 'native', 'tcp', 'engine', 'fabric']
    subdir(folder)
endforeach
