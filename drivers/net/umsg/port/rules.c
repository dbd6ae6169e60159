/* SPDX-License-Identifier: BSD-3-Clause */
#include "rules.h"

#include <rte_flow.h>

#include "proto/proto.h"

/* clang-format off */
#define ITEM(kind, ...) {.type = RTE_FLOW_ITEM_TYPE_##kind, __VA_ARGS__}
/* clang-format on */

#define ANY_QUEUE UINT16_MAX
#define FRAGMENT_BITS RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)

/* A native frame from its IPv4 header to its destination's port. */
struct native_headers {
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint8_t before_port[NATIVE_DST_PORT_OFFSET - sizeof(struct rte_udp_hdr)];
	rte_be16_t port;
};

#define SAMPLE_MAX (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + sizeof(struct native_headers))

/*
 * Requests and answers have no UDP port in common, and these NICs take one mask for all their
 * rules. Another datagram that happens to match is handed to its engine, as after RSS.
 */
static const struct native_headers native_mask = {.ip.dst_addr = UINT32_MAX, .port = UINT16_MAX};

static struct rte_flow *
create(const struct rules *rules, const struct rte_flow_item *pattern,
       struct rte_flow_action action, struct rte_flow_error *error)
{
	const struct rte_flow_action actions[] = {action, {.type = RTE_FLOW_ACTION_TYPE_END}};

	return rte_flow_create(rules->port->eth_id, &(struct rte_flow_attr){.ingress = 1}, pattern,
			       actions, error);
}

static const char *
reason(const struct rte_flow_error *error)
{
	return error->message != NULL ? error->message : rte_strerror(rte_errno);
}

/* `transport` is the pattern's last item, or its end. */
static struct rte_flow *
claim(const struct rules *rules, struct rte_flow_item transport, uint16_t queue,
      struct rte_flow_error *error)
{
	/* Naming the type keeps tagged frames out. */
	const struct rte_flow_item_eth eth = {.hdr.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4)};
	const struct rte_flow_item_eth eth_mask = {.hdr.ether_type = UINT16_MAX};
	const struct rte_flow_item_vlan vlan = {.hdr.vlan_tci =
							rte_cpu_to_be_16(rules->conf->vlan)};
	const struct rte_flow_item_vlan vlan_mask = {.hdr.vlan_tci =
							     RTE_BE16(RTE_ETHER_MAX_VLAN_ID)};
	const struct rte_flow_item_ipv4 ip = {.hdr.dst_addr = rules->ip};
	/* A first fragment must stay with the rest, which have no port. */
	const struct rte_flow_item_ipv4 ip_mask = {
		.hdr.dst_addr = UINT32_MAX,
		.hdr.fragment_offset =
			transport.type != RTE_FLOW_ITEM_TYPE_END ? FRAGMENT_BITS : 0};
	const struct rte_flow_item untagged[] = {
		ITEM(ETH, .spec = &eth, .mask = &eth_mask),
		ITEM(IPV4, .spec = &ip, .mask = &ip_mask),
		transport,
		ITEM(END),
	};
	const struct rte_flow_item tagged[] = {
		ITEM(ETH),
		ITEM(VLAN, .spec = &vlan, .mask = &vlan_mask),
		ITEM(IPV4, .spec = &ip, .mask = &ip_mask),
		transport,
		ITEM(END),
	};
	uint16_t queues[ENGINES_MAX];
	const struct rte_flow_action_rss rss = {
		.types = rules->hash_types, .queue_num = rules->port->queues, .queue = queues};
	const struct rte_flow_action_queue one = {queue != ANY_QUEUE ? queue : 0};
	const struct rte_flow_action spread = {RTE_FLOW_ACTION_TYPE_RSS, &rss};
	const struct rte_flow_action single = {RTE_FLOW_ACTION_TYPE_QUEUE, &one};
	bool spreads = queue == ANY_QUEUE && rss.queue_num > 1 && rss.types != 0;

	for (uint16_t i = 0; i < ENGINES_MAX; i++)
		queues[i] = i;
	return create(rules, rules->conf->vlan != 0 ? tagged : untagged, spreads ? spread : single,
		      error);
}

int
rules_claim_address(const struct rules *rules, struct fault *fault)
{
	struct rte_flow_error error = {0};

	if (claim(rules, (struct rte_flow_item)ITEM(END), ANY_QUEUE, &error) == NULL)
		return FAULT(fault, -ENOTSUP, "%s takes no flow rule for the node's address: %s",
			     rules->port->name, reason(&error));
	return 0;
}

static struct native_headers
native_headers(const struct rules *rules, const struct rule *rule)
{
	return (struct native_headers){
		.ip.version_ihl = RTE_IPV4_VHL_DEF,
		.ip.total_length = RTE_BE16(sizeof(struct native_headers)),
		.ip.next_proto_id = IPPROTO_UDP,
		.ip.dst_addr = rules->ip,
		.udp.dst_port = RTE_BE16(NATIVE_UDP_PORT),
		.udp.dgram_len =
			RTE_BE16(sizeof(struct native_headers) - sizeof(struct rte_ipv4_hdr)),
		.port = rte_cpu_to_be_16(rule->number),
	};
}

static size_t
link_header_len(const struct rules *rules)
{
	return RTE_ETHER_HDR_LEN + (rules->conf->vlan != 0 ? RTE_VLAN_HLEN : 0);
}

static struct rte_flow *
steer_by_offset(const struct rules *rules, const struct native_headers *headers,
		struct rte_flow_action action, struct rte_flow_error *error)
{
	bool relative = rules->style == RAW_RELATIVE;
	const struct rte_flow_item_ipv4 ip = {.hdr.dst_addr = headers->ip.dst_addr};
	const struct rte_flow_item_ipv4 ip_mask = {.hdr = native_mask.ip};
	const struct rte_flow_item_udp any_udp = {0};
	const struct rte_flow_item_raw raw = {
		.relative = relative,
		.offset = relative ? sizeof(headers->before_port)
				   : link_header_len(rules) + offsetof(struct native_headers, port),
		.length = sizeof(headers->port),
		.pattern = (const uint8_t *)&headers->port,
	};
	struct rte_flow_item_raw raw_mask = rte_flow_item_raw_mask;
	const struct rte_flow_item pattern[] = {
		ITEM(ETH),
		ITEM(IPV4, .spec = &ip, .mask = &ip_mask),
		ITEM(UDP, .spec = &any_udp, .mask = &any_udp),
		ITEM(RAW, .spec = &raw, .mask = &raw_mask),
		ITEM(END),
	};

	raw_mask.reserved = 0; /* as ixgbe demands */
	raw_mask.pattern = (const uint8_t *)&native_mask.port;
	return create(rules, pattern, action, error);
}

static struct rte_flow_item_raw
sample(char *text, const char *link_header, size_t link_len, const struct native_headers *headers)
{
	char *end = text + sprintf(text, "%0*d%s", (int)(2 * link_len - strlen(link_header)), 0,
				   link_header);

	for (size_t i = 0; i < sizeof(*headers); i++)
		end += sprintf(end, "%02x", ((const uint8_t *)headers)[i]);
	return (struct rte_flow_item_raw){.length = end - text, .pattern = (const uint8_t *)text};
}

static struct rte_flow *
steer_by_sample(const struct rules *rules, const struct native_headers *headers,
		struct rte_flow_action action, struct rte_flow_error *error)
{
	char text[2 * SAMPLE_MAX + 1], mask_text[sizeof(text)];
	size_t link_len = link_header_len(rules);
	const struct rte_flow_item_raw raw =
		sample(text, rules->conf->vlan != 0 ? "810000000800" : "0800", link_len, headers);
	const struct rte_flow_item_raw mask = sample(mask_text, "", link_len, &native_mask);
	const struct rte_flow_item pattern[] = {ITEM(RAW, .spec = &raw, .mask = &mask), ITEM(END)};

	return create(rules, pattern, action, error);
}

static struct rte_flow *
claim_port(const struct rules *rules, const struct rule *rule, struct rte_flow_error *error)
{
	rte_be16_t number = rte_cpu_to_be_16(rule->number);
	const struct rte_flow_item_tcp tcp = {.hdr.dst_port = number};
	const struct rte_flow_item_tcp tcp_mask = {.hdr.dst_port = UINT16_MAX};
	const struct rte_flow_item_udp udp = {.hdr.dst_port = number};
	const struct rte_flow_item_udp udp_mask = {.hdr.dst_port = UINT16_MAX};
	const struct rte_flow_item_udp answers = {
		.hdr = {.src_port = number, .dst_port = RTE_BE16(NATIVE_PATH_PORTS)}};
	const struct rte_flow_item_udp answers_mask = {
		.hdr = {.src_port = UINT16_MAX, .dst_port = RTE_BE16(NATIVE_PATH_PORTS)}};
	const struct rte_flow_item items[] = {
		[RULE_TCP] = ITEM(TCP, .spec = &tcp, .mask = &tcp_mask),
		[RULE_UDP] = ITEM(UDP, .spec = &udp, .mask = &udp_mask),
		[RULE_ANSWERS] = ITEM(UDP, .spec = &answers, .mask = &answers_mask),
	};

	return claim(rules, items[rule->kind], rule->queue, error);
}

static void
complain(struct rules *rules, const struct rule *rule, const char *why)
{
	if (rule->kind != RULE_NATIVE)
		UMSG_LOG(WARNING,
			 "%s takes no flow rule for port %u (%s), so the node gets none of its "
			 "traffic: close some endpoints, or run without --share",
			 rules->port->name, rule->number, why);
	else if (!rules->complained)
		UMSG_LOG(
			NOTICE,
			"%s cannot steer every endpoint's frames (%s), so some will be handed from "
			"engine to engine",
			rules->port->name, why);
	rules->complained = true;
}

/* Returns false if the NIC has refused it. */
static bool
install(struct rules *rules, struct rule *rule)
{
	const struct rte_flow_action_queue queue = {rule->queue};
	const struct rte_flow_action action = {RTE_FLOW_ACTION_TYPE_QUEUE, &queue};
	const struct native_headers headers = native_headers(rules, rule);
	struct rte_flow_error error = {0};

	if (!rules->live || rules->ip == 0)
		return true;
	if (rule->kind != RULE_NATIVE)
		rule->flow = claim_port(rules, rule, &error);
	else if (rules->style == RAW_SAMPLE)
		rule->flow = steer_by_sample(rules, &headers, action, &error);
	else
		rule->flow = steer_by_offset(rules, &headers, action, &error);
	if (rule->flow == NULL)
		complain(rules, rule, reason(&error));
	return rule->flow != NULL;
}

static void
uninstall(const struct rules *rules, struct rule *rule)
{
	if (rule->flow != NULL)
		rte_flow_destroy(rules->port->eth_id, rule->flow, &(struct rte_flow_error){0});
	rule->flow = NULL;
}

/* Number 0 finds a free slot. */
static struct rule *
find(struct rules *rules, uint16_t kind, uint16_t number)
{
	for (struct rule *rule = rules->slots; rule < rules->slots + RULES_MAX; rule++) {
		if (rule->number == number && (number == 0 || rule->kind == kind))
			return rule;
	}
	return NULL;
}

static bool
add(struct rules *rules, struct rule wanted)
{
	struct rule *rule = find(rules, wanted.kind, 0);

	if (rule == NULL) {
		complain(rules, &wanted, "there are over " RTE_STR(RULES_MAX));
		return false;
	}
	*rule = wanted;
	return install(rules, rule);
}

static void
drop(struct rules *rules, uint16_t kind, uint16_t number)
{
	struct rule *rule = find(rules, kind, number);

	if (rule != NULL) {
		uninstall(rules, rule);
		rule->number = 0;
	}
}

void
rules_add(struct rules *rules, uint16_t native_port, uint16_t queue)
{
	if (rules->style != RAW_NONE)
		add(rules,
		    (struct rule){.number = native_port, .kind = RULE_NATIVE, .queue = queue});
}

void
rules_remove(struct rules *rules, uint16_t native_port)
{
	drop(rules, RULE_NATIVE, native_port);
}

int
rules_claim(struct rules *rules, enum claim_protocol protocol, uint16_t number)
{
	uint16_t engine = number % rules->conf->engines;
	bool for_all = protocol == CLAIM_UDP && number == NATIVE_UDP_PORT;
	uint16_t queue = for_all || engine >= rules->port->queues ? ANY_QUEUE : engine;

	if (add(rules, (struct rule){.number = number, .kind = protocol, .queue = queue}) &&
	    (!for_all ||
	     add(rules, (struct rule){.number = number, .kind = RULE_ANSWERS, .queue = queue})))
		return 0;
	rules_unclaim(rules, protocol, number);
	return -ENOSPC;
}

void
rules_unclaim(struct rules *rules, enum claim_protocol protocol, uint16_t number)
{
	drop(rules, protocol, number);
	if (protocol == CLAIM_UDP)
		drop(rules, RULE_ANSWERS, number);
}

void
rules_suspend(struct rules *rules)
{
	rules->live = false;
	for (unsigned int i = 0; i < RULES_MAX; i++)
		rules->slots[i].flow = NULL;
}

static void
install_all(struct rules *rules)
{
	for (struct rule *rule = rules->slots; rule < rules->slots + RULES_MAX; rule++) {
		uninstall(rules, rule);
		if (rule->number != 0)
			install(rules, rule);
	}
}

void
rules_resume(struct rules *rules)
{
	rules->live = true;
	install_all(rules);
}

void
rules_readdress(struct rules *rules, rte_be32_t ip)
{
	if (ip != rules->ip) {
		rules->ip = ip;
		install_all(rules);
	}
}
