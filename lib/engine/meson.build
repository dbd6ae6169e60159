# SPDX-License-Identifier: BSD-3-Clause
engine_dep = declare_dependency(dependencies: [channel_dep, inet_dep, tcp_dep])
