/* SPDX-License-Identifier: BSD-3-Clause */
#include "redirect.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "proto/native_ports.h"

#define CODE_MAX 96

struct code {
	struct bpf_insn insns[CODE_MAX];
	unsigned int count;
};

/* The registers' roles. The context stays in the first. */
enum {
	CONTEXT = BPF_REG_1,
	AT = BPF_REG_2,
	END = BPF_REG_3,
	A = BPF_REG_4,
	B = BPF_REG_5,
	CLAIMS = BPF_REG_6,
	BIT = BPF_REG_7,
};

/* A jump's offset until place() knows where it leads. */
enum label {
	TO_KERNEL = INT16_MAX - 2,
	TO_IPV6,
	TO_PORTS,
};

static void
emit(struct code *code, uint8_t operation, uint8_t to, uint8_t from, int16_t offset, int32_t value)
{
	code->insns[code->count++] = (struct bpf_insn){operation, to, from, offset, value};
}

static void
place(struct code *code, enum label label)
{
	for (unsigned int i = 0; i < code->count; i++) {
		if (code->insns[i].off == (int16_t)label)
			code->insns[i].off = code->count - i - 1;
	}
}

static void
load(struct code *code, uint8_t size, uint8_t to, uint8_t from, int16_t offset)
{
	emit(code, BPF_LDX | BPF_MEM | size, to, from, offset, 0);
}

static void
load_map(struct code *code, uint8_t to, uint8_t what, int map)
{
	emit(code, BPF_LD | BPF_DW, to, what, 0, map);
	emit(code, 0, 0, 0, 0, 0); /* the upper half of that constant */
}

static void
require_bytes(struct code *code, int32_t len)
{
	emit(code, BPF_ALU64 | BPF_MOV | BPF_X, A, AT, 0, 0);
	emit(code, BPF_ALU64 | BPF_ADD, A, 0, 0, len);
	emit(code, BPF_JMP | BPF_JGT | BPF_X, A, END, TO_KERNEL, 0);
}

static void
require_field(struct code *code, int16_t offset, uint16_t mask, uint16_t value)
{
	load(code, BPF_H, A, AT, offset);
	emit(code, BPF_ALU64 | BPF_AND, A, 0, 0, rte_cpu_to_be_16(mask));
	emit(code, BPF_JMP | BPF_JNE, A, 0, TO_KERNEL, rte_cpu_to_be_16(value));
}

static void
require_address(struct code *code, int16_t offset, int16_t claimed, unsigned int len)
{
	for (unsigned int i = 0; i < len; i += sizeof(uint32_t)) {
		load(code, BPF_W, A, AT, offset + i);
		load(code, BPF_W, B, CLAIMS, claimed + i);
		emit(code, BPF_JMP | BPF_JNE | BPF_X, A, B, TO_KERNEL, 0);
	}
}

/* Leaves AT at the transport's header, and its protocol's number in B. */
static void
require_ipv4(struct code *code, int16_t ip)
{
	/* Later fragments have no port, so the kernel gets all of them and the node a copy. */
	require_field(code, ip + offsetof(struct rte_ipv4_hdr, fragment_offset),
		      RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK, 0);
	require_address(code, ip + offsetof(struct rte_ipv4_hdr, dst_addr),
			offsetof(struct claims, addresses.v4.bytes), sizeof(rte_be32_t));
	load(code, BPF_B, B, AT, ip + offsetof(struct rte_ipv4_hdr, next_proto_id));
	load(code, BPF_B, A, AT, ip);
	emit(code, BPF_ALU64 | BPF_AND, A, 0, 0, RTE_IPV4_HDR_IHL_MASK);
	emit(code, BPF_ALU64 | BPF_MUL, A, 0, 0, RTE_IPV4_IHL_MULTIPLIER);
	emit(code, BPF_ALU64 | BPF_ADD, A, 0, 0, ip);
	emit(code, BPF_ALU64 | BPF_ADD | BPF_X, AT, A, 0, 0);
}

/* The same. A packet with an extension header goes the way of fragments. */
static void
require_ipv6(struct code *code, int16_t ip)
{
	require_field(code, ip - sizeof(rte_be16_t), UINT16_MAX, RTE_ETHER_TYPE_IPV6);
	require_bytes(code, ip + sizeof(struct rte_ipv6_hdr));
	require_address(code, ip + offsetof(struct rte_ipv6_hdr, dst_addr),
			offsetof(struct claims, addresses.v6.bytes), IPV6_ADDRESS_LEN);
	load(code, BPF_B, B, AT, ip + offsetof(struct rte_ipv6_hdr, proto));
	emit(code, BPF_ALU64 | BPF_ADD, AT, 0, 0, ip + sizeof(struct rte_ipv6_hdr));
}

/* Has the port in A count as the native protocol's own if the packet is one of its answers. */
static void
recognise_answer(struct code *code)
{
	emit(code, BPF_JMP | BPF_JNE, B, 0, 6, IPPROTO_UDP);
	load(code, BPF_H, B, AT, offsetof(struct rte_udp_hdr, src_port));
	emit(code, BPF_JMP | BPF_JNE, B, 0, 4, RTE_BE16(NATIVE_UDP_PORT));
	emit(code, BPF_ALU64 | BPF_MOV | BPF_X, B, A, 0, 0);
	emit(code, BPF_ALU64 | BPF_AND, B, 0, 0, RTE_BE16(NATIVE_PATH_PORTS));
	emit(code, BPF_JMP | BPF_JNE, B, 0, 1, RTE_BE16(NATIVE_PATH_PORTS));
	emit(code, BPF_ALU64 | BPF_MOV, A, 0, 0, RTE_BE16(NATIVE_UDP_PORT));
}

/* TCP and UDP have the destination's port in the same place. */
static void
require_claimed_port(struct code *code)
{
	emit(code, BPF_ALU64 | BPF_MOV, BIT, 0, 0, 1 << CLAIM_TCP);
	emit(code, BPF_JMP | BPF_JEQ, B, 0, 2, IPPROTO_TCP);
	emit(code, BPF_JMP | BPF_JNE, B, 0, TO_KERNEL, IPPROTO_UDP);
	emit(code, BPF_ALU64 | BPF_MOV, BIT, 0, 0, 1 << CLAIM_UDP);
	require_bytes(code, sizeof(struct rte_udp_hdr));
	load(code, BPF_H, A, AT, offsetof(struct rte_udp_hdr, dst_port));
	recognise_answer(code);
	emit(code, BPF_ALU64 | BPF_ADD | BPF_X, CLAIMS, A, 0, 0);
	load(code, BPF_B, A, CLAIMS, offsetof(struct claims, ports));
	emit(code, BPF_ALU64 | BPF_AND | BPF_X, A, BIT, 0, 0);
	emit(code, BPF_JMP | BPF_JEQ, A, 0, TO_KERNEL, 0);
}

static void
require_claimed(struct code *code, const struct redirect_filter *filter)
{
	int16_t ip = RTE_ETHER_HDR_LEN + (filter->vlan != 0 ? RTE_VLAN_HLEN : 0);

	load(code, BPF_W, AT, CONTEXT, offsetof(struct xdp_md, data));
	load(code, BPF_W, END, CONTEXT, offsetof(struct xdp_md, data_end));
	load_map(code, CLAIMS, BPF_PSEUDO_MAP_VALUE, filter->map);
	require_bytes(code, ip + sizeof(struct rte_ipv4_hdr));
	if (filter->vlan != 0) {
		require_field(code, offsetof(struct rte_ether_hdr, ether_type), UINT16_MAX,
			      RTE_ETHER_TYPE_VLAN);
		require_field(code, RTE_ETHER_HDR_LEN, RTE_ETHER_MAX_VLAN_ID, filter->vlan);
	}
	load(code, BPF_H, A, AT, ip - sizeof(rte_be16_t));
	emit(code, BPF_JMP | BPF_JNE, A, 0, TO_IPV6, RTE_BE16(RTE_ETHER_TYPE_IPV4));
	require_ipv4(code, ip);
	emit(code, BPF_JMP | BPF_JA, 0, 0, TO_PORTS, 0);
	place(code, TO_IPV6);
	require_ipv6(code, ip);
	place(code, TO_PORTS);
	require_claimed_port(code);
}

static void
finish(struct code *code)
{
	place(code, TO_KERNEL);
	emit(code, BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, XDP_PASS);
	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/*
 * if (filtered && !claimed(frame))
 *         return XDP_PASS;
 * return bpf_redirect_map(map, context->rx_queue_index, XDP_DROP);
 */
static int
load_program(int map, const struct redirect_filter *filter)
{
	struct code code = {0};

	if (filter->claims != NULL)
		require_claimed(&code, filter);
	load(&code, BPF_W, BPF_REG_2, CONTEXT, offsetof(struct xdp_md, rx_queue_index));
	load_map(&code, BPF_REG_1, BPF_PSEUDO_MAP_FD, map);
	emit(&code, BPF_ALU64 | BPF_MOV, BPF_REG_3, 0, 0, XDP_DROP);
	emit(&code, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map);
	emit(&code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	if (filter->claims != NULL)
		finish(&code);
	return bpf_prog_load(BPF_PROG_TYPE_XDP, "umsg", "BSD", code.insns, code.count, NULL);
}

int
redirect_filter_create(struct redirect_filter *filter, uint16_t vlan)
{
	const struct bpf_map_create_opts options = {.sz = sizeof(options),
						    .map_flags = BPF_F_MMAPABLE};
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "umsg_claims", sizeof(uint32_t),
				 sizeof(struct claims), 1, &options);

	if (map < 0)
		return map;

	void *claims =
		mmap(NULL, sizeof(struct claims), PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

	if (claims == MAP_FAILED) {
		close(map);
		return -ENOMEM;
	}
	*filter = (struct redirect_filter){claims, map, vlan};
	return 0;
}

void
redirect_filter_free(struct redirect_filter *filter)
{
	if (filter->claims == NULL)
		return;
	munmap(filter->claims, sizeof(*filter->claims));
	close(filter->map);
}

static int
link_program(int program, int interface, uint32_t mode)
{
	const struct bpf_link_create_opts options = {.sz = sizeof(options), .flags = mode};
	int link = bpf_link_create(program, interface, BPF_XDP, &options);

	return link == -EEXIST ? -EBUSY : link; /* a program in the other mode */
}

/* Makes the map and the program. */
static int
prepare(struct redirect *redirect, unsigned int queues_max, const struct redirect_filter *filter)
{
	redirect->map = bpf_map_create(BPF_MAP_TYPE_XSKMAP, "umsg", sizeof(uint32_t), sizeof(int),
				       queues_max, NULL);
	if (redirect->map < 0)
		return redirect->map;
	redirect->program = load_program(redirect->map, filter);
	if (redirect->program < 0)
		close(redirect->map);
	return RTE_MIN(redirect->program, 0);
}

static void
take_link(struct redirect *redirect, int interface, const struct redirect_filter *filter, int link,
	  int native_error)
{
	redirect->interface = interface;
	redirect->link = link;
	redirect->native_error = native_error;
	redirect->copies = native_error != 0 || filter->claims != NULL;
}

int
redirect_attach(struct redirect *redirect, int interface, unsigned int queues_max,
		const struct redirect_filter *filter)
{
	int error = prepare(redirect, queues_max, filter);

	if (error < 0)
		return error;

	int link = link_program(redirect->program, interface, XDP_FLAGS_DRV_MODE);
	int native_error = RTE_MIN(link, 0);

	if (link < 0 && link != -EBUSY)
		link = link_program(redirect->program, interface, XDP_FLAGS_SKB_MODE);
	if (link < 0) {
		close(redirect->program);
		close(redirect->map);
		return link;
	}
	take_link(redirect, interface, filter, link, native_error);
	return 0;
}

int
redirect_inherit(struct redirect *redirect, int interface, unsigned int queues_max,
		 const struct redirect_filter *filter, int link, int native_error)
{
	int error = prepare(redirect, queues_max, filter);

	if (error == 0)
		take_link(redirect, interface, filter, link, native_error);
	return error;
}

int
redirect_enforce(const struct redirect *redirect)
{
	return bpf_link_update(redirect->link, redirect->program, NULL);
}

void
redirect_detach(struct redirect *redirect)
{
	if (redirect->interface == 0)
		return;
	close(redirect->link);
	close(redirect->program);
	close(redirect->map);
	redirect->interface = 0;
}
