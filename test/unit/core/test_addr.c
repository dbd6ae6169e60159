/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>

#include <rte_umsg.h>

#include "support/unit.h"

static const struct {
	const char *text;
	const char *canonical;
} good[] = {
	{"10.0.0.2:7000", "10.0.0.2:7000"},
	{"umsg://10.0.0.2:7000", "10.0.0.2:7000"},
	{" TCP://10.0.0.2:80\r\n", "tcp://10.0.0.2:80"},
	{"stream://255.255.255.255:65535", "stream://255.255.255.255:65535"},
	{"udp://:53", "udp://0.0.0.0:53"},
	{"tcp://7000", "tcp://0.0.0.0:7000"},
	{":7000", "0.0.0.0:7000"},
	{"0", "0.0.0.0:0"},
	{" TCP://[FD00:0:0::0002]:80 ", "tcp://[fd00::2]:80"},
	{"[2001:db8:0:0:1:0:0:1]:1", "[2001:db8::1:0:0:1]:1"},
	{"[2001:db8:0:1:1:1:1:1]:1", "[2001:db8:0:1:1:1:1:1]:1"},
	{"[::]:7000", "[::]:7000"},
	{"[fe80::1%eth0]:7000", "[fe80::1]:7000"},
	{"[::ffff:10.0.0.2]:7000", "10.0.0.2:7000"},
	{"stream://[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]:65535",
	 "stream://[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535"},
};

static const struct {
	const char *text;
	int error;
} bad[] = {
	{"", -EINVAL},
	{"10.0.0.2", -EINVAL},
	{"10.0.0.2:", -EINVAL},
	{"10.0.0.2:65536", -EINVAL},
	{"10.0.0.2:-0", -EINVAL},
	{"10.0.0.2:80x", -EINVAL},
	{"10.0.0.256:80", -EINVAL},
	{"10.0.2:80", -EINVAL},
	{"example.org:80", -EINVAL},
	{"10.0.0.2:00000000000000000000000000000000000000000000000000000000000080", -EINVAL},
	{"http://10.0.0.2:80", -EPROTONOSUPPORT},
	{"fd00::2:7000", -EINVAL},
	{"[fd00::2]", -EINVAL},
	{"[fd00::2:7000", -EINVAL},
	{"[fd00::2]7000", -EINVAL},
	{"[fd00::2%eth0]:7000", -EINVAL},
	{"[fd00::g]:7000", -EINVAL},
	{"[10.0.0.2]:7000", -EINVAL},
	{"[]:7000", -EINVAL},
};

START_TEST(addresses_read_back_in_one_form)
{
	char text[RTE_UMSG_ADDR_STRLEN];
	struct rte_umsg_addr addr;

	ck_assert_int_eq(rte_umsg_addr_parse(good[_i].text, &addr), 0);
	ck_assert_int_eq(rte_umsg_addr_format(&addr, text, sizeof(text)), 0);
	ck_assert_str_eq(text, good[_i].canonical);
	ck_assert_int_eq(rte_umsg_addr_format(&addr, text, strlen(text)), -ENOSPC);
}
END_TEST

START_TEST(bad_addresses_are_refused_by_cause)
{
	struct rte_umsg_addr addr;

	ck_assert_int_eq(rte_umsg_addr_parse(bad[_i].text, &addr), bad[_i].error);
}
END_TEST

UNIT_TESTS("addr")
{
	tcase_add_loop_test(tcase, addresses_read_back_in_one_form, 0,
			    sizeof(good) / sizeof(good[0]));
	tcase_add_loop_test(tcase, bad_addresses_are_refused_by_cause, 0,
			    sizeof(bad) / sizeof(bad[0]));
}
