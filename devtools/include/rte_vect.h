/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's rte_vect.h reads the intrinsics of every x86 extension, which takes most of the time that
 * a file needs to compile or to be linted. Without AVX it uses none past SSE 4, so the others'
 * include guards are set while it is read. A file that wants them includes <immintrin.h> itself.
 */
#if defined(__x86_64__) && !defined(__AVX__)
#include <smmintrin.h>
#pragma push_macro("_X86INTRIN_H_INCLUDED")
#pragma push_macro("__IMMINTRIN_H")
#define _X86INTRIN_H_INCLUDED /* gcc's */
#define __IMMINTRIN_H         /* clang's */
#include_next <rte_vect.h>
#pragma pop_macro("__IMMINTRIN_H")
#pragma pop_macro("_X86INTRIN_H_INCLUDED")
#else
#include_next <rte_vect.h>
#endif
