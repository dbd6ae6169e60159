/* SPDX-License-Identifier: BSD-3-Clause */
/* Address vectors. A name is a sockaddr_in with the node's IP and a native umsg port. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/provider.h"

int
address_resolve(const char *node, const char *service, uint64_t flags, struct sockaddr_in *in)
{
	int numeric = flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0;
	struct addrinfo wanted = {.ai_family = AF_INET, .ai_flags = AI_PASSIVE | numeric};
	struct addrinfo *found;

	if (getaddrinfo(node, service, &wanted, &found) != 0)
		return -FI_EINVAL;
	memcpy(in, found->ai_addr, sizeof(*in));
	freeaddrinfo(found);
	return 0;
}

bool
address_import(const void *name, struct rte_umsg_addr *addr)
{
	struct sockaddr_in in;

	memcpy(&in, name, sizeof(in));
	*addr = (struct rte_umsg_addr){.port = ntohs(in.sin_port), .family = 4};
	memcpy(addr->ip, &in.sin_addr, sizeof(in.sin_addr));
	return in.sin_family == AF_INET;
}

int
address_export(const struct rte_umsg_addr *addr, void *name, size_t *size)
{
	struct sockaddr_in in = {.sin_family = AF_INET, .sin_port = htons(addr->port)};
	size_t room = *size;

	memcpy(&in.sin_addr, addr->ip, sizeof(in.sin_addr));
	if (room > 0)
		memcpy(name, &in, room < sizeof(in) ? room : sizeof(in));
	*size = sizeof(in);
	return room < sizeof(in) ? -FI_ETOOSMALL : 0;
}

struct rte_umsg_addr
address_as_sender(const struct endpoint *ep, const struct rte_umsg_addr *addr)
{
	struct rte_umsg_addr sender = addr->ip[0] == IN_LOOPBACKNET ? ep->local : *addr;

	sender.port = addr->port;
	return sender;
}

static bool
names_peer(const struct endpoint *ep, fi_addr_t index, const struct peer *peer)
{
	struct rte_umsg_addr sender = address_as_sender(ep, &ep->av->entries[index]);

	return memcmp(&sender, &peer->addr, sizeof(sender)) == 0;
}

fi_addr_t
av_find(const struct endpoint *ep, const struct peer *peer)
{
	if (peer->fi_addr < ep->av->count && names_peer(ep, peer->fi_addr, peer))
		return peer->fi_addr;
	for (size_t i = 0; i < ep->av->count; i++)
		if (names_peer(ep, i, peer))
			return i;
	return FI_ADDR_NOTAVAIL;
}

/* Takes the lowest unused index, as FI_AV_TABLE promises. */
static int
insert_one(struct av *av, const void *name, fi_addr_t *index)
{
	struct rte_umsg_addr addr;

	if (!address_import(name, &addr) || addr.port == 0 || memcmp(addr.ip, "\0\0\0", 4) == 0)
		return -FI_EINVAL;
	while (av->first_unused < av->count && av->entries[av->first_unused].port != 0)
		av->first_unused++;
	if (av->first_unused == av->capacity) {
		size_t capacity = av->capacity > 0 ? 2 * av->capacity : 64;
		void *entries = reallocarray(av->entries, capacity, sizeof(addr));

		if (entries == NULL)
			return -FI_ENOMEM;
		av->entries = entries;
		av->capacity = capacity;
	}
	if (av->first_unused == av->count)
		av->count++;
	av->entries[av->first_unused] = addr;
	*index = av->first_unused;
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
		const char *name = (const char *)names + i * sizeof(struct sockaddr_in);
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
	struct sockaddr_in name;
	int status = address_resolve(node, service, 0, &name);

	return status < 0 ? status : av_insert(fid, &name, 1, index, flags, context);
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
		if (av_entry(av, indexes[i]) == NULL) {
			status = -FI_EINVAL;
			continue;
		}
		av->entries[indexes[i]].port = 0;
		if (indexes[i] < av->first_unused)
			av->first_unused = indexes[i];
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
	char plain[RTE_UMSG_ADDR_STRLEN] = "";
	struct rte_umsg_addr addr;

	if (address_import(name, &addr))
		rte_umsg_addr_format(&addr, plain, sizeof(plain));
	*size = snprintf(text, *size, "fi_sockaddr_in://%s", plain) + 1;
	return text;
}

static int
av_close(struct fid *fid)
{
	struct av *av = container_of(fid, struct av, fid.fid);

	if (av->users > 0)
		return -FI_EBUSY;
	av->domain->users--;
	free(av->entries);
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
