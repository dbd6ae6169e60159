/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The format in which a node hands its state to its successor, which may be another release.
 *
 *   section  its tag as a number, its length as 4 bytes with the lowest first, and its content:
 *            either sections or fields
 *   number   7 bits in each byte, the lowest first; the top bit says that another byte follows
 *
 * Each module numbers the tags inside its own section. A later release may add fields at the end
 * of a section, and sections from SAVED_OPTIONAL up: an earlier one skips those. It refuses any
 * other tag that it does not know.
 *
 * What is loaded is untrusted. The first error sticks, and from then on every number reads as 0,
 * so a loader reads a section's fields, and then checks once before it uses them.
 */
#ifndef UMSG_BASE_SAVED_H
#define UMSG_BASE_SAVED_H

#include "base/address.h"

/* Raised only for a change that an earlier release could neither skip nor refuse by itself. */
#define SAVED_VERSION 1
#define SAVED_OPTIONAL 64

/* Pages that core dumps leave out, for state has keys in it; or NULL. munmap() frees them. */
uint8_t *saved_memory(size_t size);

/* All zeros is an empty one. */
struct saver {
	uint8_t *bytes;
	size_t len, size;
	int *fds; /* that go with the bytes; they stay their owners' */
	size_t fd_count, fd_size;
	bool failed; /* for want of memory */
};

void saver_free(struct saver *saver);

/* Returns what save_end() needs. */
size_t save_begin(struct saver *saver, unsigned int tag);
void save_end(struct saver *saver, size_t section);

void save_number(struct saver *saver, uint64_t number);
/* With no length, which the loader must know. */
void save_bytes(struct saver *saver, const void *bytes, size_t len);
void save_text(struct saver *saver, const char *text);
void save_address(struct saver *saver, const struct ip_address *address);
void save_fd(struct saver *saver, int fd); /* takes -1 */

/* All that one saver wrote. */
struct saved {
	const uint8_t *bytes;
	size_t len;
	int *fds; /* -1 once taken */
	size_t fd_count;
	uint64_t now;      /* on the clock that the saved times go by */
	const char *error; /* a constant */
	size_t error_at;
};

/* What is left to read of one section. */
struct loader {
	struct saved *saved;
	const uint8_t *at, *end;
};

static inline struct loader
load_whole(struct saved *saved)
{
	return (struct loader){saved, saved->bytes, saved->bytes + saved->len};
}

static inline bool
load_ok(const struct loader *loader)
{
	return loader->saved->error == NULL;
}

/* Whether there is more, such as a field that an earlier release did not write. */
static inline bool
load_more(const struct loader *loader)
{
	return loader->at < loader->end && load_ok(loader);
}

void load_fail(const struct loader *loader, const char *error);

/* Returns whether the condition holds and there has been no error. */
static inline bool
load_check(const struct loader *loader, bool condition, const char *error)
{
	if (!condition)
		load_fail(loader, error);
	return condition && load_ok(loader);
}

/* For a section of sections. These two look through it without moving on. */
void load_known(const struct loader *loader, unsigned int last_tag);
struct loader load_section(const struct loader *loader, unsigned int tag);

/* Moves past the next section with this tag, or returns false. */
bool load_next(struct loader *loader, unsigned int tag, struct loader *section);

#define LOAD_EACH(section, loader, tag)                                                            \
	for (struct loader rest_ = *(loader), (section); load_next(&rest_, tag, &(section));)

/* The section that comes next among fields. */
struct loader load_inner(struct loader *loader);

uint64_t load_number(struct loader *loader, uint64_t max);
/* Returns them where they lie, or NULL. */
const uint8_t *load_span(struct loader *loader, size_t len);
void load_bytes(struct loader *loader, void *to, size_t len);
void load_text(struct loader *loader, char *to, size_t size);
struct ip_address load_address(struct loader *loader);
/* Returns a descriptor that is now the caller's, or -1. */
int load_fd(struct loader *loader, bool required);

static inline bool
load_flag(struct loader *loader)
{
	return load_number(loader, 1) != 0;
}

static inline uint16_t
load_u16(struct loader *loader)
{
	return load_number(loader, UINT16_MAX);
}

static inline uint32_t
load_u32(struct loader *loader)
{
	return load_number(loader, UINT32_MAX);
}

static inline uint64_t
load_u64(struct loader *loader)
{
	return load_number(loader, UINT64_MAX);
}

static inline uint64_t
load_past(struct loader *loader)
{
	return load_number(loader, loader->saved->now);
}

#endif
