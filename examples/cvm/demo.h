/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef CVM_DEMO_H
#define CVM_DEMO_H

#include <err.h>
#include <stdlib.h>

#include "cvm.h"

static inline void
must(int status)
{
	if (status < 0)
		errx(EXIT_FAILURE, "%s", cvm_error());
}

/* Each joins, works and leaves. Member 0 prints the result. */
void relax(struct cvm_conf conf, unsigned int side, unsigned int rounds);
void count(struct cvm_conf conf, unsigned int rounds);
void time_faults(struct cvm_conf conf, unsigned int rounds);

#endif
