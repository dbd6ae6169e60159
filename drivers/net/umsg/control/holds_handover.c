/* SPDX-License-Identifier: BSD-3-Clause */
#include "holds_handover.h"

#include "holds_state.h"

enum {
	TAG_HOLD = 1,
	TAG_CLOSING,
};

static void
save_hold(struct saver *saver, const struct holds *holds, enum claim_protocol protocol,
	  uint16_t number)
{
	const struct hold *hold = &holds->ports[protocol][number];

	/* The successor has its own of the native protocol's. */
	if (hold->count == 0 || (protocol == CLAIM_UDP && number == NATIVE_UDP_PORT))
		return;

	size_t section = save_begin(saver, TAG_HOLD);

	save_number(saver, protocol == CLAIM_UDP);
	save_number(saver, number);
	save_number(saver, hold->count);
	save_fd(saver, hold->socket);
	save_end(saver, section);
}

void
holds_save(struct saver *saver, const struct holds *holds)
{
	for (uint32_t number = 1; number <= UINT16_MAX; number++) {
		save_hold(saver, holds, CLAIM_TCP, number);
		save_hold(saver, holds, CLAIM_UDP, number);
	}
	for (uint32_t i = holds->first_closing; i != holds->end_closing; i++) {
		size_t section = save_begin(saver, TAG_CLOSING);

		save_number(saver, holds->closing[i % CLOSING_MAX].number);
		save_number(saver, holds->closing[i % CLOSING_MAX].until);
		save_end(saver, section);
	}
}

void
holds_load(struct loader *loader, struct holds *holds)
{
	load_known(loader, TAG_CLOSING);
	LOAD_EACH(section, loader, TAG_HOLD) {
		const enum claim_protocol protocol = load_flag(&section) ? CLAIM_UDP : CLAIM_TCP;
		const uint16_t number = load_u16(&section);
		struct hold *hold = &holds->ports[protocol][number];

		load_check(&section, hold->count == 0, "a port is held twice");
		hold->count = load_u32(&section);
		hold->socket = load_fd(&section, true);
		if (load_ok(&section))
			load_check(&section, holds_tell_port(holds, protocol, number, true) == 0,
				   "the NIC does not give the node one of its ports");
	}
	LOAD_EACH(section, loader, TAG_CLOSING) {
		const uint16_t number = load_u16(&section);
		const uint64_t until = load_u64(&section);

		if (load_check(&section,
			       holds->ports[CLAIM_TCP][number].count != 0 &&
				       holds->end_closing < CLOSING_MAX,
			       "a port that is not held is closing"))
			holds->closing[holds->end_closing++] = (struct closing){until, number};
	}
}
