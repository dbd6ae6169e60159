# SPDX-License-Identifier: BSD-3-Clause
sources = files('control.c', 'heap.c', 'layout.c')
uses = []
