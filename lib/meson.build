# SPDX-License-Identifier: BSD-3-Clause
# Internal headers are named with their folder: #include "inet/netif.h".
lib_include = include_directories('.')

foreach folder : ['channel', 'umsg', 'inet', 'transport', 'tcp', 'engine', 'fabric']
    subdir(folder)
endforeach
