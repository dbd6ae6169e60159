/* SPDX-License-Identifier: BSD-3-Clause */
/* What differs between the DPDK releases that the driver builds on. */
#ifndef UMSG_DRIVER_COMPAT_H
#define UMSG_DRIVER_COMPAT_H

#include <pthread.h>

#include <rte_lcore.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)

typedef rte_thread_t compat_thread;
typedef uint32_t compat_thread_result;
#define compat_thread_create(thread, name, run, arg)                                               \
	rte_thread_create_control(thread, name, run, arg)
#define compat_thread_join(thread) rte_thread_join(thread, NULL)
#define compat_tel_add_uint rte_tel_data_add_dict_uint

#else

typedef pthread_t compat_thread;
typedef void *compat_thread_result;
#define compat_thread_create(thread, name, run, arg)                                               \
	rte_ctrl_thread_create(thread, name, NULL, run, arg)
#define compat_thread_join(thread) pthread_join(thread, NULL)
#define compat_tel_add_uint rte_tel_data_add_dict_u64

#endif

#endif
