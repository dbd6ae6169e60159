# SPDX-License-Identifier: BSD-3-Clause
sources = files('channel.c', 'control.c', 'heap.c')
uses = []
