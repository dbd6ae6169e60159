/* SPDX-License-Identifier: BSD-3-Clause */
/* libfabric's nine ways to read and write a peer's memory, reduced to one. */
#include "fabric/admit.h"
#include "fabric/calls.h"
#include "fabric/send.h"

#define RMA_FLAGS (SEND_OP_FLAGS | FI_REMOTE_CQ_DATA | FI_MORE | FI_RMA)

static int
request(struct endpoint *ep, struct peer *peer, const struct fi_msg_rma *msg, size_t len,
	uint64_t flags)
{
	const struct fi_msg_tagged local = {
		.msg_iov = msg->msg_iov, .iov_count = msg->iov_count, .context = msg->context};
	struct op *op = op_start(&ep->domain->sends, &local, len, flags);
	struct wire header = wire_with_data(msg->data, flags);

	if (op == NULL)
		return -FI_EAGAIN;
	header.key = msg->rma_iov->key;
	header.address = msg->rma_iov->addr;
	header.len = len;
	if (flags & FI_READ) {
		header.kind = WIRE_READ;
		return send_request(ep, peer, op, AWAITS_RESULT, header, NULL, 0);
	}
	if (len > WIRE_ACCESS_MAX) {
		header.kind = WIRE_LONG_WRITE;
		return send_request(ep, peer, op, AWAITS_PULLS, header, NULL, 0);
	}
	header.kind = WIRE_WRITE;
	return send_request(ep, peer, op, AWAITS_DONE, header, msg->msg_iov, msg->iov_count);
}

/* `flags` has FI_READ or FI_WRITE. */
static ssize_t
start(struct endpoint *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	int status = endpoint_check(ep, &ep->tx);
	struct peer *peer;
	size_t len;

	if (status == 0)
		status = iov_measure(msg->msg_iov, msg->iov_count, &len);
	if (status < 0)
		return status;
	if (msg->rma_iov_count != 1 || msg->rma_iov->len < len)
		return -FI_EINVAL;
	flags = (flags | FI_RMA) & ~(flags & FI_READ ? FI_INJECT | FI_REMOTE_CQ_DATA : 0);
	domain_lock(ep->domain);
	status = admit(ep, msg->addr, len, flags, &peer);
	if (status == 0)
		status = request(ep, peer, msg, len, flags);
	ep->pushed_back = status == -FI_EAGAIN;
	domain_unlock(ep->domain);
	return status;
}

static ssize_t
start_plain(struct fid_ep *fid, const struct iovec *iov, size_t count, fi_addr_t peer,
	    uint64_t address, uint64_t key, uint64_t data, void *context, uint64_t flags)
{
	const struct fi_rma_iov remote = {address, SIZE_MAX, key};
	const struct fi_msg_rma msg = {iov, NULL, count, peer, &remote, 1, context, data};
	struct endpoint *ep = endpoint_of(fid);

	return start(ep, &msg, flags & FI_INJECT ? flags : flags | usual_flags(&ep->tx));
}

static ssize_t
start_flagged(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags, uint64_t role)
{
	struct endpoint *ep = endpoint_of(fid);

	if (flags & ~(RMA_FLAGS | role))
		return -FI_EBADFLAGS;
	return start(ep, msg, role | flags | ep->tx.forced_flags);
}

static ssize_t
rma_read(struct fid_ep *fid, void *buffer, size_t len, void *desc, fi_addr_t peer, uint64_t address,
	 uint64_t key, void *context)
{
	return start_plain(fid, ONE_PIECE(buffer, len), 1, peer, address, key, 0, context, FI_READ);
}

static ssize_t
rma_readv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer,
	  uint64_t address, uint64_t key, void *context)
{
	return start_plain(fid, iov, count, peer, address, key, 0, context, FI_READ);
}

static ssize_t
rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return start_flagged(fid, msg, flags, FI_READ);
}

static ssize_t
rma_write(struct fid_ep *fid, const void *buffer, size_t len, void *desc, fi_addr_t peer,
	  uint64_t address, uint64_t key, void *context)
{
	return start_plain(fid, ONE_PIECE(buffer, len), 1, peer, address, key, 0, context,
			   FI_WRITE);
}

static ssize_t
rma_writev(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count, fi_addr_t peer,
	   uint64_t address, uint64_t key, void *context)
{
	return start_plain(fid, iov, count, peer, address, key, 0, context, FI_WRITE);
}

static ssize_t
rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return start_flagged(fid, msg, flags, FI_WRITE);
}

static ssize_t
rma_inject(struct fid_ep *fid, const void *buffer, size_t len, fi_addr_t peer, uint64_t address,
	   uint64_t key)
{
	return start_plain(fid, ONE_PIECE(buffer, len), 1, peer, address, key, 0, NULL,
			   FI_WRITE | FI_INJECT);
}

static ssize_t
rma_writedata(struct fid_ep *fid, const void *buffer, size_t len, void *desc, uint64_t data,
	      fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return start_plain(fid, ONE_PIECE(buffer, len), 1, peer, address, key, data, context,
			   FI_WRITE | FI_REMOTE_CQ_DATA);
}

static ssize_t
rma_injectdata(struct fid_ep *fid, const void *buffer, size_t len, uint64_t data, fi_addr_t peer,
	       uint64_t address, uint64_t key)
{
	return start_plain(fid, ONE_PIECE(buffer, len), 1, peer, address, key, data, NULL,
			   FI_WRITE | FI_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma rma_calls = {
	.size = sizeof(rma_calls),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
