/* SPDX-License-Identifier: BSD-3-Clause */
/* libfabric's ten ways to start an atomic operation, reduced to one. */
#include "fabric/admit.h"
#include "fabric/arithmetic.h"
#include "fabric/calls.h"
#include "fabric/send.h"

#define ATOMIC_FLAGS (SEND_OP_FLAGS | FI_REMOTE_CQ_DATA | FI_MORE | FI_ATOMIC)

/* A caller's list of values. */
struct values {
	const struct fi_ioc *ioc;
	size_t count;
};

#define NO_VALUES ((struct values){NULL, 0})
#define ONE_ROW(buffer, count) ((struct values){&(struct fi_ioc){(void *)(buffer), (count)}, 1})

/* Describes values of `size` bytes in `iov`. Returns their bytes, or a negative error. */
static ssize_t
as_bytes(struct values values, size_t size, struct iovec *iov)
{
	size_t len = 0;

	if (values.count > IOV_LIMIT)
		return -FI_EINVAL;
	for (size_t i = 0; i < values.count; i++) {
		if (values.ioc[i].count > (WIRE_ACCESS_MAX - len) / size)
			return -FI_EMSGSIZE;
		iov[i] = (struct iovec){values.ioc[i].addr, values.ioc[i].count * size};
		len += iov[i].iov_len;
	}
	return (ssize_t)len;
}

struct request {
	struct wire header;
	unsigned int pieces;
	struct iovec payload[PAYLOAD_PIECES];
	struct iovec results[IOV_LIMIT];
};

static int
describe(struct request *request, enum atomic_kind kind, const struct fi_msg_atomic *msg,
	 struct values compared, struct values results)
{
	const size_t size = atomic_size(kind, msg->datatype, msg->op);
	const struct values operands = msg->op == FI_ATOMIC_READ
					       ? NO_VALUES
					       : (struct values){msg->msg_iov, msg->iov_count};

	if (size == 0)
		return -FI_EOPNOTSUPP;

	ssize_t len = as_bytes(operands, size, request->payload);

	if (len < 0)
		return (int)len;

	ssize_t compared_len = as_bytes(compared, size, request->payload + operands.count);
	ssize_t room = as_bytes(results, size, request->results);

	if (compared_len < 0 || room < 0)
		return (int)(room < 0 ? room : compared_len);
	if (msg->op == FI_ATOMIC_READ)
		len = room;
	if (msg->rma_iov_count != 1 || msg->rma_iov->count < len / size ||
	    (kind != ATOMIC_PLAIN && room < len) || (kind == ATOMIC_COMPARE && compared_len != len))
		return -FI_EINVAL;
	request->pieces = operands.count + compared.count;
	request->header.kind = WIRE_ATOMIC;
	request->header.key = msg->rma_iov->key;
	request->header.address = msg->rma_iov->addr;
	request->header.len = len;
	request->header.operation = msg->op;
	request->header.datatype = msg->datatype;
	request->header.fetches = kind != ATOMIC_PLAIN;
	return 0;
}

static ssize_t
start(struct endpoint *ep, enum atomic_kind kind, const struct fi_msg_atomic *msg,
      struct values compared, struct values results, uint64_t flags)
{
	struct request request = {.header = wire_with_data(msg->data, flags)};
	const struct fi_msg_tagged local = {
		.msg_iov = request.results, .iov_count = results.count, .context = msg->context};
	int status = endpoint_check(ep, &ep->tx);
	struct peer *peer;

	if (status == 0)
		status = describe(&request, kind, msg, compared, results);
	if (status < 0)
		return status;
	flags |= FI_ATOMIC | (kind == ATOMIC_PLAIN ? FI_WRITE : FI_READ);
	domain_lock(ep->domain);
	status = admit(ep, msg->addr, request.header.len, flags, &peer);
	if (status == 0) {
		struct op *op = op_start(&ep->domain->sends, &local, request.header.len, flags);

		status = op == NULL
				 ? -FI_EAGAIN
				 : send_request(ep, peer, op,
						kind == ATOMIC_PLAIN ? AWAITS_DONE : AWAITS_RESULT,
						request.header, request.payload, request.pieces);
	}
	ep->pushed_back = status == -FI_EAGAIN;
	domain_unlock(ep->domain);
	return status;
}

static ssize_t
start_flagged(struct fid_ep *fid, enum atomic_kind kind, const struct fi_msg_atomic *msg,
	      struct values compared, struct values results, uint64_t flags)
{
	struct endpoint *ep = endpoint_of(fid);

	if (flags & ~ATOMIC_FLAGS || (flags & FI_REMOTE_CQ_DATA && kind != ATOMIC_PLAIN))
		return -FI_EBADFLAGS;
	return start(ep, kind, msg, compared, results, flags | ep->tx.forced_flags);
}

/* These have the parameters of the functions below, under the same names. */
#define MESSAGE(operands, context)                                                                 \
	(&(struct fi_msg_atomic){(operands).ioc, NULL, (operands).count, peer,                     \
				 &(struct fi_rma_ioc){address, SIZE_MAX, key}, 1, datatype,        \
				 operation, (context), 0})
#define START(kind, operands, compared, results)                                                   \
	start(endpoint_of(fid), kind, MESSAGE(operands, context), compared, results,               \
	      usual_flags(&endpoint_of(fid)->tx))
#define ROWS(ioc, count) ((struct values){(ioc), (count)})

static ssize_t
plain(struct fid_ep *fid, const void *buffer, size_t count, void *desc, fi_addr_t peer,
      uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op operation,
      void *context)
{
	return START(ATOMIC_PLAIN, ONE_ROW(buffer, count), NO_VALUES, NO_VALUES);
}

static ssize_t
plainv(struct fid_ep *fid, const struct fi_ioc *ioc, void **desc, size_t count, fi_addr_t peer,
       uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op operation,
       void *context)
{
	return START(ATOMIC_PLAIN, ROWS(ioc, count), NO_VALUES, NO_VALUES);
}

static ssize_t
plainmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return start_flagged(fid, ATOMIC_PLAIN, msg, NO_VALUES, NO_VALUES, flags);
}

static ssize_t
inject(struct fid_ep *fid, const void *buffer, size_t count, fi_addr_t peer, uint64_t address,
       uint64_t key, enum fi_datatype datatype, enum fi_op operation)
{
	return start(endpoint_of(fid), ATOMIC_PLAIN, MESSAGE(ONE_ROW(buffer, count), NULL),
		     NO_VALUES, NO_VALUES, FI_INJECT);
}

static ssize_t
fetch(struct fid_ep *fid, const void *buffer, size_t count, void *desc, void *result,
      void *result_desc, fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype,
      enum fi_op operation, void *context)
{
	return START(ATOMIC_FETCH, ONE_ROW(buffer, count), NO_VALUES, ONE_ROW(result, count));
}

static ssize_t
fetchv(struct fid_ep *fid, const struct fi_ioc *ioc, void **desc, size_t count,
       struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
       uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op operation,
       void *context)
{
	return START(ATOMIC_FETCH, ROWS(ioc, count), NO_VALUES, ROWS(results, result_count));
}

static ssize_t
fetchmsg(struct fid_ep *fid, const struct fi_msg_atomic *msg, struct fi_ioc *results,
	 void **result_desc, size_t result_count, uint64_t flags)
{
	return start_flagged(fid, ATOMIC_FETCH, msg, NO_VALUES, ROWS(results, result_count), flags);
}

static ssize_t
compare(struct fid_ep *fid, const void *buffer, size_t count, void *desc, const void *compared,
	void *compared_desc, void *result, void *result_desc, fi_addr_t peer, uint64_t address,
	uint64_t key, enum fi_datatype datatype, enum fi_op operation, void *context)
{
	return START(ATOMIC_COMPARE, ONE_ROW(buffer, count), ONE_ROW(compared, count),
		     ONE_ROW(result, count));
}

static ssize_t
comparev(struct fid_ep *fid, const struct fi_ioc *ioc, void **desc, size_t count,
	 const struct fi_ioc *compared, void **compared_desc, size_t compared_count,
	 struct fi_ioc *results, void **result_desc, size_t result_count, fi_addr_t peer,
	 uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op operation,
	 void *context)
{
	return START(ATOMIC_COMPARE, ROWS(ioc, count), ROWS(compared, compared_count),
		     ROWS(results, result_count));
}

static ssize_t
comparemsg(struct fid_ep *fid, const struct fi_msg_atomic *msg, const struct fi_ioc *compared,
	   void **compared_desc, size_t compared_count, struct fi_ioc *results, void **result_desc,
	   size_t result_count, uint64_t flags)
{
	return start_flagged(fid, ATOMIC_COMPARE, msg, ROWS(compared, compared_count),
			     ROWS(results, result_count), flags);
}

static int
valid(enum atomic_kind kind, enum fi_datatype datatype, enum fi_op operation, size_t *count)
{
	const size_t size = atomic_size(kind, datatype, operation);

	if (size == 0)
		return -FI_EOPNOTSUPP;
	if (count != NULL)
		*count = WIRE_ACCESS_MAX / size;
	return 0;
}

static int
plain_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op operation, size_t *count)
{
	return valid(ATOMIC_PLAIN, datatype, operation, count);
}

static int
fetch_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op operation, size_t *count)
{
	return valid(ATOMIC_FETCH, datatype, operation, count);
}

static int
compare_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op operation, size_t *count)
{
	return valid(ATOMIC_COMPARE, datatype, operation, count);
}

int
atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
	     struct fi_atomic_attr *attr, uint64_t flags)
{
	enum atomic_kind kind = flags == FI_FETCH_ATOMIC ? ATOMIC_FETCH : ATOMIC_PLAIN;

	if (flags & FI_TAGGED)
		return -FI_EOPNOTSUPP;
	if (flags == FI_COMPARE_ATOMIC)
		kind = ATOMIC_COMPARE;
	else if (flags & ~FI_FETCH_ATOMIC)
		return -FI_EBADFLAGS;
	if (attr != NULL)
		attr->size = atomic_size(kind, datatype, operation);
	return valid(kind, datatype, operation, attr != NULL ? &attr->count : NULL);
}

struct fi_ops_atomic atomic_calls = {
	.size = sizeof(atomic_calls),
	.write = plain,
	.writev = plainv,
	.writemsg = plainmsg,
	.inject = inject,
	.readwrite = fetch,
	.readwritev = fetchv,
	.readwritemsg = fetchmsg,
	.compwrite = compare,
	.compwritev = comparev,
	.compwritemsg = comparemsg,
	.writevalid = plain_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
