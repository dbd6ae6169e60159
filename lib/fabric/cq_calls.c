/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. Reading an empty one moves every endpoint of its domain along. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/calls.h"
#include "fabric/completion.h"
#include "fabric/cq.h"
#include "fabric/provider.h"
#include "fabric/sleep.h"
#include "fabric/spin.h"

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
		.flags = op->flags & ~(FI_COMPLETION | FI_PEEK),
		.len = op->len,
		.buf = op->buffer != NULL ? op->iov[0].iov_base : NULL,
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

static ssize_t
cq_readfrom(struct fid_cq *fid, void *buffer, size_t count, fi_addr_t *sources)
{
	struct cq *cq = container_of(fid, struct cq, fid);
	bool idle = false;
	ssize_t result;

	domain_lock(cq->domain);
	/* MPI reads until the queue is empty before it acts on an entry, so that read is quick. */
	if (count == 0 || (TAILQ_EMPTY(&cq->done) && !cq->just_read))
		idle = progress_domain(cq->domain);
	result = take_entries(cq, buffer, count, sources);
	cq->just_read = result > 0;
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

static int
public_error(int error)
{
	switch (error) {
	case REFUSED_KEY:
	case REFUSED_RANGE:
	case REFUSED_RIGHTS:
		return FI_EACCES;
	case REFUSED_ATOMIC:
		return FI_EINVAL;
	case REFUSED_BUSY:
		return FI_ENOSPC;
	default:
		return error;
	}
}

/* The entry has grown twice, and the caller's is as long as its version of the API says. */
static void
describe_error(const struct op *op, uint32_t version, struct fi_cq_err_entry *entry)
{
	const fi_addr_t no_source = FI_ADDR_NOTAVAIL;

	entry->olen = op->overflow;
	entry->err = public_error(op->error);
	entry->prov_errno = op->error;
	if (FI_VERSION_LT(version, FI_VERSION(1, 5)) || entry->err_data_size == 0)
		entry->err_data = NULL;
	else
		entry->err_data_size = 0;
	if (FI_VERSION_GE(version, FI_VERSION(1, 20)))
		memcpy((char *)entry + ERROR_SOURCE_OFFSET, &no_source, sizeof(no_source));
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
		describe_error(op, cq->domain->fabric->fid.api_version, entry);
		take_entry(cq, entry, sizeof(struct fi_cq_tagged_entry));
		result = 1;
	}
	domain_unlock(cq->domain);
	return result;
}

static bool
has_news(void *argument)
{
	const struct cq *cq = argument;

	return !TAILQ_EMPTY(&cq->done) || cq->signalled;
}

static ssize_t
cq_sreadfrom(struct fid_cq *fid, void *buffer, size_t count, fi_addr_t *sources, const void *cond,
	     int timeout_ms)
{
	struct cq *cq = container_of(fid, struct cq, fid);
	ssize_t result;

	if (cq->wait.wakeup < 0)
		return -FI_EINVAL;
	domain_lock(cq->domain);
	wait_until(&cq->wait, has_news, cq, timeout_ms, true);
	result = take_entries(cq, buffer, count, sources);
	if (result == -FI_EAGAIN)
		cq->signalled = false;
	domain_unlock(cq->domain);
	return result;
}

int
cq_trywait(struct fid *fid)
{
	struct cq *cq = container_of(fid, struct cq, fid.fid);
	int status = wait_try(&cq->wait, has_news, cq);

	/* Arming may have cleared the descriptor of a signal that came meanwhile. */
	return atomic_exchange(&cq->signalled, false) && status == 0 ? -FI_EAGAIN : status;
}

static int
cq_control(struct fid *fid, int command, void *argument)
{
	return wait_control(&container_of(fid, struct cq, fid.fid)->wait, command, argument);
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

	if (cq->wait.wakeup < 0)
		return -FI_EINVAL;
	cq->signalled = true;
	eventfd_write(cq->wait.wakeup, 1);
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
	wait_close(&cq->wait);
	cq->domain->users--;
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = FID_OPS(cq_close, UNSUPPORTED, cq_control);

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
	struct domain *domain = container_of(domain_fid, struct domain, fid);
	struct cq *cq;
	int status;

	if (attr->format > FI_CQ_FORMAT_TAGGED || attr->flags & ~FI_AFFINITY)
		return -FI_EINVAL;
	cq = calloc(1, sizeof(*cq));
	if (cq == NULL)
		return -FI_ENOMEM;
	status = wait_open(&cq->wait, domain, attr->wait_obj);
	if (status < 0) {
		free(cq);
		return status;
	}
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	cq->fid = (struct fid_cq){{FI_CLASS_CQ, context, &cq_fid_ops}, &cq_ops};
	cq->entry_size = entry_sizes[attr->format];
	TAILQ_INIT(&cq->done);
	cq->domain = domain;
	cq->domain->users++;
	*fid = &cq->fid;
	return 0;
}
