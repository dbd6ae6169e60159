/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/iov.h"

#include <limits.h>
#include <string.h>

#include "fabric/compat.h"

unsigned int
iov_slice(const struct iovec *iov, size_t offset, size_t len, struct iovec *slice)
{
	unsigned int count = 0;

	for (; len > 0; iov++) {
		size_t part;

		if (offset >= iov->iov_len) {
			offset -= iov->iov_len;
			continue;
		}
		part = iov->iov_len - offset < len ? iov->iov_len - offset : len;
		/* A region can start at NULL, to cover all memory. */
		slice[count++] = (struct iovec){(void *)((uintptr_t)iov->iov_base + offset), part};
		len -= part;
		offset = 0;
	}
	return count;
}

void
iov_fill(const struct iovec *iov, size_t offset, const char *bytes, size_t len)
{
	struct iovec slice[IOV_LIMIT];
	unsigned int count = iov_slice(iov, offset, len, slice);

	for (unsigned int i = 0; i < count; i++) {
		memcpy(slice[i].iov_base, bytes, slice[i].iov_len);
		bytes += slice[i].iov_len;
	}
}

void
iov_gather(char *bytes, const struct iovec *iov, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (iov[i].iov_len > 0)
			bytes = mempcpy(bytes, iov[i].iov_base, iov[i].iov_len);
}

int
iov_measure(const struct iovec *iov, size_t count, size_t *len)
{
	*len = 0;
	if (count > IOV_LIMIT)
		return -FI_EINVAL;
	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(*len, iov[i].iov_len, len) || *len > SSIZE_MAX)
			return -FI_EMSGSIZE;
	return 0;
}
