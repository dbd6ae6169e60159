# SPDX-License-Identifier: BSD-3-Clause
install_data('umsg.lua', install_dir: get_option('libdir') / 'wireshark/plugins')
