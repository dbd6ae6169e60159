/* SPDX-License-Identifier: BSD-3-Clause */
#include "redirect.h"

#include <errno.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <rte_common.h>

/* return bpf_redirect_map(map, context->rx_queue_index, XDP_DROP); */
static int
load_program(int map)
{
	const struct bpf_insn code[] = {
		{BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1,
		 offsetof(struct xdp_md, rx_queue_index), 0},
		{BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map},
		{0}, /* the upper half of that constant */
		{BPF_ALU64 | BPF_MOV, BPF_REG_3, 0, 0, XDP_DROP},
		{BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map},
		{BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
	};

	return bpf_prog_load(BPF_PROG_TYPE_XDP, "umsg", "BSD", code, RTE_DIM(code), NULL);
}

static int
link_program(int program, int interface, uint32_t mode)
{
	const struct bpf_link_create_opts options = {.sz = sizeof(options), .flags = mode};
	int link = bpf_link_create(program, interface, BPF_XDP, &options);

	return link == -EEXIST ? -EBUSY : link; /* a program in the other mode */
}

int
redirect_attach(struct redirect *redirect, int interface, unsigned int queues_max)
{
	int map = bpf_map_create(BPF_MAP_TYPE_XSKMAP, "umsg", sizeof(uint32_t), sizeof(int),
				 queues_max, NULL);

	if (map < 0)
		return map;

	int program = load_program(map);
	int link = program < 0 ? program : link_program(program, interface, XDP_FLAGS_DRV_MODE);
	int native_error = RTE_MIN(link, 0);

	if (program >= 0 && link < 0 && link != -EBUSY)
		link = link_program(program, interface, XDP_FLAGS_SKB_MODE);
	if (program >= 0)
		close(program);
	if (link < 0) {
		close(map);
		return link;
	}
	*redirect = (struct redirect){interface, map, link, native_error};
	return 0;
}

void
redirect_detach(struct redirect *redirect)
{
	if (redirect->interface == 0)
		return;
	close(redirect->link);
	close(redirect->map);
	redirect->interface = 0;
}
