/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: fabric_overhead BYTES
 *
 * What the provider adds to a one-way trip. One thread holds both ends, on the node $UMSG_NODE, so
 * that with the engine on a second core nothing waits for the scheduler. Short rounds of the plain
 * API and of tagged messages, used as Open MPI uses them, take turns. Prints medians, as JSON.
 */
#include <netinet/in.h>
#include <stdio.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include <rte_umsg.h>

#include "system/programs/common.h"

#define ROUNDS 301
#define TRIPS 1000
#define BYTES_MAX (32 << 10)

struct end {
	struct rte_umsg_ep *plain;
	struct rte_umsg_addr address;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct sockaddr_in name;
};

static char sent[BYTES_MAX], got[BYTES_MAX];

static void
open_end(struct end *end)
{
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED};
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	MUST(rte_umsg_open(NULL, NULL, NULL, &end->plain));
	MUST(rte_umsg_local(end->plain, &end->address));
	hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->fabric_attr->prov_name = strdup("umsg");
	MUST(fi_getinfo(FI_VERSION(1, 11), NULL, NULL, 0, hints, &info));
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_av_open(domain, &(struct fi_av_attr){0}, &end->av, NULL));
	MUST(fi_cq_open(domain, &cq_attr, &end->cq, NULL));
	MUST(fi_endpoint(domain, info, &end->ep, NULL));
	MUST(fi_ep_bind(end->ep, &end->av->fid, 0));
	MUST(fi_ep_bind(end->ep, &end->cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(end->ep));
	MUST(fi_getname(&end->ep->fid, &end->name, &(size_t){sizeof(end->name)}));
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

/* The bytes end in the receiver's own buffer, as they do through the provider. */
static void
plain_trip(struct end *from, struct end *to, size_t len)
{
	struct rte_umsg_msg msg;

	MUST(rte_umsg_send(from->plain, &to->address, sent, len, -1));
	MUST(rte_umsg_recv(to->plain, &msg, -1));
	memcpy(got, msg.data, msg.len);
	rte_umsg_release(to->plain, &msg);
}

static void
provider_trip(struct end *from, struct end *to, size_t len)
{
	struct fi_cq_tagged_entry entry;
	ssize_t status;

	MUST(fi_trecv(to->ep, got, len, NULL, 0, 1, 0, &entry));
	MUST(fi_tinjectdata(from->ep, sent, len, 1, 0, 1));
	while ((status = fi_cq_read(to->cq, &entry, 1)) == -FI_EAGAIN)
		;
	MUST(status);
}

static double
time_round(void (*trip)(struct end *, struct end *, size_t), struct end *ends, size_t len)
{
	uint64_t start = now_ns();

	for (int i = 0; i < TRIPS; i++)
		trip(&ends[i % 2], &ends[1 - i % 2], len);
	return (double)(now_ns() - start) / TRIPS / 1000;
}

static int
compare(const void *left, const void *right)
{
	double difference = *(const double *)left - *(const double *)right;

	return (difference > 0) - (difference < 0);
}

static double
median(double *values)
{
	qsort(values, ROUNDS, sizeof(*values), compare);
	return values[ROUNDS / 2];
}

int
main(int argc, char **argv)
{
	double plain[ROUNDS], provider[ROUNDS], added[ROUNDS];
	size_t len = argc == 2 ? number(argv[1]) : SIZE_MAX;
	struct end ends[2];

	if (len > BYTES_MAX)
		errx(2, "give a size up to %d", BYTES_MAX);
	for (int i = 0; i < 2; i++)
		open_end(&ends[i]);
	for (int i = 0; i < 2; i++)
		MUST(fi_av_insert(ends[i].av, &ends[1 - i].name, 1, NULL, 0, NULL));
	for (int i = 0; i < ROUNDS; i++) {
		plain[i] = time_round(plain_trip, ends, len);
		provider[i] = time_round(provider_trip, ends, len);
		added[i] = provider[i] - plain[i];
	}
	printf("{\"plain_us\": %.3f, \"provider_us\": %.3f, \"added_us\": %.3f}\n", median(plain),
	       median(provider), median(added));
	return 0;
}
