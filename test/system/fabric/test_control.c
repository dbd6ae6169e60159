/* SPDX-License-Identifier: BSD-3-Clause */
/* Discovery, address vectors, queues, waiting and misuse. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include <rdma/providers/fi_prov.h>

#include "fixture.h"

#define REFUSED(field, value)                                                                      \
	do {                                                                                       \
		struct fi_info *hints = new_hints(), *info;                                        \
		hints->field = (value);                                                            \
		ck_assert_int_eq(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info),             \
				 -FI_ENODATA);                                                     \
		fi_freeinfo(hints);                                                                \
	} while (0)

START_TEST(what_is_not_supported_is_not_offered)
{
	REFUSED(caps, FI_MSG | FI_TRIGGER);
	REFUSED(caps, FI_MSG | FI_FENCE);
	REFUSED(addr_format, FI_SOCKADDR_IB);
	REFUSED(ep_attr->type, FI_EP_MSG);
	REFUSED(ep_attr->type, FI_EP_DGRAM);
	REFUSED(tx_attr->comp_order, FI_ORDER_SAS);
	REFUSED(tx_attr->inject_size, a->info->tx_attr->inject_size + 1);
	REFUSED(tx_attr->rma_iov_limit, 2);
	ck_assert_int_eq(send_flagged(a, B, "x", 1, 0, 0, FI_FENCE), -FI_EBADFLAGS);
	ck_assert_int_eq(receive_flagged(a, NULL, 0, 0, 0, FI_MULTI_RECV), -FI_EBADFLAGS);
}
END_TEST

/* Open MPI 5 and MPICH ask for a version that is later than the provider's headers. */
START_TEST(the_provider_claims_the_versions_of_later_libraries)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/libumsg-fi.so", getenv("FI_PROVIDER_PATH"));

	struct fi_provider *(*entry)(void) = dlsym(dlopen(path, RTLD_NOW), "fi_prov_ini");

	ck_assert(entry != NULL && FI_VERSION_GE(entry()->fi_version, FI_VERSION(2, 6)));
}
END_TEST

START_TEST(hints_get_what_they_ask_for_and_no_surprise)
{
	const uint64_t orders = FI_ORDER_RAW | FI_ORDER_WAW | FI_ORDER_SAW | FI_ORDER_SAS;
	struct fi_info *hints = new_hints(), *info;

	hints->caps = 0;
	OK(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	ck_assert_uint_eq(info->caps & (FI_MSG | FI_DIRECTED_RECV | FI_SOURCE), FI_MSG);
	ck_assert_int_eq(info->domain_attr->av_type, FI_AV_UNSPEC);
	ck_assert_int_eq(info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
	fi_freeinfo(info);
	hints->caps = FI_MSG;
	hints->tx_attr->msg_order = orders;
	OK(fi_getinfo(API_VERSION, "127.0.0.1", "7000", FI_SOURCE, hints, &info));
	ck_assert(!(info->caps & FI_RMA) && (info->tx_attr->msg_order & orders) == orders);
	ck_assert(((struct sockaddr_in *)info->src_addr)->sin_addr.s_addr == inet_addr("10.0.0.2"));
	fi_freeinfo(info);
	fi_freeinfo(hints);
}
END_TEST

START_TEST(endpoints_have_ipv6_names)
{
	struct fi_info *hints = new_hints(), *info;
	fi_addr_t index;
	char text[80];

	OK(fi_getinfo(API_VERSION, "fd00::1", "7000", 0, hints, &info));
	ck_assert(info->addr_format == FI_SOCKADDR_IN6 && info->src_addrlen == sizeof(a->name6));
	fi_freeinfo(info);
	hints->addr_format = FI_SOCKADDR_IN6;
	remake_sides(hints);
	fi_av_straddr(a->av, &b->name6, text, &(size_t){sizeof(text)});
	ck_assert_ptr_eq(strstr(text, "fi_sockaddr_in6://[fd00::2]:"), text);
	ck_assert(fi_av_insertsvc(a->av, text, NULL, &index, 0, NULL) == 1 && index == B);
	ck_assert_int_eq(fi_av_insertsvc(a->av, "10.0.0.2", "9", &index, 0, NULL), -FI_EINVAL);

	char *sent = pattern(LONG_LEN, 1), *got = pattern(LONG_LEN, 2);

	for (int from = A; from <= C; from += C) {
		OK(fi_recv(b->ep, got, LONG_LEN, NULL, from, CONTEXT(1)));
		OK(fi_send(sides[from].ep, sent + from, LONG_LEN - from, NULL, B, CONTEXT(2)));
		ck_assert_uint_eq(next(b->rx).source, from);
		ck_assert(memcmp(got, sent + from, LONG_LEN - from) == 0);
	}
}
END_TEST

START_TEST(an_endpoint_is_named_before_it_is_enabled)
{
	struct sockaddr_in name = b->name, found;
	struct fid_ep *ep;

	((struct sockaddr_in *)b->info->src_addr)->sin_port = 0;
	OK(fi_endpoint(b->domain, b->info, &ep, NULL));
	ck_assert_int_eq(fi_setname(&ep->fid, &name, sizeof(name)), -FI_EADDRINUSE);
	ck_assert_int_eq(fi_setname(&ep->fid, &name, 3), -FI_EINVAL);
	ck_assert_int_eq(fi_setname(&b->ep->fid, &name, sizeof(name)), -FI_EOPBADSTATE);
	name.sin_port = htons(7001);
	OK(fi_setname(&ep->fid, &name, sizeof(name)));
	OK(fi_setname(&ep->fid, &name, sizeof(name)));
	OK(fi_getname(&ep->fid, &found, &(size_t){sizeof(found)}));
	ck_assert_mem_eq(&found, &name, sizeof(name));
	OK(fi_close(&ep->fid));
}
END_TEST

START_TEST(an_address_has_one_entry_until_its_last_removal)
{
	fi_addr_t index;
	char text[64];

	fi_av_straddr(a->av, &b->name, text, &(size_t){sizeof(text)});
	ck_assert(fi_av_insertsvc(a->av, text, NULL, &index, 0, NULL) == 1 && index == B);
	OK(fi_av_remove(a->av, &index, 1, 0));
	settle(B, A);
	OK(fi_av_remove(a->av, &index, 1, 0));
	ck_assert_int_eq(fi_av_remove(a->av, &index, 1, 0), -FI_EINVAL);
}
END_TEST

START_TEST(an_error_entry_has_no_stale_data)
{
	struct fi_cq_err_entry entry = {.err_data = &entry};

	OK(receive_flagged(b, NULL, 0, 5, 1, FI_PEEK));
	ck_assert_int_eq(fi_cq_readerr(b->rx, &entry, 0), 1);
	ck_assert(entry.err == FI_ENOMSG && entry.err_data == NULL && entry.err_data_size == 0);
}
END_TEST

START_TEST(an_event_queue_gives_back_what_is_written)
{
	struct fi_eq_attr attr = {.flags = FI_WRITE, .wait_obj = FI_WAIT_FD};
	struct fi_eq_entry entry = {.data = 7}, got;
	struct fid_eq *eq;
	uint32_t type;

	OK(fi_eq_open(a->fabric, &attr, &eq, NULL));
	OK(fi_trywait(a->fabric, &(struct fid *){&eq->fid}, 1));
	ck_assert_int_eq(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof(entry), 0), sizeof(entry));
	ck_assert_int_eq(fi_trywait(a->fabric, &(struct fid *){&eq->fid}, 1), -FI_EAGAIN);
	ck_assert_int_eq(fi_eq_read(eq, &type, &got, 1, 0), -FI_ETOOSMALL);
	ck_assert_int_eq(fi_eq_sread(eq, &type, &got, sizeof(got), -1, FI_PEEK), sizeof(got));
	ck_assert_int_eq(fi_eq_read(eq, &type, &got, sizeof(got), 0), sizeof(got));
	ck_assert(type == FI_NOTIFY && got.data == 7);
	ck_assert_int_eq(fi_eq_sread(eq, &type, &got, sizeof(got), 1, 0), -FI_EAGAIN);
	OK(fi_close(&eq->fid));
}
END_TEST

START_TEST(a_node_and_a_service_name_an_address)
{
	struct fi_info *hints = new_hints(), *info;
	struct sockaddr_in name;
	struct fid_ep *ep, *second;

	hints->caps = FI_TAGGED;
	OK(fi_getinfo(API_VERSION, "10.0.0.1", "7000", 0, hints, &info));
	ck_assert_uint_eq(info->caps & (FI_MSG | FI_TAGGED | FI_DIRECTED_RECV), FI_TAGGED);
	ck_assert_uint_eq(ntohs(((struct sockaddr_in *)info->dest_addr)->sin_port), 7000);
	fi_freeinfo(info);
	ck_assert_int_eq(fi_getinfo(API_VERSION, "10.0.0.1", "7000", FI_SOURCE, hints, &info),
			 -FI_ENODATA);
	OK(fi_getinfo(API_VERSION, "10.0.0.2", "7000", FI_SOURCE, hints, &info));
	OK(fi_endpoint(b->domain, info, &ep, NULL));
	ck_assert_int_eq(fi_endpoint(b->domain, info, &second, NULL), -FI_EADDRINUSE);
	OK(fi_getname(&ep->fid, &name, &(size_t){sizeof(name)}));
	ck_assert(name.sin_addr.s_addr == inet_addr("10.0.0.2") && ntohs(name.sin_port) == 7000);
	OK(fi_close(&ep->fid));
	fi_freeinfo(info);
	fi_freeinfo(hints);
}
END_TEST

START_TEST(an_address_table_reuses_its_lowest_index)
{
	struct sockaddr_in names[] = {c->name, {.sin_family = AF_UNIX}, b->name}, found;
	fi_addr_t indexes[3];
	int errors[3];
	char text[64];
	size_t size = 0;

	OK(fi_av_remove(a->av, (fi_addr_t[]){C, B}, 2, 0));
	ck_assert_int_eq(fi_inject(a->ep, NULL, 0, B), -FI_EINVAL);
	ck_assert_int_eq(fi_av_insert(a->av, names, 3, indexes, FI_SYNC_ERR, errors), 2);
	ck_assert(indexes[0] == B && indexes[1] == FI_ADDR_NOTAVAIL && indexes[2] == C);
	ck_assert(errors[0] == 0 && errors[1] == FI_EINVAL && errors[2] == 0);
	OK(fi_recv(c->ep, NULL, 0, NULL, A, CONTEXT(1)));
	OK(fi_inject(a->ep, NULL, 0, indexes[0]));
	expect(c->rx, 1, 0);

	for (fi_addr_t index = SIDES; index < 1000; index++) {
		snprintf(text, sizeof(text), "%d", (int)index);
		ck_assert_int_eq(fi_av_insertsvc(a->av, "10.0.0.2", text, indexes, 0, NULL), 1);
		ck_assert_uint_eq(indexes[0], index);
	}
	ck_assert(fi_getname(&a->ep->fid, NULL, &size) == -FI_ETOOSMALL && size == sizeof(found));
	OK(fi_av_lookup(a->av, 999, &found, &size));
	ck_assert_str_eq(fi_av_straddr(a->av, &found, text, &(size_t){sizeof(text)}),
			 "fi_sockaddr_in://10.0.0.2:999");
	ck_assert_int_eq(fi_av_lookup(a->av, 1000, &found, &size), -FI_EINVAL);
}
END_TEST

START_TEST(objects_are_used_in_order)
{
	struct fid_ep *ep;

	((struct sockaddr_in *)b->info->src_addr)->sin_port = 0;
	OK(fi_endpoint(b->domain, b->info, &ep, NULL));
	ck_assert_int_eq(fi_inject(ep, NULL, 0, A), -FI_EOPBADSTATE);
	ck_assert_int_eq(fi_enable(ep), -FI_ENOAV);
	OK(fi_ep_bind(ep, &b->av->fid, 0));
	ck_assert_int_eq(fi_enable(ep), -FI_ENOCQ);
	ck_assert_int_eq(fi_ep_bind(ep, &a->tx->fid, FI_TRANSMIT), -FI_EDOMAIN);
	OK(fi_ep_bind(ep, &b->tx->fid, FI_TRANSMIT));
	OK(fi_enable(ep));
	ck_assert_int_eq(fi_recv(ep, NULL, 0, NULL, A, NULL), -FI_ENOCQ);
	OK(fi_close(&ep->fid));
	ck_assert_int_eq(fi_close(&b->tx->fid), -FI_EBUSY);
	ck_assert_int_eq(fi_close(&b->av->fid), -FI_EBUSY);
	ck_assert_int_eq(fi_close(&b->domain->fid), -FI_EBUSY);
	ck_assert_int_eq(fi_close(&b->fabric->fid), -FI_EBUSY);
}
END_TEST

START_TEST(a_small_queue_loses_no_completion)
{
	enum {
		COUNT = 10000
	};
	struct fi_cq_attr attr = {.size = 4, .format = FI_CQ_FORMAT_CONTEXT};
	static struct fi_cq_entry entries[COUNT];

	close_endpoint(b);
	OK(fi_close(&b->rx->fid));
	OK(fi_cq_open(b->domain, &attr, &b->rx, NULL));
	reopen(b, 0);
	for (int i = 0; i < COUNT; i++) {
		OK(fi_recv(b->ep, NULL, 0, NULL, A, CONTEXT(i)));
		RETRY(fi_inject(a->ep, NULL, 0, B));
	}
	OK(fi_recv(b->ep, NULL, 0, NULL, A, CONTEXT(COUNT)));
	RETRY(fi_send(a->ep, pattern(LONG_LEN, 1), LONG_LEN, NULL, B, CONTEXT(1)));
	expect(a->tx, 1, 0);
	ck_assert_int_eq(fi_cq_read(b->rx, entries, COUNT + 1), COUNT);
	for (int i = 0; i < COUNT; i++)
		ck_assert(entries[i].op_context == CONTEXT(i));
	expect(b->rx, COUNT, FI_ETRUNC);
}
END_TEST

static void *
wait_on_b(void *entry)
{
	return CONTEXT(fi_cq_sread(b->rx, entry, 1, NULL, -1));
}

/* A message, a completion that another thread makes, a dead peer and a signal. */
START_TEST(a_sleeping_reader_wakes)
{
	static const ssize_t results[] = {1, -FI_EAVAIL, -FI_EAVAIL, -FI_EAGAIN};
	struct fi_cq_tagged_entry entry;
	pthread_t thread;
	void *result;

	settle(A, B);
	OK(fi_recv(b->ep, NULL, 0, NULL, A, CONTEXT(1)));
	ck_assert_int_eq(fi_cq_sread(b->rx, &entry, 1, NULL, 5), -FI_EAGAIN);
	OK(pthread_create(&thread, NULL, wait_on_b, &entry));
	usleep(20000);
	if (_i == 0)
		OK(fi_inject(a->ep, NULL, 0, B));
	else if (_i == 1)
		OK(fi_cancel(&b->ep->fid, CONTEXT(1)));
	else if (_i == 2)
		close_endpoint(a);
	else
		OK(fi_cq_signal(b->rx));
	OK(pthread_join(thread, &result));
	ck_assert_int_eq((ssize_t)result, results[_i]);
}
END_TEST

#define THREADS 4
#define THREAD_MESSAGES 5000

static void *
send_numbers(void *tag)
{
	for (uint64_t i = 0; i < THREAD_MESSAGES; i++)
		while (fi_tinject(a->ep, &i, sizeof(i), B, (uintptr_t)tag) == -FI_EAGAIN)
			fi_cq_read(a->tx, NULL, 0);
	return NULL;
}

START_TEST(threads_share_an_endpoint)
{
	uint64_t expected[THREADS] = {0}, got;
	pthread_t threads[THREADS];

	ck_assert_int_eq(a->info->domain_attr->threading, FI_THREAD_SAFE);
	for (int i = 0; i < THREADS; i++)
		OK(pthread_create(&threads[i], NULL, send_numbers, CONTEXT(i)));
	for (int i = 0; i < THREADS * THREAD_MESSAGES; i++) {
		uint64_t tag;

		OK(fi_trecv(b->ep, &got, sizeof(got), NULL, A, 0, THREADS - 1, CONTEXT(1)));
		tag = expect(b->rx, 1, 0).tag;
		ck_assert_uint_eq(got, expected[tag]++);
	}
	for (int i = 0; i < THREADS; i++)
		OK(pthread_join(threads[i], NULL));
}
END_TEST

UNIT_TESTS("control")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_test(tcase, what_is_not_supported_is_not_offered);
	tcase_add_test(tcase, the_provider_claims_the_versions_of_later_libraries);
	tcase_add_test(tcase, hints_get_what_they_ask_for_and_no_surprise);
	tcase_add_test(tcase, endpoints_have_ipv6_names);
	tcase_add_test(tcase, an_endpoint_is_named_before_it_is_enabled);
	tcase_add_test(tcase, an_address_has_one_entry_until_its_last_removal);
	tcase_add_test(tcase, an_error_entry_has_no_stale_data);
	tcase_add_test(tcase, an_event_queue_gives_back_what_is_written);
	tcase_add_test(tcase, a_node_and_a_service_name_an_address);
	tcase_add_test(tcase, an_address_table_reuses_its_lowest_index);
	tcase_add_test(tcase, objects_are_used_in_order);
	tcase_add_test(tcase, a_small_queue_loses_no_completion);
	tcase_add_loop_test(tcase, a_sleeping_reader_wakes, 0, 4);
	tcase_add_test(tcase, threads_share_an_endpoint);
}
