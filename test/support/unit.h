/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_TEST_UNIT_H
#define UMSG_TEST_UNIT_H

#include <check.h>

/* Returns a new test case in the program's suite. CK_RUN_CASE=name runs it alone. */
TCase *unit_case(const char *name);

/* Opens the block in which a file adds its tests to `tcase`. */
#define UNIT_TESTS(name)                                                                           \
	static void add_tests(TCase *tcase);                                                       \
	__attribute__((constructor)) static void register_tests(void)                              \
	{                                                                                          \
		add_tests(unit_case(name));                                                        \
	}                                                                                          \
	static void add_tests(TCase *tcase)

#endif
