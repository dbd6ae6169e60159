# SPDX-License-Identifier: BSD-3-Clause
executable('kv', 'main.c', 'client.c', 'replica.c', 'store.c', dependencies: umsg_dep)
