/* SPDX-License-Identifier: BSD-3-Clause */
/* Polling all endpoints of a domain, without keeping the core from those who need it. */
#ifndef UMSG_FABRIC_SPIN_H
#define UMSG_FABRIC_SPIN_H

#include "fabric/domain.h"

/* Returns whether the caller has polled in vain for long enough to yield_core(). */
bool progress_domain(struct domain *domain);
/* Call it without the lock. */
void yield_core(struct domain *domain);

#endif
