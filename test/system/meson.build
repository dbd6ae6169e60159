# SPDX-License-Identifier: BSD-3-Clause
# Programs that the pytest files start. The tests themselves run from devtools/test.sh.
executable('bridge', 'programs/bridge.c', dependencies: [bsd, pcap])
executable('traffic', 'programs/traffic.c', dependencies: [bsd, umsg_dep], build_by_default: false)
