/* SPDX-License-Identifier: BSD-3-Clause */
#include "unit.h"

#include <errno.h>
#include <stdlib.h>

static Suite *suite;

TCase *
unit_case(const char *name)
{
	TCase *tcase = tcase_create(name);

	if (suite == NULL)
		suite = suite_create(program_invocation_short_name);
	suite_add_tcase(suite, tcase);
	return tcase;
}

int
main(void)
{
	SRunner *runner = srunner_create(suite);

	/* EAL does not survive a fork. Without one, Check has no time limit: meson's applies. */
	srunner_set_fork_status(runner, CK_NOFORK);
	srunner_run_all(runner, CK_ENV);

	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
