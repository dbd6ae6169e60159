# SPDX-License-Identifier: BSD-3-Clause
tcp_dep = declare_dependency(dependencies: inet_dep)
