# SPDX-License-Identifier: BSD-3-Clause
executable('umsgd', 'check.c', 'eal.c', 'main.c', 'options.c',
    dependencies: [setup_dep, pmd_dep], install: true)
