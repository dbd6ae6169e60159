/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/restart.h"

#include "native/sender.h"

/* Whether the receiver would know if it had delivered our oldest message. */
static bool
receiver_remembers(const struct native *native, const struct send *oldest,
		   const struct wire_notice *notice)
{
	/* One that counts the stream's bytes knows it, however old it is. */
	return oldest->stamp == UNSENT || notice->delivered != 0 ||
	       native->netif->now - oldest->stamp <
		       rte_be_to_cpu_32(notice->memory_us) * MICROSECOND;
}

/*
 * A notice that lay unread makes the receiver's memory look shorter than it is. So before failing
 * messages for that, the sender asks once more, and goes by the answer to that question.
 */
static bool
asks_again(struct native *native, struct flow *flow, const struct wire_notice *notice)
{
	struct sender *tx = &flow->tx;

	if (tx->head == NULL || receiver_remembers(native, tx->head, notice))
		return false;
	if (tx->asked_again_at < tx->head->stamp || tx->asked_again_at == 0) {
		tx->asked_again_at = native->netif->now;
		tx->probe = true;
		flow_ready(native, flow);
		return true;
	}
	return wire_elapsed(wire_stamp(tx->asked_again_at), rte_be_to_cpu_32(notice->echo)) < 0;
}

/* Whether that message was meant for the port's present holder, and not for one before. */
static bool
same_holder(const struct native *native, const struct send *oldest,
	    const struct wire_notice *notice)
{
	uint64_t now = native->netif->now;
	int64_t since_echo = wire_elapsed(rte_be_to_cpu_32(notice->echo), wire_stamp(now));

	/* The age stops at 71 minutes, and a change of holder would have shown long before. */
	return oldest->stamp == UNSENT || notice->endpoint_age_us == UINT32_MAX ||
	       (int64_t)(now - oldest->stamp) - since_echo <=
		       (int64_t)((rte_be_to_cpu_32(notice->endpoint_age_us) + UINT64_C(1)) *
				 MICROSECOND);
}

void
restart_take_challenge(struct native *native, struct flow *flow, const struct wire_notice *notice)
{
	struct sender *tx = &flow->tx;

	/* Each frame of a burst draws one. */
	if (!tx->open || tx->head == NULL || tx->cookie == notice->cookie ||
	    asks_again(native, flow, notice))
		return;
	if (!receiver_remembers(native, tx->head, notice)) {
		sender_fail(native, flow, -ECONNRESET);
		return;
	}
	tx->cookie = notice->cookie;
	sender_rewind(native, flow);
}

/* A holder that knows no calls takes their records for too long. */
static int
why_too_long(const struct send *send, const struct wire_notice *notice)
{
	return send_part(send) != CALL_NONE && notice->takes_calls == 0 ? -EOPNOTSUPP : -EMSGSIZE;
}

void
restart_take_ending(struct native *native, struct flow *flow, const struct wire_notice *notice)
{
	struct sender *tx = &flow->tx;
	uint64_t delivered = rte_be_to_cpu_64(notice->delivered);

	if (delivered > flow->pair->confirmed && delivered <= tx->highest)
		sender_confirm(native, flow, delivered);
	if (notice->reason == WIRE_REFUSED) {
		sender_fail(native, flow, -ECONNREFUSED);
		return;
	}
	if (asks_again(native, flow, notice))
		return;
	if (tx->head != NULL && notice->reason == WIRE_TOO_LONG)
		sender_fail_head(native, flow, why_too_long(tx->head, notice));
	else if (tx->head != NULL && !(receiver_remembers(native, tx->head, notice) &&
				       same_holder(native, tx->head, notice)))
		sender_fail(native, flow, -ECONNRESET);
	sender_restart(native, flow);
	tx->cookie = notice->cookie;
	tx->resent = notice->reason == WIRE_RESET;
}

/* Its memory is complete, but of the old address: it would deliver the messages again. */
void
restart_take_new_address(struct native *native, struct flow *flow)
{
	if (flow->tx.head != NULL && flow->tx.head->stamp != UNSENT)
		sender_fail(native, flow, -ECONNRESET);
}
