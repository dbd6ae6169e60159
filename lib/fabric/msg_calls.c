/* SPDX-License-Identifier: BSD-3-Clause */
/* libfabric's eighteen ways to send and receive, reduced to one of each. */
#include "fabric/admit.h"
#include "fabric/calls.h"
#include "fabric/match.h"
#include "fabric/self.h"
#include "fabric/send.h"
#include "fabric/spin.h"

#define SEND_FLAGS (SEND_OP_FLAGS | FI_REMOTE_CQ_DATA | FI_MORE)
#define RECEIVE_FLAGS (RECEIVE_OP_FLAGS | FI_MORE)
#define PEEK_FLAGS (FI_PEEK | FI_CLAIM | FI_DISCARD)

static int
start_send(struct endpoint *ep, const struct fi_msg_tagged *msg, size_t len, uint64_t flags)
{
	struct peer *peer;
	int status = admit(ep, msg->addr, len, flags, &peer);

	if (status == 0)
		status = peer->is_self ? self_send(ep, peer, msg, len, flags)
				       : send_message(ep, peer, msg, len, flags);
	ep->pushed_back = status == -FI_EAGAIN;
	return status;
}

/* `flags` has FI_SEND or FI_RECV, and FI_MSG or FI_TAGGED. */
static inline ssize_t
start(struct endpoint *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	int status = endpoint_check(ep, flags & FI_SEND ? &ep->tx : &ep->rx);
	size_t len;

	if (status == 0)
		status = iov_measure(msg->msg_iov, msg->iov_count, &len);
	if (status < 0)
		return status;
	if (flags & FI_MULTI_RECV && msg->iov_count > 1)
		return -FI_EINVAL;
	domain_lock(ep->domain);

	/* A program that spins on peeks never finds its queue empty. */
	const bool idle = flags & FI_PEEK && progress_domain(ep->domain);

	status = flags & FI_SEND ? start_send(ep, msg, len, flags)
				 : match_receive(ep, msg, len, flags);
	domain_unlock(ep->domain);
	if (idle)
		yield_core(ep->domain);
	return status;
}

static inline ssize_t
send_usual(struct fid_ep *fid, const struct iovec *iov, size_t count, fi_addr_t to, uint64_t tag,
	   uint64_t data, void *context, uint64_t flags)
{
	struct fi_msg_tagged msg = {iov, NULL, count, to, tag, 0, context, data};
	struct endpoint *ep = endpoint_of(fid);

	return start(ep, &msg, FI_SEND | flags | usual_flags(&ep->tx));
}

static inline ssize_t
inject(struct fid_ep *fid, const struct iovec *iov, fi_addr_t to, uint64_t tag, uint64_t data,
       uint64_t flags)
{
	struct fi_msg_tagged msg = {iov, NULL, 1, to, tag, 0, NULL, data};

	return start(endpoint_of(fid), &msg, FI_SEND | FI_INJECT | flags);
}

static inline ssize_t
receive_usual(struct fid_ep *fid, const struct iovec *iov, size_t count, fi_addr_t from,
	      uint64_t tag, uint64_t ignore, void *context, uint64_t flags)
{
	struct fi_msg_tagged msg = {iov, NULL, count, from, tag, ignore, context, 0};
	struct endpoint *ep = endpoint_of(fid);
	uint64_t untagged_only = flags & FI_TAGGED ? FI_MULTI_RECV : 0;

	return start(ep, &msg, FI_RECV | flags | (usual_flags(&ep->rx) & ~untagged_only));
}

static struct fi_msg_tagged
with_no_tag(const struct fi_msg *msg)
{
	return (struct fi_msg_tagged){msg->msg_iov, NULL,     msg->iov_count, msg->addr, 0, 0,
				      msg->context, msg->data};
}

/* Untagged */

static ssize_t
msg_recv(struct fid_ep *fid, void *buffer, size_t len, void *desc, fi_addr_t from, void *context)
{
	return receive_usual(fid, ONE_PIECE(buffer, len), 1, from, 0, 0, context, FI_MSG);
}

static ssize_t
msg_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count, fi_addr_t from,
	  void *context)
{
	return receive_usual(fid, iov, count, from, 0, 0, context, FI_MSG);
}

static ssize_t
msg_recvmsg(struct fid_ep *fid, const struct fi_msg *untagged, uint64_t flags)
{
	struct fi_msg_tagged msg = with_no_tag(untagged);
	struct endpoint *ep = endpoint_of(fid);

	if (flags & ~(RECEIVE_FLAGS | FI_RECV | FI_MSG))
		return -FI_EBADFLAGS;
	return start(ep, &msg, FI_RECV | FI_MSG | flags | ep->rx.forced_flags);
}

static ssize_t
msg_send(struct fid_ep *fid, const void *buffer, size_t len, void *desc, fi_addr_t to,
	 void *context)
{
	return send_usual(fid, ONE_PIECE(buffer, len), 1, to, 0, 0, context, FI_MSG);
}

static ssize_t
msg_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count, fi_addr_t to,
	  void *context)
{
	return send_usual(fid, iov, count, to, 0, 0, context, FI_MSG);
}

static ssize_t
msg_sendmsg(struct fid_ep *fid, const struct fi_msg *untagged, uint64_t flags)
{
	struct fi_msg_tagged msg = with_no_tag(untagged);
	struct endpoint *ep = endpoint_of(fid);

	if (flags & ~(SEND_FLAGS | FI_SEND | FI_MSG))
		return -FI_EBADFLAGS;
	return start(ep, &msg, FI_SEND | FI_MSG | flags | ep->tx.forced_flags);
}

static ssize_t
msg_inject(struct fid_ep *fid, const void *buffer, size_t len, fi_addr_t to)
{
	return inject(fid, ONE_PIECE(buffer, len), to, 0, 0, FI_MSG);
}

static ssize_t
msg_senddata(struct fid_ep *fid, const void *buffer, size_t len, void *desc, uint64_t data,
	     fi_addr_t to, void *context)
{
	return send_usual(fid, ONE_PIECE(buffer, len), 1, to, 0, data, context,
			  FI_MSG | FI_REMOTE_CQ_DATA);
}

static ssize_t
msg_injectdata(struct fid_ep *fid, const void *buffer, size_t len, uint64_t data, fi_addr_t to)
{
	return inject(fid, ONE_PIECE(buffer, len), to, 0, data, FI_MSG | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg msg_calls = {
	.size = sizeof(msg_calls),
	.recv = msg_recv,
	.recvv = msg_recvv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

/* Tagged */

static ssize_t
tagged_recv(struct fid_ep *fid, void *buffer, size_t len, void *desc, fi_addr_t from, uint64_t tag,
	    uint64_t ignore, void *context)
{
	return receive_usual(fid, ONE_PIECE(buffer, len), 1, from, tag, ignore, context, FI_TAGGED);
}

static ssize_t
tagged_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count, fi_addr_t from,
	     uint64_t tag, uint64_t ignore, void *context)
{
	return receive_usual(fid, iov, count, from, tag, ignore, context, FI_TAGGED);
}

static ssize_t
tagged_recvmsg(struct fid_ep *fid, const struct fi_msg_tagged *given, uint64_t flags)
{
	struct endpoint *ep = endpoint_of(fid);
	struct fi_msg_tagged msg = *given;

	if (flags & ~(RECEIVE_FLAGS | PEEK_FLAGS | FI_RECV | FI_TAGGED) || flags & FI_MULTI_RECV ||
	    (flags & PEEK_FLAGS) == FI_DISCARD || (flags & PEEK_FLAGS) == PEEK_FLAGS)
		return -FI_EBADFLAGS;
	if (flags & (FI_PEEK | FI_DISCARD))
		msg.iov_count = 0;
	return start(ep, &msg, FI_RECV | FI_TAGGED | flags | ep->rx.forced_flags);
}

static ssize_t
tagged_send(struct fid_ep *fid, const void *buffer, size_t len, void *desc, fi_addr_t to,
	    uint64_t tag, void *context)
{
	return send_usual(fid, ONE_PIECE(buffer, len), 1, to, tag, 0, context, FI_TAGGED);
}

static ssize_t
tagged_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count, fi_addr_t to,
	     uint64_t tag, void *context)
{
	return send_usual(fid, iov, count, to, tag, 0, context, FI_TAGGED);
}

static ssize_t
tagged_sendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct endpoint *ep = endpoint_of(fid);

	if (flags & ~(SEND_FLAGS | FI_SEND | FI_TAGGED))
		return -FI_EBADFLAGS;
	return start(ep, msg, FI_SEND | FI_TAGGED | flags | ep->tx.forced_flags);
}

static ssize_t
tagged_inject(struct fid_ep *fid, const void *buffer, size_t len, fi_addr_t to, uint64_t tag)
{
	return inject(fid, ONE_PIECE(buffer, len), to, tag, 0, FI_TAGGED);
}

static ssize_t
tagged_senddata(struct fid_ep *fid, const void *buffer, size_t len, void *desc, uint64_t data,
		fi_addr_t to, uint64_t tag, void *context)
{
	return send_usual(fid, ONE_PIECE(buffer, len), 1, to, tag, data, context,
			  FI_TAGGED | FI_REMOTE_CQ_DATA);
}

static ssize_t
tagged_injectdata(struct fid_ep *fid, const void *buffer, size_t len, uint64_t data, fi_addr_t to,
		  uint64_t tag)
{
	return inject(fid, ONE_PIECE(buffer, len), to, tag, data, FI_TAGGED | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged tagged_calls = {
	.size = sizeof(tagged_calls),
	.recv = tagged_recv,
	.recvv = tagged_recvv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};
