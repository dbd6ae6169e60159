/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/saved.h"

#include <stdlib.h>
#include <sys/mman.h>

#define NUMBER_LEN_MAX 10
#define MORE 0x80u
#define FIRST_SIZE 4096

uint8_t *
saved_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTDUMP);
	return memory;
}

void
saver_free(struct saver *saver)
{
	if (saver->bytes != NULL)
		munmap(saver->bytes, saver->size);
	free(saver->fds);
	*saver = (struct saver){0};
}

static bool
make_room(struct saver *saver, size_t len)
{
	if (saver->size - saver->len >= len)
		return true;

	size_t size = 2 * (saver->len + len) + FIRST_SIZE;
	uint8_t *bytes = saver->bytes == NULL
				 ? saved_memory(size)
				 : mremap(saver->bytes, saver->size, size, MREMAP_MAYMOVE);

	if (bytes == NULL || bytes == MAP_FAILED) {
		saver->failed = true;
		return false;
	}
	saver->bytes = bytes;
	saver->size = size;
	return true;
}

void
save_number(struct saver *saver, uint64_t number)
{
	if (!make_room(saver, NUMBER_LEN_MAX))
		return;

	uint8_t *at = saver->bytes + saver->len;

	for (; number >= MORE; number /= MORE)
		*at++ = number | MORE;
	*at++ = number;
	saver->len = at - saver->bytes;
}

void
save_bytes(struct saver *saver, const void *bytes, size_t len)
{
	if (len == 0 || !make_room(saver, len))
		return;
	memcpy(saver->bytes + saver->len, bytes, len);
	saver->len += len;
}

size_t
save_begin(struct saver *saver, unsigned int tag)
{
	save_number(saver, tag);
	save_bytes(saver, &(rte_le32_t){0}, sizeof(rte_le32_t));
	return saver->len;
}

void
save_end(struct saver *saver, size_t section)
{
	const rte_le32_t len = rte_cpu_to_le_32(saver->len - section);

	saver->failed |= saver->len - section > UINT32_MAX;
	if (!saver->failed)
		memcpy(saver->bytes + section - sizeof(len), &len, sizeof(len));
}

void
save_text(struct saver *saver, const char *text)
{
	save_number(saver, strlen(text));
	save_bytes(saver, text, strlen(text));
}

static size_t
address_len(unsigned int family)
{
	return family == 6 ? IPV6_ADDRESS_LEN : family == 4 ? sizeof(rte_be32_t) : 0;
}

void
save_address(struct saver *saver, const struct ip_address *address)
{
	save_number(saver, address->family);
	save_bytes(saver, address->bytes, address_len(address->family));
}

/* As its place in the list, from 1. */
void
save_fd(struct saver *saver, int fd)
{
	if (fd >= 0 && saver->fd_count == saver->fd_size) {
		size_t size = 2 * saver->fd_size + FIRST_SIZE;
		int *fds = reallocarray(saver->fds, size, sizeof(*fds));

		if (fds == NULL) {
			saver->failed = true;
			return;
		}
		saver->fds = fds;
		saver->fd_size = size;
	}
	if (fd >= 0)
		saver->fds[saver->fd_count++] = fd;
	save_number(saver, fd >= 0 ? saver->fd_count : 0);
}

void
load_fail(const struct loader *loader, const char *error)
{
	if (!load_ok(loader))
		return;
	loader->saved->error = error;
	loader->saved->error_at = loader->at - loader->saved->bytes;
}

const uint8_t *
load_span(struct loader *loader, size_t len)
{
	if (!load_check(loader, len <= (size_t)(loader->end - loader->at),
			"a section ends too soon"))
		return NULL;
	loader->at += len;
	return loader->at - len;
}

uint64_t
load_number(struct loader *loader, uint64_t max)
{
	uint64_t number = 0;

	for (unsigned int shift = 0;; shift += 7) {
		const uint8_t *byte = load_span(loader, 1);

		if (byte == NULL ||
		    !load_check(loader, shift < 63 || *byte <= 1, "a number is too long"))
			return 0;
		number |= (uint64_t)(*byte % MORE) << shift;
		if (*byte < MORE)
			break;
	}
	return load_check(loader, number <= max, "a number is out of range") ? number : 0;
}

void
load_bytes(struct loader *loader, void *to, size_t len)
{
	const uint8_t *bytes = load_span(loader, len);

	if (bytes != NULL)
		memcpy(to, bytes, len);
	else
		memset(to, 0, len);
}

void
load_text(struct loader *loader, char *to, size_t size)
{
	size_t len = load_number(loader, size - 1);

	load_bytes(loader, to, len);
	to[len] = '\0';
}

struct ip_address
load_address(struct loader *loader)
{
	struct ip_address address = {.family = load_number(loader, 6)};
	size_t len = address_len(address.family);

	load_check(loader, address.family == 0 || len != 0, "an address is of no known family");
	load_bytes(loader, address.bytes, len);
	return load_ok(loader) ? address : (struct ip_address){0};
}

int
load_fd(struct loader *loader, bool required)
{
	size_t place = load_number(loader, loader->saved->fd_count);
	int fd = place != 0 ? loader->saved->fds[place - 1] : -1;

	if (place != 0)
		loader->saved->fds[place - 1] = -1;
	load_check(loader, fd >= 0 || (place == 0 && !required), "a descriptor is missing");
	return fd;
}

static unsigned int
take_section(struct loader *loader, struct loader *section)
{
	unsigned int tag = load_u32(loader);
	rte_le32_t len;

	load_bytes(loader, &len, sizeof(len));
	*section = (struct loader){loader->saved, loader->at, loader->at};
	if (load_span(loader, rte_le_to_cpu_32(len)) != NULL)
		section->end = loader->at;
	return tag;
}

struct loader
load_inner(struct loader *loader)
{
	struct loader section;

	take_section(loader, &section);
	return section;
}

bool
load_next(struct loader *loader, unsigned int tag, struct loader *section)
{
	while (load_more(loader)) {
		if (take_section(loader, section) == tag)
			return load_ok(loader);
	}
	return false;
}

struct loader
load_section(const struct loader *loader, unsigned int tag)
{
	struct loader rest = *loader, section;

	if (load_next(&rest, tag, &section))
		return section;
	load_fail(loader, "a section is missing");
	return (struct loader){loader->saved, loader->at, loader->at};
}

void
load_known(const struct loader *loader, unsigned int last_tag)
{
	for (struct loader rest = *loader, section; load_more(&rest);) {
		unsigned int tag = take_section(&rest, &section);

		load_check(&section, (tag != 0 && tag <= last_tag) || tag >= SAVED_OPTIONAL,
			   "it has a kind of section that this release does not know");
	}
}
