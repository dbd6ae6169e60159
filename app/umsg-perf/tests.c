/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf.h"

#define SIMPLE "simple tier"
#define POLLED "busy-polled"

/* clang-format off */
static const struct contender
simple		= {"umsg", SIMPLE, &umsg_kind, 0},
bursts		= {"umsg", "fast tier, bursts", &umsg_kind, USE_BURSTS},
in_place	= {"umsg-in-place", "fast tier, in place", &umsg_kind, USE_BURSTS | USE_IN_PLACE},
copying		= {"umsg-copy", SIMPLE, &umsg_kind, 0},
posting		= {"umsg-post", "fast tier, in place", &umsg_kind,
		   USE_BURSTS | USE_IN_PLACE | TIME_POST},
unpipelined	= {"umsg-unpipelined", SIMPLE, &umsg_kind, NO_PIPELINING},
loaded		= {"umsg-loaded", SIMPLE, &umsg_kind, WITH_LOAD},
load_alone	= {"umsg-load-alone", "fast tier, in place", &umsg_kind,
		   USE_BURSTS | USE_IN_PLACE | LOAD_ALONE},
fanning		= {"umsg-64-peers", "fast tier, bursts", &umsg_kind, USE_BURSTS | MANY_PEERS},
sleeping	= {"umsg", "blocking calls", &umsg_kind, 0},
crowded		= {"umsg-1000-idle", SIMPLE, &umsg_kind, IDLE_ENDPOINTS},
tcp		= {"umsg-tcp", SIMPLE, &umsg_kind, USE_TCP},
tcp_at_once	= {"umsg-tcp-at-once", SIMPLE, &umsg_kind, USE_TCP | HEADERS_AT_ONCE},
tcp_on_request	= {"umsg-tcp-on-request", SIMPLE, &umsg_kind, USE_TCP | HEADERS_ON_REQUEST},
tcp_active	= {"umsg-tcp-active", SIMPLE, &umsg_kind, USE_TCP | MANY_CONNECTIONS},
tcp_dormant	= {"umsg-tcp-dormant", SIMPLE, &umsg_kind, USE_TCP | MANY_CONNECTIONS | FEW_ACTIVE},
to_linux	= {"umsg-to-linux", SIMPLE, &to_linux_kind, USE_TCP},
lent_to_linux	= {"umsg-in-place", "fast tier, in place", &to_linux_kind,
		   USE_TCP | USE_BURSTS | USE_IN_PLACE},
from_linux	= {"umsg-from-linux", SIMPLE, &from_linux_kind, USE_TCP},
bare		= {"floor", "bare frames", &floor_kind, 0},
kernel		= {"kernel", POLLED, &kernel_tcp_kind, 0},
kernel_loaded	= {"kernel-loaded", POLLED, &kernel_tcp_kind, WITH_LOAD},
kernel_sleeping	= {"kernel", "blocking calls", &kernel_tcp_kind, 0},
kernel_nagle	= {"kernel-nagle", POLLED, &kernel_tcp_kind, USE_NAGLE},
kernel_plain	= {"kernel-no-tso", POLLED, &kernel_tcp_kind, NO_OFFLOAD},
nagle_plain	= {"kernel-nagle-no-tso", POLLED, &kernel_tcp_kind, USE_NAGLE | NO_OFFLOAD},
ucx		= {"ucx-tcp", "ucx_perftest", &ucx_kind, 0},
fabric_tcp	= {"libfabric-tcp", "fi_pingpong", &libfabric_kind, 0},
fabric_rxd	= {"libfabric-rxd", "fi_pingpong", &libfabric_kind, USE_RXD},
model		= {"model", "fitted", &model_kind, 0},
prediction	= {"prediction", "not measured", &prediction_kind, 0};

#define MEMIF		{WIRE_MEMIF, LAYOUT_INLINE, 1500}
#define MEMIF_JUMBO	{WIRE_MEMIF, LAYOUT_INLINE, 9000}
#define MEMIF_DAEMON	{WIRE_MEMIF, LAYOUT_DAEMON, 1500}
#define VETH		{WIRE_VETH, LAYOUT_INLINE, 1500}
#define KERNEL		{WIRE_KERNEL, LAYOUT_INLINE, 1500}
#define TAP		{WIRE_TAP, LAYOUT_INLINE, 1500}
#define VETH_DAEMON	{WIRE_VETH, LAYOUT_DAEMON, 1500}
/* clang-format on */

const struct test tests[] = {
	{
		.name = "rtt",
		.summary = "round trip",
		.metric = METRIC_P50,
		.remote = true,
		.subjects = 1,
		.contenders = {&simple, &bare, &kernel, &kernel_nagle, &ucx, &fabric_tcp,
			       &fabric_rxd},
		.setups = {MEMIF, MEMIF_DAEMON, VETH, KERNEL},
		.sizes = {32},
	},
	{
		.name = "rate",
		.summary = "messages a second",
		.shape = SHAPE_STREAM,
		.metric = METRIC_RATE,
		.remote = true,
		.subjects = 1,
		.contenders = {&bursts, &bare, &kernel, &kernel_nagle, &nagle_plain, &ucx},
		.setups = {MEMIF, MEMIF_DAEMON, VETH, KERNEL},
		.sizes = {32},
	},
	{
		.name = "stream",
		.summary = "messages a second through rte_umsg_send and rte_umsg_recv",
		.shape = SHAPE_STREAM,
		.metric = METRIC_RATE,
		.subjects = 1,
		.contenders = {&simple, &bare},
		.setups = {MEMIF, MEMIF_DAEMON},
		.sizes = {32, 256, KIB},
	},
	{
		.name = "fanout",
		.summary = "messages a second to 64 peers in turn, and to one",
		.shape = SHAPE_STREAM,
		.metric = METRIC_RATE,
		.subjects = 1,
		.contenders = {&fanning, &bursts},
		.setups = {MEMIF, MEMIF_DAEMON},
		.sizes = {32},
	},
	{
		.name = "bandwidth",
		.summary = "bandwidth by size",
		.shape = SHAPE_STREAM,
		.metric = METRIC_BANDWIDTH,
		.remote = true,
		.subjects = 2,
		.contenders = {&in_place, &copying, &bare, &kernel, &kernel_plain},
		.setups = {MEMIF, MEMIF_JUMBO, MEMIF_DAEMON, VETH, KERNEL},
		.sizes = {256, 4 * KIB, 64 * KIB, MIB},
	},
	{
		.name = "latency",
		.summary = "one-way latency by size, as half of a round trip",
		.metric = METRIC_ONE_WAY,
		.remote = true,
		.subjects = 1,
		.contenders = {&simple, &bare, &kernel},
		.setups = {MEMIF, VETH},
		.sizes = {32, 256, 4 * KIB, 64 * KIB, MIB},
	},
	{
		.name = "load",
		.summary = "round trip beside a stream of 1 MiB messages",
		.metric = METRIC_P50,
		.subjects = 1,
		.contenders = {&loaded, &simple, &kernel_loaded, &load_alone},
		.setups = {MEMIF, MEMIF_DAEMON, VETH},
		.sizes = {32},
	},
	{
		.name = "quiet",
		.summary = "the first round trip after 100 ms of quiet, with everyone asleep",
		.metric = METRIC_P50,
		.after_quiet = true,
		.subjects = 1,
		.contenders = {&sleeping, &kernel_sleeping},
		.setups = {VETH_DAEMON},
		.sizes = {32},
	},
	{
		.name = "pipelining",
		.summary = "one-way latency with and without pipelining",
		.metric = METRIC_ONE_WAY,
		.subjects = 1,
		.contenders = {&simple, &unpipelined},
		.setups = {MEMIF_DAEMON},
		.sizes = {64 * KIB},
	},
	{
		.name = "pipelining-bandwidth",
		.summary = "bandwidth with and without pipelining",
		.shape = SHAPE_STREAM,
		.metric = METRIC_BANDWIDTH,
		.subjects = 1,
		.contenders = {&simple, &unpipelined},
		.setups = {MEMIF_DAEMON},
		.sizes = {64 * KIB, MIB},
	},
	{
		.name = "post",
		.summary = "the application's time to post a send, over the transfer's",
		.metric = METRIC_ONE_WAY,
		.subjects = 1,
		.contenders = {&posting, &in_place},
		.setups = {MEMIF_DAEMON},
		.sizes = {MIB},
	},
	{
		.name = "idle",
		.summary = "round trip with 1,000 idle endpoints on each node",
		.metric = METRIC_P50,
		.subjects = 1,
		.contenders = {&crowded, &simple},
		.setups = {MEMIF, MEMIF_DAEMON},
		.sizes = {32},
	},
	{
		.name = "tcp",
		.summary = "round trip over tcp://",
		.metric = METRIC_P50,
		.subjects = 1,
		.contenders = {&tcp, &bare, &kernel},
		.setups = {MEMIF, VETH},
		.sizes = {32},
	},
	{
		.name = "to-linux",
		.summary = "bandwidth over tcp:// to the kernel through a tap",
		.shape = SHAPE_STREAM,
		.metric = METRIC_BANDWIDTH,
		.subjects = 2,
		.contenders = {&to_linux, &lent_to_linux, &kernel},
		.setups = {TAP},
		.sizes = {MIB},
	},
	{
		.name = "from-linux",
		.summary = "bandwidth over tcp:// from the kernel through a tap",
		.shape = SHAPE_STREAM,
		.metric = METRIC_BANDWIDTH,
		.subjects = 1,
		.contenders = {&from_linux, &kernel},
		.setups = {TAP},
		.sizes = {MIB},
	},
	{
		.name = "headers",
		.summary = "round trip over tcp:// with headers deferred, and not",
		.metric = METRIC_P50,
		.subjects = 2,
		.contenders = {&tcp, &tcp_on_request, &tcp_at_once},
		.setups = {MEMIF, MEMIF_DAEMON, VETH},
		.sizes = {32},
	},
	{
		.name = "dormant",
		.summary = "round trip over tcp:// that wakes a connection at both ends",
		.metric = METRIC_P50,
		.subjects = 1,
		.contenders = {&tcp_dormant, &tcp_active},
		.setups = {MEMIF},
		.sizes = {32},
	},
	{
		.name = "model",
		.summary = "cycles by stage, and the latency that they add up to",
		.metric = METRIC_ONE_WAY,
		.two_cores = true,
		.subjects = 1,
		.contenders = {&model, &unpipelined, &prediction},
		.setups = {MEMIF_DAEMON},
		.sizes = {256, 4 * KIB, 64 * KIB, MIB},
	},
	{0},
};

bool
runs_with_peer(const struct test *test, unsigned int index)
{
	const struct contender *contender = test->contenders[index];

	/* A real NIC's offloads are not ours to turn off. */
	return test->remote && (index < test->subjects || (contender->kind == &kernel_tcp_kind &&
							   !(contender->flags & NO_OFFLOAD)));
}
