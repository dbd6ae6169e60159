/* SPDX-License-Identifier: BSD-3-Clause */
#include "sealed.h"

#include "keys.h"
#include "native/session.h"

enum unsealed
unseal(const struct ip_packet *packet, const struct wire_head *head, bool once,
       struct ip_packet *plain)
{
	static struct {
		struct rte_udp_hdr udp;
		struct wire_head head;
		uint8_t bytes[UINT16_MAX];
	} opened;
	const struct wire_seal *seal = (const struct wire_seal *)(head + 1);
	const uint32_t len = rte_be_to_cpu_16(head->extension.len) - sizeof(*head);

	if (head->common.version == (WIRE_KIND_GREETING | 2))
		return UNSEALED_GREETING;
	if (!keys_have(seal->session))
		return UNSEALED_NO_KEY;
	if (len < SEAL_OVERHEAD)
		return UNSEALED_FORGED;

	const uint32_t number = rte_be_to_cpu_32(seal->number);
	const struct cipher_text text = {.nonce = nonce_of(number),
					 .len = len - SEAL_OVERHEAD,
					 .clear_len = sizeof(*head),
					 .clear = head,
					 .from = (const uint8_t *)(seal + 1),
					 .to = opened.bytes};
	struct window *window = keys_open(seal->session, &text);

	if (window == NULL)
		return UNSEALED_FORGED;
	if (once && !window_take(window, number))
		return UNSEALED_REPEATED;
	*plain = *packet;
	plain->l4 = (const uint8_t *)&opened;
	plain->l4_len = sizeof(opened.udp) + sizeof(opened.head) + text.len;
	/* The tag stands for the checksum, as it does on a node. A plain frame's may not be 0. */
	plain->verified = true;
	memcpy(&opened.udp, packet->l4, sizeof(opened.udp));
	opened.udp.dgram_cksum = UINT16_MAX;
	opened.udp.dgram_len = rte_cpu_to_be_16(plain->l4_len);
	opened.head = *head;
	opened.head.common.version &= ~WIRE_KIND_SEALED;
	opened.head.extension.len = rte_cpu_to_be_16(sizeof(*head) + text.len);
	return UNSEALED_OPENED;
}
