/* SPDX-License-Identifier: BSD-3-Clause */
#include "holes.h"

#include <signal.h>
#include <sys/mman.h>

#include "channel/channel.h"

/* The kernel usually allows a process fewer. */
#define MAPPINGS_MAX 65536

/* Each is 0, or an address plus its number of hugepages: the handler reads it as one word. */
static uintptr_t mappings[MAPPINGS_MAX];
static unsigned int touched;

static uintptr_t
base_of(uintptr_t mapping)
{
	return mapping - mapping % CHANNEL_SIZE_UNIT;
}

static void
fill_hole(int number, siginfo_t *info, void *context __attribute__((unused)))
{
	for (unsigned int i = 0; info->si_code > 0 && i < MAPPINGS_MAX; i++) {
		uintptr_t mapping = __atomic_load_n(&mappings[i], __ATOMIC_RELAXED);
		size_t size = mapping % CHANNEL_SIZE_UNIT * CHANNEL_SIZE_UNIT;

		if ((uintptr_t)info->si_addr - base_of(mapping) < size &&
		    mmap((void *)base_of(mapping), size, PROT_READ | PROT_WRITE,
			 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			 0) != MAP_FAILED)
			return;
	}
	signal(number, SIG_DFL);
	raise(number);
}

void
holes_handle_signal(void)
{
	sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = fill_hole, .sa_flags = SA_SIGINFO},
		  NULL);
}

bool
holes_expect(void *base, size_t size)
{
	unsigned int i = 0;

	while (i < touched && mappings[i] != 0)
		i++;
	if (i == MAPPINGS_MAX)
		return false;
	touched += i == touched;
	__atomic_store_n(&mappings[i], (uintptr_t)base + size / CHANNEL_SIZE_UNIT,
			 __ATOMIC_RELAXED);
	return true;
}

void
holes_forget(const void *base)
{
	for (unsigned int i = 0; i < touched; i++) {
		if (base_of(mappings[i]) == (uintptr_t)base)
			__atomic_store_n(&mappings[i], 0, __ATOMIC_RELAXED);
	}
}
