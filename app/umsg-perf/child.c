/* SPDX-License-Identifier: BSD-3-Clause */
#include "child.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define US_PER_MS 1000

bool
child_start(struct child *child)
{
	*child = (struct child){.complaints = memfd_create("complaints", MFD_CLOEXEC)};
	if (child->complaints < 0 || fflush(stdout) != 0 || (child->pid = fork()) < 0)
		err(1, "cannot start a process");
	if (child->pid != 0)
		return false;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(child->complaints, STDERR_FILENO);
	return true;
}

/* The first line that it wrote, less the program's name that err() puts there. */
static void
note_cause(struct child *child, int status)
{
	size_t name = strlen(program_invocation_short_name) + strlen(": ");

	if (WIFSIGNALED(status))
		snprintf(child->cause, CAUSE_MAX, "%s",
			 WTERMSIG(status) == SIGALRM ? "stuck: a round did not end"
						     : strsignal(WTERMSIG(status)));
	else if (pread(child->complaints, child->cause, CAUSE_MAX - 1, (off_t)name) <= 0)
		snprintf(child->cause, CAUSE_MAX, "exit status %d", WEXITSTATUS(status));
	child->cause[strcspn(child->cause, "\n")] = '\0';
}

bool
child_wait(struct child *child, int timeout_ms)
{
	int status = 0;

	if (child->pid == 0)
		return true;
	while (waitpid(child->pid, &status, timeout_ms < 0 ? 0 : WNOHANG) == 0) {
		if (timeout_ms-- == 0)
			return false;
		usleep(US_PER_MS);
	}
	if (status != 0)
		note_cause(child, status);
	close(child->complaints);
	child->pid = 0;
	return true;
}
