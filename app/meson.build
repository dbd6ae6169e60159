# SPDX-License-Identifier: BSD-3-Clause
foreach folder : ['umsgd', 'umsg', 'umsg-perf', 'umsg-replay', 'wireshark']
    subdir(folder)
endforeach
