# SPDX-License-Identifier: BSD-3-Clause
if libfabric.found()
    executable('fabric_conformance',
        'fixture.c', 'test_control.c', 'test_failure.c', 'test_matching.c', 'test_parameters.c',
        'test_reattach.c', 'test_rma.c', 'test_transfer.c', 'test_waiting.c',
        dependencies: [libfabric, bsd, threads, umsg_dep, unit_dep],
        include_directories: [test_include, lib_include])
    executable('fabric_overhead', 'overhead.c', dependencies: [libfabric, bsd, umsg_dep],
        include_directories: test_include)
endif

mpi = dependency('ompi-c', include_type: 'system', required: false)
if mpi.found()
    executable('mpi_check', 'mpi_check.c', dependencies: [mpi, bsd],
        include_directories: test_include)
endif
