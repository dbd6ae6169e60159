/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/secret.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool
secret_hide(void *memory, size_t size)
{
	const size_t before = (uintptr_t)memory % getpagesize();

	return madvise((char *)memory - before, before + size, MADV_DONTDUMP) == 0;
}

void *
secret_alloc(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	if (secret_hide(memory, size))
		return memory;
	munmap(memory, size);
	return NULL;
}

void
secret_free(void *memory, size_t size)
{
	if (memory == NULL)
		return;
	explicit_bzero(memory, size);
	munmap(memory, size);
}

bool
secret_hide_stack(void)
{
	pthread_attr_t attributes;
	void *stack;
	size_t size;

	if (pthread_getattr_np(pthread_self(), &attributes) != 0)
		return false;

	bool hidden =
		pthread_attr_getstack(&attributes, &stack, &size) == 0 && secret_hide(stack, size);

	pthread_attr_destroy(&attributes);
	return hidden;
}
