# SPDX-License-Identifier: BSD-3-Clause
executable('umsgd', 'check.c', 'eal.c', 'main.c', 'nic.c', 'options.c', 'route.c', 'service.c',
    dependencies: [setup_dep, pmd_dep, jansson], install: true)
