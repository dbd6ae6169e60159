# SPDX-License-Identifier: BSD-3-Clause
sources = files('checksum.c', 'held.c', 'ranges.c', 'saved.c', 'siphash.c',
    'table.c', 'timers.c')
uses = [dpdk]
