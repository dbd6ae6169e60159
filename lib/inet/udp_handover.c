/* SPDX-License-Identifier: BSD-3-Clause */
/* A successor gets the datagrams that have not gone yet, each in a section. */
#include "inet/handover.h"
#include "inet/udp_state.h"
#include "proto/handover.h"

#define TAG_SEND 1

static void
udp_save(struct saver *saver, struct proto *proto)
{
	udp_resume(udp_of(proto));
	for (const struct send *send = udp_of(proto)->queue.first; send != NULL;
	     send = send->next) {
		size_t section = save_begin(saver, TAG_SEND);

		host_save(saver, proto->netif, send->to.host);
		save_number(saver, send->to.port);
		save_number(saver, send->stamp);
		send_save(saver, send);
		save_end(saver, section);
	}
}

static void
udp_load(struct loader *loader, struct proto *proto, const struct socket_list *sockets)
{
	load_known(loader, TAG_SEND);
	LOAD_EACH(section, loader, TAG_SEND) {
		struct peer to = {.host = host_load(&section, proto->netif)};

		to.port = load_u16(&section);

		const uint64_t stamp = load_past(&section);
		struct send *send = send_load(&section, proto, sockets, to);

		if (send == NULL ||
		    !load_check(&section, send->len <= UDP_PAYLOAD_MAX, "a datagram is too long"))
			return;
		send->stamp = stamp;
		list_append(&udp_of(proto)->queue, send);
		proto->due = 0;
	}
}

const struct proto_handover udp_handover = {.save = udp_save, .load = udp_load};
