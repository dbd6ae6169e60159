/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A model, for spin, of how one pair's streams begin and end. It checks the promise: a message
 * arrives at most once and in order, one that is confirmed has arrived, and any gap is of messages
 * that have failed. docs/internals/protocol.md has the rules, and says how to run this.
 *
 * A message is one frame, and a unit of time is FRAME_LIFETIME. The network keeps a frame until it
 * is too old or another takes its place, and may deliver it any number of times, or never.
 */
#ifndef MESSAGES
#define MESSAGES 2
#endif
#ifndef FAULTS
#define FAULTS 2 /* in one run, of any kinds; the network's own are not counted */
#endif
#ifndef TICKS
#define TICKS 1
#endif
#define STREAMS (FAULTS + 1)
#define START 2     /* the receiver has run since 0, so it takes a first frame at once */
#define FORGET 4    /* FORGET_WHEN_FULL */
#define UNSENT 0
#define FOR_EVER 99

/* The rules. $WITHOUT gives the number of one to leave out, and the promise must then break. */
#define RULE_FIRST_FRAME_IS_WITHIN_MEMORY 1
#define RULE_MEMORY_ALLOWS_FOR_DELAY 2
#define RULE_REPLACING_TAKES_A_COOKIE 3
#define RULE_COOKIE_NAMES_WHAT_IT_REPLACES 4
#define RULE_COOKIE_KEY_IS_NEW_AT_EACH_START 5
#define RULE_COOKIE_EXPIRES 6
#define RULE_FORGETTING_SHORTENS_MEMORY 7
#define RULE_ENDED_STREAM_KEEPS_ITS_RECORD 8
#define RULE_SENDER_CHECKS_MEMORY_ON_CHALLENGE 9
#define RULE_SENDER_CHECKS_MEMORY_ON_RESET 10
#define RULE_RESET_CONFIRMS_FIRST 11
#define RULE_ANSWERS_NAME_THE_STREAM 12
#define RULE_FAILURE_BEGINS_A_NEW_STREAM 13
#define RULE_HANDOVER_KEEPS_RECORDS 14
#define RULE_HANDOVER_KEEPS_DELIVERED 15
#define RULE_HANDOVER_KEEPS_FIRST_SENDINGS 16
hidden byte without;
#define holds(rule) (without != rule)

mtype = {ACK, CHALLENGE, RESET};

/* What the hash is of. A key of 0 is no cookie. */
typedef Cookie {
	byte key, replaces, period
}
typedef Frame {
	byte stream, offset, message, age, sent_at;
	bool open;
	Cookie cookie
}
typedef Answer {
	mtype kind;
	byte stream, delivered, memory, sent_at;
	Cookie cookie
}

byte time = START, ticks, faults;
Frame frames[2];
Answer answer;

/* The sender. Messages from `head` on are unconfirmed, and `base` is the stream's first. */
byte tx_stream = 1, head, base, first_sent[MESSAGES];
bool tx_open = true;
Cookie tx_cookie;

/* The receiver. */
byte rx_stream, delivered, used_at, forgotten_until, key = 1;
bool flowing;

/* What the two applications have seen. */
bool arrived[MESSAGES], failed[MESSAGES];

hidden byte i;
hidden byte verdict;

#define set_cookie(to, k, r, p) to.key = k; to.replaces = r; to.period = p

inline drop_frame(slot) {
	slot.stream = 0; slot.offset = 0; slot.message = 0; slot.age = 0; slot.sent_at = 0; slot.open = false;
	set_cookie(slot.cookie, 0, 0, 0)
}

inline drop_answer() {
	answer.kind = 0; answer.stream = 0; answer.delivered = 0; answer.memory = 0;
	answer.sent_at = 0;
	set_cookie(answer.cookie, 0, 0, 0)
}

inline pass(span) {
	time = time + span;
	for (i : 0 .. 1) {
		if :: frames[i].sent_at + 1 < time -> drop_frame(frames[i]) :: else fi
	}
	if :: answer.sent_at + 1 < time -> drop_answer() :: else fi
}

/* emit.c */
#define may_send(m) (m >= head && (m == head || first_sent[(m + MESSAGES - 1) % MESSAGES] != UNSENT))
inline send(slot, m) {
	if :: first_sent[m] == UNSENT -> first_sent[m] = time :: else fi;
	drop_frame(slot);
	slot.stream = tx_stream; slot.offset = m - base; slot.message = m; slot.sent_at = time;
	if
	:: tx_open ->
		slot.open = true;
		slot.age = time - first_sent[head];
		set_cookie(slot.cookie, tx_cookie.key, tx_cookie.replaces, tx_cookie.period)
	:: else
	fi
}

/* sender.c */
inline confirm(offset) {
	do
	:: head < base + offset && head < MESSAGES ->
		assert(arrived[head]);
		first_sent[head] = UNSENT;
		head++
	:: else -> break
	od;
	skip
}

inline begin_stream() {
	tx_stream++; base = head; tx_open = true;
	set_cookie(tx_cookie, 0, 0, 0)
}

inline fail() {
	do
	:: head < MESSAGES && first_sent[head] != UNSENT ->
		failed[head] = true;
		first_sent[head] = UNSENT;
		head++
	:: else -> break
	od;
	if
	:: holds(RULE_FAILURE_BEGINS_A_NEW_STREAM) -> begin_stream()
	:: else -> base = head
	fi
}

/* repair.c and restart.c */
#define receiver_remembers \
	(head == MESSAGES || first_sent[head] == UNSENT || answer.delivered != 0 || \
	 time - first_sent[head] < answer.memory)
inline take_answer() {
	if
	:: answer.kind == ACK ->
		confirm(answer.delivered);
		tx_open = false;
		set_cookie(tx_cookie, 0, 0, 0)
	:: answer.kind == CHALLENGE && tx_open ->
		if
		:: receiver_remembers || !holds(RULE_SENDER_CHECKS_MEMORY_ON_CHALLENGE) ->
			set_cookie(tx_cookie, answer.cookie.key, answer.cookie.replaces,
				   answer.cookie.period)
		:: else -> fail()
		fi
	:: answer.kind == RESET ->
		if :: holds(RULE_RESET_CONFIRMS_FIRST) -> confirm(answer.delivered) :: else fi;
		if
		:: receiver_remembers || !holds(RULE_SENDER_CHECKS_MEMORY_ON_RESET) -> begin_stream()
		:: else -> fail()
		fi;
		set_cookie(tx_cookie, answer.cookie.key, answer.cookie.replaces, answer.cookie.period)
	:: else
	fi
}

/* admission.c */
#define has_proof(slot) \
	(slot.cookie.key == key && \
	 (slot.cookie.replaces == rx_stream || !holds(RULE_COOKIE_NAMES_WHAT_IT_REPLACES)) && \
	 (slot.cookie.period + 1 >= time || !holds(RULE_COOKIE_EXPIRES)))
#define needs_no_proof(slot) \
	((rx_stream == 0 || !holds(RULE_REPLACING_TAKES_A_COOKIE)) && \
	 (slot.age + holds(RULE_MEMORY_ALLOWS_FOR_DELAY) < time - forgotten_until || \
	  !holds(RULE_FIRST_FRAME_IS_WITHIN_MEMORY)))
inline judge(slot, crowded) {
	if
	:: slot.stream == rx_stream -> verdict = (flowing -> ACK : RESET)
	:: slot.stream != rx_stream && !slot.open -> verdict = RESET
	:: slot.stream != rx_stream && slot.open && (has_proof(slot) || (needs_no_proof(slot) && !crowded)) ->
		rx_stream = slot.stream; delivered = 0; flowing = true;
		verdict = ACK
	:: else -> verdict = CHALLENGE
	fi
}

/* receiver.c */
inline deliver(which) {
	for (i : 0 .. MESSAGES - 1) {
		assert((i < which -> arrived[i] || failed[i] : !arrived[i]))
	}
	arrived[which] = true;
	delivered++
}

/* input.c and notice.c */
inline take_frame(slot, crowded, answer_lost) {
	judge(slot, crowded);
	if :: verdict == ACK -> used_at = time :: else fi;
	if :: verdict == ACK && slot.offset == delivered -> deliver(slot.message) :: else fi;
	if
	:: !answer_lost ->
		drop_answer();
		answer.kind = verdict; answer.stream = slot.stream; answer.sent_at = time;
		answer.delivered = (slot.stream == rx_stream -> delivered : 0);
		if
		:: verdict != ACK ->
			answer.memory = (slot.stream == rx_stream -> FOR_EVER : time - forgotten_until);
			set_cookie(answer.cookie, key, rx_stream, time)
		:: else
		fi
	:: else
	fi
}

inline lose_record() {
	rx_stream = 0; delivered = 0; used_at = 0; flowing = false
}

#define may_fault (faults < FAULTS)
#define SENDING(slot, m) :: d_step { m < MESSAGES && may_send(m) -> send(slot, m % MESSAGES) }
#define ARRIVING(slot, crowded, lost) :: d_step { slot.stream != 0 -> take_frame(slot, crowded, lost) }

active proctype pair()
{
	c_code { without = getenv("WITHOUT") != NULL ? atoi(getenv("WITHOUT")) : 0; };
end:	do
	SENDING(frames[0], head)
	SENDING(frames[0], (head + 1))
	ARRIVING(frames[0], false, false)
	ARRIVING(frames[0], false, true)
	ARRIVING(frames[0], true, false)
	ARRIVING(frames[1], false, false)
	ARRIVING(frames[1], false, true)

	/* A copy of the latest frame is delayed. */
	:: d_step { frames[0].stream != 0 ->
		frames[1].stream = frames[0].stream; frames[1].offset = frames[0].offset;
		frames[1].message = frames[0].message; frames[1].age = frames[0].age;
		frames[1].sent_at = frames[0].sent_at; frames[1].open = frames[0].open;
		set_cookie(frames[1].cookie, frames[0].cookie.key, frames[0].cookie.replaces,
			   frames[0].cookie.period);
		drop_frame(frames[0])
	}
	:: d_step { answer.kind != 0 && tx_stream <= STREAMS &&
		    (answer.stream == tx_stream || !holds(RULE_ANSWERS_NAME_THE_STREAM)) ->
		take_answer()
	}
	:: d_step { ticks < TICKS -> ticks++; pass(1) }

	/* The sender times out, is refused, or restarts; or with nothing sent, forgets the pair. */
	:: d_step { may_fault && head < MESSAGES -> faults++; fail() }

	/* The stream is evicted or aborted, or the port gets a new holder. */
	:: d_step { may_fault && flowing ->
		faults++;
		if
		:: holds(RULE_ENDED_STREAM_KEEPS_ITS_RECORD) -> flowing = false
		:: else -> lose_record()
		fi
	}

	/* The receiver forgets a pair that has been idle: pairs.c. */
	:: d_step { may_fault && rx_stream != 0 ->
		faults++;
		pass(FORGET);
		if
		:: holds(RULE_FORGETTING_SHORTENS_MEMORY) -> forgotten_until = used_at
		:: else
		fi;
		lose_record()
	}

	/* The receiver's node restarts. Its application may outlive it, and see both lives. */
	:: d_step { may_fault ->
		faults++;
		lose_record();
		forgotten_until = time;
		key = key + holds(RULE_COOKIE_KEY_IS_NEW_AT_EACH_START)
	}

	/* The receiver's node is handed over. Cookies need not survive, and frames may be lost. */
	:: d_step { may_fault ->
		faults++;
		key++;
		if :: !holds(RULE_HANDOVER_KEEPS_RECORDS) -> lose_record() :: else fi;
		if :: !holds(RULE_HANDOVER_KEEPS_DELIVERED) -> delivered = 0 :: else fi
	}

	/* The sender's node is. */
	:: d_step { may_fault && head < MESSAGES ->
		faults++;
		set_cookie(tx_cookie, 0, 0, 0);
		drop_answer();
		if
		:: !holds(RULE_HANDOVER_KEEPS_FIRST_SENDINGS) -> first_sent[head] = UNSENT
		:: else
		fi
	}
	od
}
