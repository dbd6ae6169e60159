# SPDX-License-Identifier: BSD-3-Clause
channel_dep = declare_dependency(include_directories: lib_include)
