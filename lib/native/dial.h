/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a session, as the end that needs one. */
#ifndef UMSG_NATIVE_DIAL_H
#define UMSG_NATIVE_DIAL_H

#include "native/greeting.h"

/* Whether a pair may send. */
struct clearance {
	bool granted;
	struct session *session; /* if so; NULL for plain frames */
	/* If not: flows there are made ready when they should ask again. */
	struct worklist *waiting;
};

/* Begins or continues a dial unless the pair has a fresh session. The pair's paths may change. */
struct clearance dial_if_needed(struct native *native, struct pair *pair);

/* For a flow that has its route. Returns false if it must wait; it is then made ready again. */
static inline bool
flow_may_speak(struct native *native, struct flow *flow)
{
	if (likely(native->sessions == NULL))
		return true;

	const struct session *session = flow_session(flow);

	if (likely(session != NULL && session_is_fresh(native, session)))
		return true;

	const struct clearance clearance = dial_if_needed(native, flow->pair);

	flow_set_session(flow, clearance.session);
	if (!clearance.granted)
		work_move(&flow->work, clearance.waiting);
	return clearance.granted;
}

void dial_take_cookie(struct native *native, const struct arrived *frame);
void dial_take_welcome(struct native *native, const struct arrived *frame);

/*
 * Something that is not authentic says that the dial with this ticket fails; `keyless` if for want
 * of any key. Returns false if there is no such dial.
 */
bool dial_take_error(struct native *native, host_id host, const void *ticket, int error,
		     bool keyless);

/* The same of a pair's sealed frame. Those may draw all the ICMP errors that a host will send. */
void dial_take_pair_error(struct native *native, const struct pair *pair, int error);

/* Its handshake is back from HANDSHAKE_CALL or HANDSHAKE_FINISH. */
void dial_continue(struct native *native, struct session *session);

/* The pair's frames go unanswered. If its whole session is silent, the peer may have lost that. */
void dial_take_silence(struct native *native, const struct pair *pair, uint64_t timeout);

/* For a flow whose probes go unanswered. Returns 0, or why it should give up before its timeout. */
int dial_judge_silence(struct native *native, struct flow *flow);

#endif
