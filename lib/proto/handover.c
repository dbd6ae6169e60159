/* SPDX-License-Identifier: BSD-3-Clause */
#include "proto/handover.h"

void
send_save(struct saver *saver, const struct send *send)
{
	size_t section = save_begin(saver, 1);

	socket_save(saver, send->socket);
	send->socket->ops->save_send(saver, send);
	save_end(saver, section);
}

struct send *
send_load(struct loader *loader, const struct proto *proto, const struct socket_list *sockets,
	  struct peer to)
{
	struct loader section = load_inner(loader);
	struct socket *socket = socket_load(&section, proto, sockets);

	if (!load_check(&section, socket != NULL && to.port != 0, "a send has no endpoint or peer"))
		return NULL;

	struct send *send = socket->ops->load_send(&section, socket);

	if (send != NULL)
		send->to = to;
	return send;
}

void
arrival_save(struct saver *saver, const struct socket *socket, const struct arrival *arrival)
{
	size_t section = save_begin(saver, 1);

	save_number(saver, arrival->len);
	save_number(saver, arrival->placed);
	save_number(saver, arrival->token);
	save_number(saver, arrival->part);
	save_number(saver, arrival->call);
	socket->ops->save_arrival(saver, socket, arrival);
	save_end(saver, section);
}

bool
arrival_load(struct loader *loader, struct socket *socket, struct arrival *arrival)
{
	struct loader section = load_inner(loader);

	if (!load_check(&section, socket != NULL, "a message arrives at no endpoint"))
		return false;
	arrival->len = load_number(&section, socket->max_message);
	arrival->placed = load_number(&section, socket->max_message - arrival->len);
	arrival->token = load_u64(&section);
	arrival->part = load_number(&section, socket->takes_calls ? CALL_REPLY : CALL_NONE);
	arrival->call = load_u64(&section);
	if (!socket->ops->load_arrival(&section, socket, arrival))
		return false;
	TAILQ_INSERT_TAIL(&socket->queue.arrivals, arrival, link);
	timer_arm(socket->proto->room_timers, &socket->queue.timer, 0);
	return true;
}
