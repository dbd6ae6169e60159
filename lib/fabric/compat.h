/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Differences between libfabric releases. The provider builds on the headers of 1.11 to 2.x, and a
 * build on any of them runs in all later libraries, so what was added is named here by its value.
 */
#ifndef UMSG_FABRIC_COMPAT_H
#define UMSG_FABRIC_COMPAT_H

#include <stddef.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

/* A later minor release changes nothing for a provider that does not offer what it adds. */
#define LATEST_API FI_VERSION(2, 0xffff)

/* Version 2 has dropped these, or warns of them. */
#ifndef container_of
#define container_of(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))
#endif
#define PROVIDER_SPECIFIC (1u << 31)
#define MR_MODE_BASIC 1
#define MR_MODE_SCALABLE 2

/* FI_DIFF, since 2.0. */
#define ATOMIC_DIFF (FI_MSWAP + 1)

/* An error entry has a source after this many bytes, since 1.20. */
#define ERROR_SOURCE_OFFSET (offsetof(struct fi_cq_err_entry, err_data_size) + sizeof(size_t))

#endif
