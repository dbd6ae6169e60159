/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files *_calls.c, which fill in libfabric's tables of calls, give to each other. */
#ifndef UMSG_FABRIC_CALLS_H
#define UMSG_FABRIC_CALLS_H

#include "fabric/compat.h"

extern struct fi_ops_msg msg_calls;
extern struct fi_ops_tagged tagged_calls;
extern struct fi_ops_rma rma_calls;
extern struct fi_ops_atomic atomic_calls;
extern struct fi_ops_mr region_calls;

int atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
		 struct fi_atomic_attr *attr, uint64_t flags);

int cq_open(struct fid_domain *domain_fid, struct fi_cq_attr *attr, struct fid_cq **fid,
	    void *context);
int cq_trywait(struct fid *fid);
int counter_open(struct fid_domain *domain_fid, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		 void *context);
int counter_trywait(struct fid *fid);
int eq_open(struct fid_fabric *fabric_fid, struct fi_eq_attr *attr, struct fid_eq **fid,
	    void *context);
int eq_trywait(struct fid *fid);
int endpoint_open(struct fid_domain *domain_fid, struct fi_info *info, struct fid_ep **fid,
		  void *context);

#endif
