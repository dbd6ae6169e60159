/* SPDX-License-Identifier: BSD-3-Clause */
/* A completion queue. */
#ifndef UMSG_FABRIC_CQ_H
#define UMSG_FABRIC_CQ_H

#include "fabric/op.h"
#include "fabric/wait.h"

struct cq {
	struct fid_cq fid;
	struct domain *domain;
	_Atomic unsigned int users;
	struct op_list done; /* finished operations are the entries, so it cannot overflow */
	size_t entry_size;
	bool just_read; /* the last read took entries */
	struct wait wait;
	_Atomic bool signalled;
};

#endif
