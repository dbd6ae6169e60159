# SPDX-License-Identifier: BSD-3-Clause
sources = files('cipher.c', 'handshake.c', 'key_log.c', 'keyring.c', 'lines.c', 'noise.c',
    'seal.c', 'secret.c')
uses = [dependency('libsodium'), dependency('nettle')]

ipsec_mb = cc.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h',
    required: get_option('ipsec_mb'))
if ipsec_mb.found()
    uses += declare_dependency(dependencies: ipsec_mb, compile_args: '-DUMSG_IPSEC_MB')
endif
