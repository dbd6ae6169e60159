# SPDX-License-Identifier: BSD-3-Clause
configure_file(input: 'umsgd@.service.in', output: 'umsgd@.service',
    configuration: {
        'bindir': get_option('prefix') / get_option('bindir'),
        'sysconfdir': get_option('prefix') / get_option('sysconfdir'),
    },
    install_dir: 'lib/systemd/system')
install_data('umsg.sysusers', rename: 'umsg.conf', install_dir: 'lib/sysusers.d')
