/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters. Reading one moves every endpoint of its domain along. */
#include <stdlib.h>

#include "fabric/calls.h"
#include "fabric/counter.h"
#include "fabric/provider.h"
#include "fabric/sleep.h"
#include "fabric/spin.h"

static struct counter *
counter_of(struct fid_cntr *fid)
{
	return container_of(fid, struct counter, fid);
}

static uint64_t
read_field(struct counter *counter, const uint64_t *field)
{
	domain_lock(counter->domain);

	const bool idle = progress_domain(counter->domain);
	const uint64_t value = *field;

	if (field == &counter->value)
		counter->changed = false;
	else
		counter->errors_seen = value;
	domain_unlock(counter->domain);
	if (idle)
		yield_core(counter->domain);
	return value;
}

static int
change_field(struct counter *counter, uint64_t *field, bool add, uint64_t value)
{
	domain_lock(counter->domain);
	*field = add ? *field + value : value;
	if (field == &counter->errors)
		counter->errors_seen = add ? counter->errors_seen + value : value;
	counter->changed = true;
	wait_wake(&counter->wait);
	domain_unlock(counter->domain);
	return 0;
}

static uint64_t
read_value(struct fid_cntr *fid)
{
	return read_field(counter_of(fid), &counter_of(fid)->value);
}

static uint64_t
read_errors(struct fid_cntr *fid)
{
	return read_field(counter_of(fid), &counter_of(fid)->errors);
}

static int
add_value(struct fid_cntr *fid, uint64_t value)
{
	return change_field(counter_of(fid), &counter_of(fid)->value, true, value);
}

static int
add_errors(struct fid_cntr *fid, uint64_t value)
{
	return change_field(counter_of(fid), &counter_of(fid)->errors, true, value);
}

static int
set_value(struct fid_cntr *fid, uint64_t value)
{
	return change_field(counter_of(fid), &counter_of(fid)->value, false, value);
}

static int
set_errors(struct fid_cntr *fid, uint64_t value)
{
	return change_field(counter_of(fid), &counter_of(fid)->errors, false, value);
}

struct goal {
	const struct counter *counter;
	uint64_t threshold;
	uint64_t errors; /* that the program had seen when the wait began */
};

static bool
is_decided(void *argument)
{
	const struct goal *goal = argument;

	return goal->counter->value >= goal->threshold || goal->counter->errors != goal->errors;
}

/* Programs wait on counters that have no wait object, and other providers let them. */
static int
counter_wait(struct fid_cntr *fid, uint64_t threshold, int timeout_ms)
{
	struct counter *counter = counter_of(fid);
	int status = -FI_ETIMEDOUT;

	domain_lock(counter->domain);

	struct goal goal = {counter, threshold, counter->errors_seen};

	if (wait_until(&counter->wait, is_decided, &goal, timeout_ms, false))
		status = counter->value >= threshold ? 0 : -FI_EAVAIL;
	if (status == -FI_EAVAIL)
		counter->errors_seen = counter->errors;
	domain_unlock(counter->domain);
	return status;
}

static bool
take_change(void *argument)
{
	struct counter *counter = argument;
	const bool changed = counter->changed;

	counter->changed = false;
	return changed;
}

int
counter_trywait(struct fid *fid)
{
	struct counter *counter = container_of(fid, struct counter, fid.fid);

	return wait_try(&counter->wait, take_change, counter);
}

static int
counter_control(struct fid *fid, int command, void *argument)
{
	return wait_control(&container_of(fid, struct counter, fid.fid)->wait, command, argument);
}

static int
counter_close(struct fid *fid)
{
	struct counter *counter = container_of(fid, struct counter, fid.fid);

	if (counter->users > 0)
		return -FI_EBUSY;
	wait_close(&counter->wait);
	counter->domain->users--;
	free(counter);
	return 0;
}

static struct fi_ops counter_fid_ops = FID_OPS(counter_close, UNSUPPORTED, counter_control);

static struct fi_ops_cntr counter_ops = {
	.size = sizeof(counter_ops),
	.read = read_value,
	.readerr = read_errors,
	.add = add_value,
	.set = set_value,
	.wait = counter_wait,
	.adderr = add_errors,
	.seterr = set_errors,
};

int
counter_open(struct fid_domain *domain_fid, struct fi_cntr_attr *attr, struct fid_cntr **fid,
	     void *context)
{
	struct domain *domain = container_of(domain_fid, struct domain, fid);
	struct counter *counter;
	int status;

	if (attr == NULL || attr->flags != 0)
		return -FI_EINVAL;
	if (attr->events != FI_CNTR_EVENTS_COMP)
		return -FI_ENOSYS;
	counter = calloc(1, sizeof(*counter));
	if (counter == NULL)
		return -FI_ENOMEM;
	status = wait_open(&counter->wait, domain, attr->wait_obj);
	if (status < 0) {
		free(counter);
		return status;
	}
	counter->fid = (struct fid_cntr){{FI_CLASS_CNTR, context, &counter_fid_ops}, &counter_ops};
	counter->domain = domain;
	domain->users++;
	*fid = &counter->fid;
	return 0;
}
