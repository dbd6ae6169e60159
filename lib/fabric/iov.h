/* SPDX-License-Identifier: BSD-3-Clause */
/* A caller's buffer, as a list of pieces. */
#ifndef UMSG_FABRIC_IOV_H
#define UMSG_FABRIC_IOV_H

#include <stddef.h>
#include <sys/uio.h>

#define IOV_LIMIT 4
#define ONE_PIECE(buffer, len) (&(struct iovec){(void *)(buffer), (len)})

/* Describes part of a list's bytes in no more pieces than it has, and returns how many. */
unsigned int iov_slice(const struct iovec *iov, size_t offset, size_t len, struct iovec *slice);
void iov_fill(const struct iovec *iov, size_t offset, const char *bytes, size_t len);
void iov_gather(char *bytes, const struct iovec *iov, unsigned int count);
/* Sums the lengths of a caller's list. Returns 0, -FI_EINVAL or -FI_EMSGSIZE. */
int iov_measure(const struct iovec *iov, size_t count, size_t *len);

#endif
