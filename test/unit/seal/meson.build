# SPDX-License-Identifier: BSD-3-Clause
test('seal',
    executable('test_seal', 'test_cipher.c', 'test_keyring.c', 'test_noise.c', 'test_window.c',
        dependencies: [seal_dep, unit_dep]),
    suite: 'unit',
    timeout: 120)
