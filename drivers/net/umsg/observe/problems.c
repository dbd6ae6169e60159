/* SPDX-License-Identifier: BSD-3-Clause */
#include "problems.h"

#include <stdarg.h>

#include <bsd/string.h>

#include "node/worker.h"

#define EVENT_LIFETIME (60 * SECOND)
/* Each problem gets a line this often. A state may save up a few, to show a short outage whole. */
#define LINE_INTERVAL (10 * SECOND)
#define STATE_BURST 8
/* Links take seconds to come up, which is no news. */
#define LINK_GRACE (3 * SECOND)
/* Frames that waited for the link are dropped, and counted, a little after it is back. */
#define LINK_AFTERMATH (300 * MILLISECOND)

#define PORT_STUCK "engine.drop_port_stuck"
#define MISSED                                                                                     \
	"the port dropped arriving frames for want of room: give each engine a CPU of its own, "   \
	"or add engines; or they were too long: compare the hosts' MTUs"
#define REFUSED                                                                                    \
	"the NIC's driver refused frames, which were dropped: look for frames given to the "       \
	"ethdev that are too short, have too many segments or ask for an offload"
#define UNFINISHED_CHECKSUMS                                                                       \
	"a sender leaves its checksums unfinished, as the kernel does on a veth: run `ethtool -K " \
	"DEV tx off` on its interface"

/* A counter of the engines whose rise is a problem, and its cause and cure. */
static const struct {
	const char *counter;
	const char *text;
} alarms[] = {
	{"engine.expulsions",
	 "an application damaged its channel and was expelled: look in it for a stray write, or "
	 "for two threads on one endpoint"},
	{"engine.drop_hand_over_full",
	 "an engine is too slow for the frames that others hand it: give each a CPU of its own"},
	{PORT_STUCK,
	 "the port took no frame for 100 ms, so some were dropped: look for pause frames from the "
	 "switch or a hung NIC; on memif, for a peer that is stopped"},
	{"inet.wrong_vlan",
	 "frames for this node come with the wrong VLAN tag or none: check --vlan; on AF_XDP, run "
	 "`ethtool -K DEV rxvlan off`, or `ethtool -K PEER txvlan off` on a veth's other end"},
	{"inet.address_conflicts", "another host has this node's address, and whichever came "
				   "second should not: give one of them another"},
	{"inet.no_route", "a peer is outside the node's subnet, and no gateway leads to it: check "
			  "that --ip gives an address of its family and the right prefix length, "
			  "or give --gateway or --route"},
	{"inet.arp_failures", "a host or gateway does not answer ARP: check that it is up and on "
			      "this link, and that the prefix length in --ip is not too short"},
	{"inet.nd_failures", "an IPv6 host or gateway does not answer: check that it is up and on "
			     "this link, and that the switch and the NIC pass multicast"},
	{"inet.drop_wrong_scope",
	 "a peer sent from a link-local address to the node's other one, or the "
	 "reverse: use addresses of one kind at both ends"},
	{"inet.rejected_by_router",
	 "a router or firewall rejected packets from this node by ICMP: check its routes and "
	 "rules; with --dev kernel, also that the peer's host is up and this one has a route"},
	{"inet.drop_hosts_full", "packets were dropped by a full table of hosts: raise --peers"},
	{"inet.drop_no_buffer", "frames were dropped for want of mbufs or of room at the port: "
				"send less, or add engines"},
	{"native.drop_table_full",
	 "native peers were turned away by a full table: raise --peers or --active-peers"},
	{"native.mtu_guessed",
	 "long frames to a peer keep vanishing, so the node sends shorter ones: look for a hop "
	 "with a smaller MTU, or for heavy loss; or give an --mtu that fits the path"},
	{"native.drop_checksum_unfinished", UNFINISHED_CHECKSUMS},
	{"native.drop_version",
	 "a peer speaks a version of the protocol that this node does not: upgrade the older"},
	{"native.drop_version_1",
	 "a peer speaks only version 1 of the protocol, which this node's port cannot carry: "
	 "upgrade that peer from release 0.1.0, or give this node another kind of port"},
	{"native.key_refusals",
	 "a peer refused this node's key, or its lack of one: give both the same --key-file"},
	{"native.drop_wrong_key",
	 "a peer called with a key that this node does not have: compare their key files"},
	{"native.drop_no_key", "a peer called with a key, and this node has none: give --key-file"},
	{"native.drop_plain", "a peer with no key was turned away: give it this node's --key-file, "
			      "or use --allow-plain while a cluster is moved over"},
	{"native.drop_forged", "frames with good checksums failed authentication: something on "
			       "the path is changing or forging them"},
	{"native.drop_reflected", "this node's own hellos came back to it: look for a loop, or for "
				  "a NAT that maps the address it was sending to onto itself"},
	{"native.drop_sessions_full",
	 "peers were turned away by a full table of sessions: add engines"},
	{"tcp.refused", "TCP connections were refused by a full table: raise --tcp-connections"},
	{"tcp.drop_checksum_unfinished", UNFINISHED_CHECKSUMS},
	{"udp.drop_checksum_unfinished", UNFINISHED_CHECKSUMS},
};

static const struct {
	const char *name;
	const char *over; /* what to log at the end of a state */
} kinds[PROBLEM_KINDS] = {
	[PROBLEM_LINK] = {"link", "the link is up"},
	[PROBLEM_PORT] = {"port", "the port is in order again"},
	[PROBLEM_SOCKET] = {"control_socket", "the control socket is back"},
	[PROBLEM_ADDRESS] = {"address", "the node has the kernel's address and routes"},
	[PROBLEM_STUCK] = {"stuck_engine", "every engine is running again"},
	[PROBLEM_RESTART] = {"port_restart", NULL},
	[PROBLEM_MISSED] = {"port_missed", NULL},
	[PROBLEM_REFUSED] = {"port_refused", NULL},
	[PROBLEM_BROKEN_CLIENT] = {"broken_client", NULL},
	[PROBLEM_USER_ENDPOINTS] = {"user_endpoints", NULL},
	[PROBLEM_USER_MEMORY] = {"user_memory", NULL},
	[PROBLEM_DESCRIPTORS] = {"descriptors", NULL},
	[PROBLEM_FLOW_RULES] = {"flow_rules", NULL},
	[PROBLEM_MEMORY] = {"memory", NULL},
	[PROBLEM_TAKEOVER] = {"takeover", NULL},
};

static const uint64_t *
find_counter(const struct worker *worker, const char *wanted)
{
	for (unsigned int group = 0; group < WORKER_COUNTER_GROUPS; group++) {
		const char *prefix;
		struct counters counters = worker_counters(worker, group, &prefix);
		char name[128];

		for (unsigned int i = 0; i < counters.count; i++) {
			snprintf(name, sizeof(name), "%s.%s", prefix, counters.names[i]);
			if (strcmp(name, wanted) == 0)
				return &counters.values[i];
		}
	}
	UMSG_LOG(ERR, "there is no counter %s to watch", wanted);
	return NULL;
}

void
problems_init(struct problems *problems, const struct node *node)
{
	RTE_BUILD_BUG_ON(PROBLEM_KINDS + RTE_DIM(alarms) > PROBLEMS_MAX);
	problems->node = node;
	problems->count = PROBLEM_KINDS + RTE_DIM(alarms);
	for (unsigned int i = 0; i < PROBLEM_KINDS; i++)
		problems->all[i].name = kinds[i].name;
	for (unsigned int i = 0; i < RTE_DIM(alarms); i++) {
		struct problem *problem = &problems->all[PROBLEM_KINDS + i];

		problem->name = alarms[i].counter;
		strlcpy(problem->fault.text, alarms[i].text, sizeof(problem->fault.text));
		FOREACH_WORKER(worker, node)
			problem->counters[worker->index] = find_counter(worker, problem->name);
	}
	problems->started_at = node_clock(node);
}

void
problem_set(struct problems *problems, enum problem_kind kind, const char *text)
{
	struct problem *problem = &problems->all[kind];

	if (text == NULL) {
		problems->had_link |= kind == PROBLEM_LINK;
		problem->until = 0;
		problem->untold = problem->told;
		return;
	}
	problem->count += problem->until == 0;
	problem->untold |= problem->until == 0 || strcmp(text, problem->fault.text) != 0;
	problem->until = NEVER;
	strlcpy(problem->fault.text, text, sizeof(problem->fault.text));
}

static void
happened(const struct problems *problems, struct problem *problem, uint64_t count)
{
	problem->count = count;
	problem->until = node_clock(problems->node) + EVENT_LIFETIME;
	problem->untold = true;
}

void
problem_note(struct problems *problems, enum problem_kind kind, const char *format, ...)
{
	struct problem *problem = &problems->all[kind];
	va_list args;

	va_start(args, format);
	vsnprintf(problem->fault.text, sizeof(problem->fault.text), format, args);
	va_end(args);
	happened(problems, problem, problem->count + 1);
}

void
problems_read_missed(struct problems *problems, uint64_t missed)
{
	struct problem *problem = &problems->all[PROBLEM_MISSED];

	if (missed > problems->missed) {
		strlcpy(problem->fault.text, MISSED, sizeof(problem->fault.text));
		happened(problems, problem, problem->count + missed - problems->missed);
	}
	problems->missed = missed;
}

void
problems_read_refused(struct problems *problems, uint64_t refused)
{
	struct problem *problem = &problems->all[PROBLEM_REFUSED];

	if (refused > problem->count) {
		strlcpy(problem->fault.text, REFUSED, sizeof(problem->fault.text));
		happened(problems, problem, refused);
	}
}

void
problems_read_counters(struct problems *problems)
{
	uint64_t now = node_clock(problems->node);

	if (problem_current(&problems->all[PROBLEM_LINK], now))
		problems->link_blamed_until = now + LINK_AFTERMATH;
	for (unsigned int i = PROBLEM_KINDS; i < problems->count; i++) {
		struct problem *problem = &problems->all[i];
		uint64_t sum = 0;

		for (unsigned int j = 0; j < ENGINES_MAX && problem->counters[j] != NULL; j++)
			sum += __atomic_load_n(problem->counters[j], __ATOMIC_RELAXED);
		/* A port with no link takes no frames, and the link's problem says why. */
		if (now < problems->link_blamed_until && strcmp(problem->name, PORT_STUCK) == 0)
			problem->count = sum;
		if (sum > problem->count)
			happened(problems, problem, sum);
	}
}

void
problems_log(struct problems *problems)
{
	const char *node = problems->node->settings.name;
	uint64_t now = node_clock(problems->node);

	for (unsigned int i = 0; i < problems->count; i++) {
		struct problem *problem = &problems->all[i];
		const char *over = i < PROBLEM_KINDS ? kinds[i].over : NULL;
		uint64_t saved = over != NULL ? (STATE_BURST - 1) * LINE_INTERVAL : 0;

		if (!problem->untold || problem->spent_until > now + saved ||
		    (i == PROBLEM_LINK && !problems->had_link &&
		     now < problems->started_at + LINK_GRACE))
			continue;
		problem->spent_until = RTE_MAX(problem->spent_until, now) + LINE_INTERVAL;
		problem->untold = false;
		problem->told = problem->until != 0;
		if (!problem->told)
			UMSG_LOG(NOTICE, "node %s: %s", node, over);
		else if (problem->count == 1)
			UMSG_LOG(WARNING, "node %s: %s", node, problem->fault.text);
		else
			UMSG_LOG(WARNING, "node %s: %s (%" PRIu64 " times so far)", node,
				 problem->fault.text, problem->count);
	}
}
