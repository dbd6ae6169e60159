/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/av.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/address.h"
#include "fabric/domain.h"
#include "fabric/hash.h"
#include "fabric/provider.h"

#define NO_ENTRY UINT32_MAX
#define CAPACITY_MIN 64
#define CAPACITY_MAX (1u << 30)

/* All loopback addresses with one port share a bucket. */
static uint32_t *
bucket_of(const struct av *av, const struct rte_umsg_addr *addr)
{
	uint64_t hash = address_is_loopback(addr) ? hash_word(addr->port) : hash_address(addr);

	return &av->buckets[(hash >> 32) * av->capacity >> 32];
}

static uint32_t
find(const struct av *av, const struct rte_umsg_addr *addr)
{
	uint32_t index = av->capacity > 0 ? *bucket_of(av, addr) : NO_ENTRY;

	while (index != NO_ENTRY && memcmp(&av->entries[index].addr, addr, sizeof(*addr)) != 0)
		index = av->entries[index].next;
	return index;
}

fi_addr_t
av_find(const struct av *av, const struct rte_umsg_addr *local, const struct rte_umsg_addr *from)
{
	const struct rte_umsg_addr loopback = {{IN_LOOPBACKNET}, from->port, 4, 0};
	uint32_t index = find(av, from);

	if (index != NO_ENTRY || av->capacity == 0)
		return index != NO_ENTRY ? index : FI_ADDR_NOTAVAIL;
	for (index = *bucket_of(av, &loopback); index != NO_ENTRY;
	     index = av->entries[index].next) {
		struct rte_umsg_addr sender = address_as_sender(local, &av->entries[index].addr);

		if (memcmp(&sender, from, sizeof(sender)) == 0)
			return index;
	}
	return FI_ADDR_NOTAVAIL;
}

static void
link_entry(struct av *av, uint32_t index)
{
	uint32_t *bucket = bucket_of(av, &av->entries[index].addr);

	av->entries[index].next = *bucket;
	*bucket = index;
}

static void
unlink_entry(struct av *av, uint32_t index)
{
	uint32_t *link = bucket_of(av, &av->entries[index].addr);

	while (*link != index)
		link = &av->entries[*link].next;
	*link = av->entries[index].next;
	if (index < av->first_unused)
		av->first_unused = index;
}

/* Every entry is in use. */
static bool
grow(struct av *av)
{
	size_t capacity = av->capacity > 0 ? 2 * av->capacity : CAPACITY_MIN;
	void *entries = capacity <= CAPACITY_MAX
				? reallocarray(av->entries, capacity, sizeof(*av->entries))
				: NULL;

	if (entries == NULL)
		return false;
	av->entries = entries;

	uint32_t *buckets = reallocarray(av->buckets, capacity, sizeof(*buckets));

	if (buckets == NULL)
		return false;
	av->buckets = memset(buckets, 0xff, capacity * sizeof(*buckets));
	av->capacity = capacity;
	for (uint32_t index = 0; index < av->count; index++)
		link_entry(av, index);
	return true;
}

/* A new address takes the lowest unused index, as FI_AV_TABLE promises. */
static int
insert_one(struct av *av, const void *name, fi_addr_t *given)
{
	struct rte_umsg_addr addr;

	if (!address_import(name, name_size(av->domain->family), &addr) ||
	    addr.family != av->domain->family || addr.port == 0 || !address_has_host(&addr))
		return -FI_EINVAL;

	uint32_t index = find(av, &addr);

	if (index == NO_ENTRY) {
		while (av_entry(av, av->first_unused) != NULL)
			av->first_unused++;
		if (av->first_unused == av->capacity && !grow(av))
			return -FI_ENOMEM;
		index = av->first_unused;
		av->count += index == av->count;
		av->entries[index] = (struct av_entry){.addr = addr};
		link_entry(av, index);
	}
	av->entries[index].insertions++;
	*given = index;
	return 0;
}

static int
av_insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *indexes, uint64_t flags,
	  void *context)
{
	struct av *av = container_of(fid, struct av, fid);
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return -FI_EBADFLAGS;
	domain_lock(av->domain);
	for (size_t i = 0; i < count; i++) {
		const char *name = (const char *)names + i * name_size(av->domain->family);
		fi_addr_t index = FI_ADDR_NOTAVAIL;
		int status = insert_one(av, name, &index);

		inserted += status == 0;
		if (indexes != NULL)
			indexes[i] = index;
		if (flags & FI_SYNC_ERR)
			((int *)context)[i] = -status;
	}
	domain_unlock(av->domain);
	return inserted;
}

static int
av_insertsvc(struct fid_av *fid, const char *node, const char *service, fi_addr_t *index,
	     uint64_t flags, void *context)
{
	const struct av *av = container_of(fid, struct av, fid);
	struct rte_umsg_addr addr;
	union name name;
	int status = address_resolve(node, service, 0, av->domain->family, &addr);

	if (status < 0)
		return status;
	address_export(&addr, &name, &(size_t){sizeof(name)});
	return av_insert(fid, &name, 1, index, flags, context);
}

static int
av_remove(struct fid_av *fid, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	struct av *av = container_of(fid, struct av, fid);
	int status = 0;

	if (flags != 0)
		return -FI_EBADFLAGS;
	domain_lock(av->domain);
	for (size_t i = 0; i < count; i++) {
		if (av_entry(av, indexes[i]) == NULL)
			status = -FI_EINVAL;
		else if (--av->entries[indexes[i]].insertions == 0)
			unlink_entry(av, indexes[i]);
	}
	domain_unlock(av->domain);
	return status;
}

static int
av_lookup(struct fid_av *fid, fi_addr_t index, void *name, size_t *size)
{
	struct av *av = container_of(fid, struct av, fid);
	const struct rte_umsg_addr *addr;

	domain_lock(av->domain);
	addr = av_entry(av, index);
	if (addr != NULL)
		address_export(addr, name, size);
	domain_unlock(av->domain);
	return addr != NULL ? 0 : -FI_EINVAL;
}

static const char *
av_straddr(struct fid_av *fid, const void *name, char *text, size_t *size)
{
	return address_text(name, text, size);
}

static int
av_close(struct fid *fid)
{
	struct av *av = container_of(fid, struct av, fid.fid);

	if (av->users > 0)
		return -FI_EBUSY;
	av->domain->users--;
	free(av->entries);
	free(av->buckets);
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = FID_OPS(av_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = av_insert,
	.insertsvc = av_insertsvc,
	.insertsym = UNSUPPORTED,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.av_set = UNSUPPORTED,
};

int
av_open(struct fid_domain *domain_fid, struct fi_av_attr *attr, struct fid_av **fid, void *context)
{
	struct av *av;

	if (attr->name != NULL || attr->rx_ctx_bits != 0 || attr->flags & ~FI_SYMMETRIC)
		return -FI_ENOSYS;
	av = calloc(1, sizeof(*av));
	if (av == NULL)
		return -FI_ENOMEM;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid = (struct fid_av){{FI_CLASS_AV, context, &av_fid_ops}, &av_ops};
	av->domain = container_of(domain_fid, struct domain, fid);
	av->domain->users++;
	*fid = &av->fid;
	return 0;
}
