/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. Reading an empty one moves every endpoint of its domain along. */
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "fabric/provider.h"

/* Empty polls between yields, on a core that others want and on one that they do not. */
#define PATIENCE_SHARED 4
#define PATIENCE_ALONE 1024
/* A yield that takes longer than this ran another thread. */
#define LONE_YIELD_NS 1500
/* The scheduler turns some yields down even on a shared core, so a few prove nothing. */
#define LONE_YIELDS 16
/* How long fi_cq_sread() polls before it sleeps. */
#define SPIN_NS 50000

/* Each format is the start of the next. */
static const size_t entry_sizes[] = {
	[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
	[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
	[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
	[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
};

/* Writes the first `size` bytes of the oldest entry, and drops it. */
static void
take_entry(struct cq *cq, void *buffer, size_t size)
{
	struct op *op = TAILQ_FIRST(&cq->done);
	struct fi_cq_tagged_entry entry = {
		.op_context = op->context,
		.flags = op->flags & ~FI_COMPLETION,
		.len = op->len,
		.data = op->data,
		.tag = op->tag,
	};

	memcpy(buffer, &entry, size);
	TAILQ_REMOVE(&cq->done, op, link);
	op_free(cq->domain, op);
}

static ssize_t
take_entries(struct cq *cq, char *buffer, size_t count, fi_addr_t *sources)
{
	struct op *op = TAILQ_FIRST(&cq->done);
	size_t taken = 0;

	if (op == NULL)
		return -FI_EAGAIN;
	if (op->error != 0)
		return -FI_EAVAIL;
	for (; taken < count && op != NULL && op->error == 0; op = TAILQ_FIRST(&cq->done)) {
		if (sources != NULL)
			sources[taken] = op->source;
		take_entry(cq, buffer + taken++ * cq->entry_size, cq->entry_size);
	}
	return (ssize_t)taken;
}

/* Returns whether the caller has polled in vain for long enough to yield. */
static bool
progress_domain(struct domain *domain)
{
	struct endpoint *ep;

	domain->idle_polls++;
	LIST_FOREACH(ep, &domain->endpoints, link)
		if (ep->enabled && progress(ep))
			domain->idle_polls = 0;
	if (domain->idle_polls <
	    (domain->lone_yields < LONE_YIELDS ? PATIENCE_SHARED : PATIENCE_ALONE))
		return false;
	domain->idle_polls = 0;
	return true;
}

/*
 * Programs spin on an empty queue. Where the engine or the peer needs this core to fill it, each
 * message would cost a time slice; where neither does, a yield only adds to the latency.
 */
static void
yield_core(struct domain *domain)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	sched_yield();
	if (clock_ns(CLOCK_MONOTONIC) - start > LONE_YIELD_NS)
		domain->lone_yields = 0;
	else if (domain->lone_yields < LONE_YIELDS)
		domain->lone_yields++;
}

static ssize_t
cq_readfrom(struct fid_cq *fid, void *buffer, size_t count, fi_addr_t *sources)
{
	struct cq *cq = container_of(fid, struct cq, fid);
	bool idle = false;
	ssize_t result;

	domain_lock(cq->domain);
	if (TAILQ_EMPTY(&cq->done) || count == 0)
		idle = progress_domain(cq->domain);
	result = take_entries(cq, buffer, count, sources);
	domain_unlock(cq->domain);
	if (idle)
		yield_core(cq->domain);
	return result;
}

static ssize_t
cq_read(struct fid_cq *fid, void *buffer, size_t count)
{
	return cq_readfrom(fid, buffer, count, NULL);
}

static ssize_t
cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct cq *cq = container_of(fid, struct cq, fid);
	ssize_t result = -FI_EAGAIN;
	struct op *op;

	domain_lock(cq->domain);
	op = TAILQ_FIRST(&cq->done);
	if (op != NULL && op->error != 0) {
		entry->olen = op->overflow;
		entry->err = entry->prov_errno = op->error;
		/* Before 1.5 the entry had no err_data_size, and err_data was not the caller's. */
		if (FI_VERSION_GE(cq->domain->fabric->fid.api_version, FI_VERSION(1, 5)))
			entry->err_data_size = 0;
		else
			entry->err_data = NULL;
		take_entry(cq, entry, sizeof(struct fi_cq_tagged_entry));
		result = 1;
	}
	domain_unlock(cq->domain);
	return result;
}

/* Called with the lock, which it lets go of while it sleeps. */
static void
sleep_until_news(struct cq *cq, int timeout_ms)
{
	struct pollfd fds[1 + ENDPOINTS_MAX] = {{.fd = cq->wakeup, .events = POLLIN}};
	unsigned int count = 1;
	struct endpoint *ep;
	eventfd_t ignored;

	LIST_FOREACH(ep, &cq->domain->endpoints, link)
		if (ep->enabled && ep->error == 0)
			fds[count++] = (struct pollfd){rte_umsg_fd(ep->umsg), POLLIN, 0};
	cq->sleepers++;
	domain_unlock(cq->domain);
	poll(fds, count, timeout_ms);
	domain_lock(cq->domain);
	/* The last sleeper clears it, so that all of them wake. */
	if (--cq->sleepers == 0 && fds[0].revents != 0)
		eventfd_read(cq->wakeup, &ignored);
}

static ssize_t
cq_sreadfrom(struct fid_cq *fid, void *buffer, size_t count, fi_addr_t *sources, const void *cond,
	     int timeout_ms)
{
	struct cq *cq = container_of(fid, struct cq, fid);
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	if (cq->wakeup < 0)
		return -FI_EINVAL;
	for (;;) {
		ssize_t result = cq_readfrom(fid, buffer, count, sources);
		uint64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - start;
		int64_t left_ms =
			timeout_ms < 0 ? INT64_MAX : timeout_ms - (int64_t)(waited_ns / 1000000);

		if (result != -FI_EAGAIN || left_ms <= 0 || atomic_exchange(&cq->signalled, false))
			return result;
		if (waited_ns < SPIN_NS)
			continue;
		domain_lock(cq->domain);
		if (TAILQ_EMPTY(&cq->done))
			sleep_until_news(cq,
					 left_ms < PROBE_INTERVAL_MS ? left_ms : PROBE_INTERVAL_MS);
		domain_unlock(cq->domain);
	}
}

static ssize_t
cq_sread(struct fid_cq *fid, void *buffer, size_t count, const void *cond, int timeout_ms)
{
	return cq_sreadfrom(fid, buffer, count, NULL, cond, timeout_ms);
}

static int
cq_signal(struct fid_cq *fid)
{
	struct cq *cq = container_of(fid, struct cq, fid);

	if (cq->wakeup < 0)
		return -FI_EINVAL;
	cq->signalled = true;
	eventfd_write(cq->wakeup, 1);
	return 0;
}

static const char *
cq_strerror(struct fid_cq *fid, int error, const void *data, char *text, size_t size)
{
	return error_text(error, text, size);
}

static int
cq_close(struct fid *fid)
{
	struct cq *cq = container_of(fid, struct cq, fid.fid);
	struct fi_cq_entry unread;

	if (cq->users > 0)
		return -FI_EBUSY;
	domain_lock(cq->domain);
	while (!TAILQ_EMPTY(&cq->done))
		take_entry(cq, &unread, sizeof(unread));
	domain_unlock(cq->domain);
	if (cq->wakeup >= 0)
		close(cq->wakeup);
	cq->domain->users--;
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = FID_OPS(cq_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_cq cq_ops = {
	.size = sizeof(cq_ops),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

int
cq_open(struct fid_domain *domain_fid, struct fi_cq_attr *attr, struct fid_cq **fid, void *context)
{
	bool waits = attr->wait_obj == FI_WAIT_UNSPEC || attr->wait_obj == FI_WAIT_YIELD;
	struct cq *cq;

	if (attr->format > FI_CQ_FORMAT_TAGGED || attr->flags & ~FI_AFFINITY)
		return -FI_EINVAL;
	if (!waits && attr->wait_obj != FI_WAIT_NONE)
		return -FI_ENOSYS;
	cq = calloc(1, sizeof(*cq));
	if (cq == NULL)
		return -FI_ENOMEM;
	cq->wakeup = waits ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
	if (waits && cq->wakeup < 0) {
		free(cq);
		return -errno;
	}
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	cq->fid = (struct fid_cq){{FI_CLASS_CQ, context, &cq_fid_ops}, &cq_ops};
	cq->entry_size = entry_sizes[attr->format];
	TAILQ_INIT(&cq->done);
	cq->domain = container_of(domain_fid, struct domain, fid);
	cq->domain->users++;
	*fid = &cq->fid;
	return 0;
}
