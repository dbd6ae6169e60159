/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/memfd.h>

#include "holes.h"

static int
create(struct memory *memory, size_t size, unsigned int flags, bool kept)
{
	/* With a seal of its own, the client could keep a successor out. */
	const int seals = F_SEAL_SHRINK | F_SEAL_GROW | (kept ? F_SEAL_SEAL : 0);
	int fd = memfd_create("umsg", MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);
	void *base = MAP_FAILED;

	if (fd < 0)
		return errno == EMFILE || errno == ENFILE ? -EMFILE : -ENOMEM;
	if (ftruncate(fd, size) == 0 && fcntl(fd, F_ADD_SEALS, seals) == 0)
		base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED) {
		close(fd);
		return -ENOMEM;
	}
	*memory = (struct memory){
		.base = base, .size = size, .fd = fd, .hugepages = flags != 0, .kept = kept};
	return 0;
}

int
memory_create(struct memory *memory, size_t size, bool on_demand, bool kept)
{
	/* Mapping hugepages reserves them, or fails. */
	if (!on_demand && create(memory, size, MFD_HUGETLB | MFD_HUGE_2MB, kept) == 0)
		return 0;
	return create(memory, size, 0, kept);
}

static int
expect_holes(const struct memory *memory)
{
	return !memory->hugepages || holes_expect(memory->base, memory->size) ? 0 : -ENOMEM;
}

int
memory_inherit(struct memory *memory)
{
	const int seals = fcntl(memory->fd, F_GET_SEALS);
	struct stat status;

	if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(memory->fd, &status) < 0 ||
	    (size_t)status.st_size != memory->size)
		return -EBADMSG;

	/* The pages are reserved already, but for those that the client has given back. */
	void *base = mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
			  memory->fd, 0);

	if (base == MAP_FAILED)
		return -errno;
	memory->base = base;
	memory->kept = true;
	return memory->sealed ? expect_holes(memory) : 0;
}

int
memory_seal(struct memory *memory)
{
	if (memory->kept) {
		memory->sealed = true;
		return expect_holes(memory);
	}
	/* A hole punched in hugepages gives them back, and touching it may then raise SIGBUS. */
	if (fcntl(memory->fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) < 0)
		return -EBADMSG;
	if (memory->hugepages) {
		/* Another mapping reserves again whatever was punched before the seal. */
		void *again = mmap(NULL, memory->size, PROT_READ, MAP_SHARED, memory->fd, 0);

		if (again == MAP_FAILED)
			return -ENOMEM;
		munmap(again, memory->size);
	}
	close(memory->fd);
	memory->fd = -1;
	memory->sealed = true;
	return 0;
}

void
memory_free(struct memory *memory)
{
	if (memory->base == NULL)
		return;
	if (memory->hugepages && memory->sealed && memory->kept)
		holes_forget(memory->base);
	munmap(memory->base, memory->size);
	if (memory->fd >= 0)
		close(memory->fd);
	*memory = (struct memory){0};
}
