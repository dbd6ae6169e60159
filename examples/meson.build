# SPDX-License-Identifier: BSD-3-Clause
executable('hello', 'hello.c', dependencies: umsg_dep)
executable('epoll_echo', 'epoll_echo.c', dependencies: umsg_dep)
executable('http_server', 'http_server.c', dependencies: umsg_dep)
executable('inline_ping', 'inline_ping.c', dependencies: pmd_dep)
subdir('cvm')
subdir('kv')
subdir('netmem')
