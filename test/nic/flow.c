/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow rules and isolation. Each rule becomes bytes and a mask for every layer of a frame. */
#include <rte_flow_driver.h>

#include "nic.h"

#define RULES_MAX 2048 /* the smallest table, an 82599's */
#define LAYER_LEN 64

enum layer {
	LAYER_FRAME,
	LAYER_IP,
	LAYER_UDP,
	LAYER_TCP,
	LAYERS
};

struct rte_flow {
	bool used;
	bool named[LAYERS];
	uint8_t bytes[LAYERS][LAYER_LEN], masks[LAYERS][LAYER_LEN];
	uint16_t queues[QUEUES_MAX], queue_count;
	uint64_t hash_types;
};

static struct rte_flow rules[RULES_MAX];
static unsigned int rules_end;

static void
match(struct rte_flow *rule, enum layer layer, size_t offset, const void *bytes, const void *mask,
      size_t len)
{
	rule->named[layer] = true;
	if (bytes == NULL)
		return;
	DEMAND(mask != NULL, "an item with no mask, which Intel's drivers ignore or refuse");
	memcpy(rule->bytes[layer] + offset, bytes, len);
	memcpy(rule->masks[layer] + offset, mask, len);
}

static bool
from_hex(uint8_t *bytes, const struct rte_flow_item_raw *raw)
{
	const char *text = (const char *)raw->pattern;

	/* ice goes by the string's end, and iavf by its length. */
	if (strlen(text) != raw->length || raw->length > 2 * LAYER_LEN ||
	    strspn(text, "0123456789abcdefABCDEF") != raw->length)
		return false;
	for (size_t i = 0; i < raw->length / 2u; i++)
		bytes[i] = strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
	return true;
}

/* The device parses the sample, and takes the masked bytes by their place in each header. */
static bool
parse_sample(struct rte_flow *rule, const struct rte_flow_item_raw *spec,
	     const struct rte_flow_item_raw *mask)
{
	uint8_t bytes[LAYER_LEN], masks[LAYER_LEN];

	if (spec->length != mask->length || spec->length < 2 * RTE_ETHER_HDR_LEN ||
	    !from_hex(bytes, spec) || !from_hex(masks, mask))
		return false;

	struct headers sample = frame_parse(bytes, spec->length / 2);

	if (sample.l4 == NULL || sample.ip == NULL || sample.protocol != IPPROTO_UDP)
		return false;

	size_t ip = (const uint8_t *)sample.ip - bytes, udp = sample.l4 - bytes;

	match(rule, LAYER_IP, 0, bytes + ip, masks + ip, udp - ip);
	match(rule, LAYER_UDP, 0, bytes + udp, masks + udp, sample.len - udp);
	return true;
}

static bool
parse_raw(struct rte_flow *rule, const struct rte_flow_item *item, bool alone)
{
	const struct rte_flow_item_raw *spec = item->spec, *mask = item->mask;

	if (spec == NULL || mask == NULL)
		return false;
	if (nic.profile->flows == FLOWS_RAW_TEXT)
		return alone && parse_sample(rule, spec, mask);
	if (!rule->named[LAYER_UDP] || spec->search || spec->limit != 0 || spec->offset < 0 ||
	    spec->offset % 2 != 0)
		return false;
	if (nic.profile->flows == FLOWS_RAW_RELATIVE && spec->relative &&
	    spec->offset + spec->length <= 16) {
		match(rule, LAYER_UDP, sizeof(struct rte_udp_hdr) + spec->offset, spec->pattern,
		      mask->pattern, spec->length);
		return true;
	}
	if (nic.profile->flows != FLOWS_RAW_ABSOLUTE || spec->relative || spec->length != 2 ||
	    spec->offset > LAYER_LEN - 2 || !mask->relative || !mask->search ||
	    mask->offset != -1 || mask->limit != UINT16_MAX || mask->length != UINT16_MAX ||
	    memcmp(mask->pattern, "\xff\xff", 2) != 0 || memcmp(spec->pattern, "\xff\xff", 2) == 0)
		return false;
	match(rule, LAYER_FRAME, spec->offset, spec->pattern, mask->pattern, 2);
	return true;
}

static bool
parse_item(struct rte_flow *rule, const struct rte_flow_item *item, bool first)
{
	switch (item->type) {
	case RTE_FLOW_ITEM_TYPE_ETH:
		match(rule, LAYER_FRAME, 0, item->spec, item->mask, RTE_ETHER_HDR_LEN);
		return true;
	case RTE_FLOW_ITEM_TYPE_VLAN:
		match(rule, LAYER_FRAME, 12, "\x81\x00", "\xff\xff", 2);
		match(rule, LAYER_FRAME, RTE_ETHER_HDR_LEN, item->spec, item->mask, RTE_VLAN_HLEN);
		return nic.profile->flows == FLOWS_HEADERS;
	case RTE_FLOW_ITEM_TYPE_IPV4:
		match(rule, LAYER_IP, 0, item->spec, item->mask, sizeof(struct rte_ipv4_hdr));
		return item->mask != NULL || nic.profile->flows != FLOWS_RAW_ABSOLUTE;
	case RTE_FLOW_ITEM_TYPE_UDP:
		match(rule, LAYER_UDP, 0, item->spec, item->mask, sizeof(struct rte_udp_hdr));
		return rule->named[LAYER_IP];
	case RTE_FLOW_ITEM_TYPE_TCP:
		match(rule, LAYER_TCP, 0, item->spec, item->mask, sizeof(struct rte_tcp_hdr));
		return rule->named[LAYER_IP] && nic.profile->flows == FLOWS_HEADERS;
	case RTE_FLOW_ITEM_TYPE_RAW:
		return parse_raw(rule, item, first && item[1].type == RTE_FLOW_ITEM_TYPE_END);
	default:
		return false;
	}
}

static bool
parse_action(struct rte_flow *rule, const struct rte_flow_action *action)
{
	const struct rte_flow_action_rss *rss = action->conf;

	if (action->type == RTE_FLOW_ACTION_TYPE_QUEUE) {
		rule->queues[rule->queue_count++] =
			((const struct rte_flow_action_queue *)action->conf)->index;
	} else if (action->type == RTE_FLOW_ACTION_TYPE_RSS &&
		   nic.profile->flows == FLOWS_HEADERS && rss->queue_num - 1 < QUEUES_MAX) {
		rule->queue_count = rss->queue_num;
		rule->hash_types = rss->types;
		memcpy(rule->queues, rss->queue, rss->queue_num * sizeof(*rss->queue));
	} else {
		return false;
	}
	for (unsigned int i = 0; i < rule->queue_count; i++)
		DEMAND(rule->queues[i] < nic.dev->data->nb_rx_queues, "a rule for no queue");
	return action[1].type == RTE_FLOW_ACTION_TYPE_END;
}

static int
refuse(struct rte_flow_error *error, int code, const char *why)
{
	return rte_flow_error_set(error, code, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL, why);
}

static int
parse(struct rte_flow *rule, const struct rte_flow_attr *attr, const struct rte_flow_item *items,
      const struct rte_flow_action *actions, struct rte_flow_error *error)
{
	*rule = (struct rte_flow){.used = true};
	for (const struct rte_flow_item *item = items; item->type != RTE_FLOW_ITEM_TYPE_END;
	     item++) {
		if (item->last != NULL || !parse_item(rule, item, item == items))
			return refuse(error, ENOTSUP, "unsupported item");
	}
	if (!attr->ingress || attr->egress || !parse_action(rule, actions))
		return refuse(error, ENOTSUP, "unsupported action");
	return 0;
}

static int
validate(struct rte_eth_dev *dev __rte_unused, const struct rte_flow_attr *attr,
	 const struct rte_flow_item *items, const struct rte_flow_action *actions,
	 struct rte_flow_error *error)
{
	struct rte_flow rule;
	LOCKED();

	return parse(&rule, attr, items, actions, error);
}

static struct rte_flow *
create(struct rte_eth_dev *dev __rte_unused, const struct rte_flow_attr *attr,
       const struct rte_flow_item *items, const struct rte_flow_action *actions,
       struct rte_flow_error *error)
{
	struct rte_flow rule, *slot = rules;
	LOCKED();

	DEMAND(nic.started, "a rule for a stopped port, which lacks FLOW_RULE_KEEP");
	if (parse(&rule, attr, items, actions, error) < 0)
		return NULL;
	while (slot < rules + RULES_MAX && slot->used)
		slot++;
	if (slot == rules + RULES_MAX || nic.health != WELL) {
		refuse(error, ENOSPC, "the device took no rule");
		return NULL;
	}
	*slot = rule;
	rules_end = RTE_MAX(rules_end, (unsigned int)(slot - rules) + 1);
	nic.rules++;
	return slot;
}

static int
destroy(struct rte_eth_dev *dev __rte_unused, struct rte_flow *rule,
	struct rte_flow_error *error __rte_unused)
{
	LOCKED();

	DEMAND(rule >= rules && rule < rules + RULES_MAX && rule->used,
	       "a rule is destroyed that is gone");
	rule->used = false;
	nic.rules--;
	return 0;
}

void
flow_forget(void)
{
	memset(rules, 0, rules_end * sizeof(*rules));
	rules_end = nic.rules = 0;
}

static int
flush(struct rte_eth_dev *dev __rte_unused, struct rte_flow_error *error __rte_unused)
{
	LOCKED();

	flow_forget();
	return 0;
}

/* mlx5_flow.c: mlx5_flow_isolate() */
static int
isolate(struct rte_eth_dev *dev __rte_unused, int on, struct rte_flow_error *error)
{
	LOCKED();

	if (!nic.profile->bifurcated)
		return refuse(error, ENOTSUP, "no isolation");
	if (nic.started)
		return refuse(error, EBUSY, "the port is started");
	nic.isolated = on;
	return 0;
}

const struct rte_flow_ops flow_ops = {
	.validate = validate,
	.create = create,
	.destroy = destroy,
	.flush = flush,
	.isolate = isolate,
};

static bool
layer_matches(const struct rte_flow *rule, enum layer layer, const void *start,
	      const struct headers *frame)
{
	const uint8_t *bytes = start;

	if (!rule->named[layer] || bytes == NULL)
		return !rule->named[layer];
	for (size_t i = 0; i < LAYER_LEN; i++) {
		uint8_t byte = bytes + i < frame->bytes + frame->len ? bytes[i] : 0;

		if (((byte ^ rule->bytes[layer][i]) & rule->masks[layer][i]) != 0)
			return false;
	}
	return true;
}

int
flow_queue(const struct headers *frame)
{
	bool udp = frame->l4 != NULL && frame->protocol == IPPROTO_UDP;

	for (const struct rte_flow *rule = rules; rule < rules + rules_end; rule++) {
		if (rule->used && layer_matches(rule, LAYER_UDP, udp ? frame->l4 : NULL, frame) &&
		    layer_matches(rule, LAYER_TCP, udp ? NULL : frame->l4, frame) &&
		    layer_matches(rule, LAYER_IP, frame->ip, frame) &&
		    layer_matches(rule, LAYER_FRAME, frame->bytes, frame))
			return rule->queues[frame_hash(frame, rule->hash_types, nic.key) %
					    rule->queue_count];
	}
	return TO_NOBODY;
}
