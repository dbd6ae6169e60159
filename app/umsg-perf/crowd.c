/* SPDX-License-Identifier: BSD-3-Clause */
#include "crowd.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <sodium.h>

#include "native/greeting.h"

#define BURST 64
#define FIRST_ADDRESS RTE_IPV4(10, 128, 0, 1)
#define ENDPOINT_PORT 7 /* at both ends. Nobody holds it */
#define SOCKET_BUFFER (32 << 20)
#define NAP_US 1000
/* As in native/dial.c. */
#define RETRY_FIRST 0.002
#define RETRY_MAX 0.25

struct hello_frame {
	struct wire_head head;
	struct wire_hello body;
	uint64_t gate;
} __rte_packed;

struct notice_frame {
	struct wire_head head;
	struct wire_seal seal;
	struct wire_notice body;
	uint8_t tag[TAG_LEN];
} __rte_packed;

union frame {
	struct {
		struct wire_head head;
		union {
			struct wire_cookie cookie;
			struct wire_welcome welcome;
		};
	} __rte_packed;
	struct hello_frame hello;
	struct notice_frame notice;
};

struct member {
	union frame out, answer;
	unsigned int tries;
	struct handshake handshake;
};

struct crowd {
	int fd;
	struct sockaddr_in node;
	uint32_t first_address;
	unsigned int count, waiting;
	struct keyring keys;
	const struct cipher *cipher;
	uint8_t *expanded;
	double *due; /* when each sends next; INFINITY once it is answered */
	struct member members[];
};

/* Datagrams, and the members' addresses that they are from or for. */
struct batch {
	struct mmsghdr messages[BURST];
	struct iovec parts[BURST];
	struct {
		alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct in_pktinfo))];
	} notes[BURST];
};

static rte_be32_t
address_of(const struct crowd *crowd, unsigned int index)
{
	return htonl(crowd->first_address + index);
}

static struct wire_head
head_of(const struct crowd *crowd, unsigned int index, uint8_t kind, uint8_t flags, uint16_t len)
{
	const uint32_t sum =
		ipv4_address_sum(address_of(crowd, index), crowd->node.sin_addr.s_addr);

	return (struct wire_head){
		.common = {kind | WIRE_VERSION, flags, htons(ENDPOINT_PORT)},
		.extension = {htons(ENDPOINT_PORT),
			      htons(len),
			      {.address_sum = checksum_fold(sum)}},
	};
}

static void
run_step(struct crowd *crowd, struct handshake *handshake, enum handshake_step step)
{
	uint8_t random[KEY_LEN];

	randombytes_buf(random, sizeof(random));
	handshake->step = step;
	handshake_run(handshake, &crowd->keys, crowd->cipher, random);
	if (!handshake->succeeded)
		errx(1, "a handshake of the storm has failed");
}

static void
set_cookie(const struct crowd *crowd, struct hello_frame *hello, rte_be64_t cookie)
{
	hello->body.cookie = cookie;
	hello->gate = greeting_gate(&crowd->keys.keys[0], &hello->head, &hello->body,
				    sizeof(hello->body));
}

static void
prepare_hello(struct crowd *crowd, unsigned int index)
{
	struct handshake *handshake = &crowd->members[index].handshake;
	struct hello_frame *hello = &crowd->members[index].out.hello;

	handshake->key_id = crowd->keys.keys[0].id;
	handshake->caller = (struct party){index + 1, address_of(crowd, index), 1, 0};
	handshake->expanded = crowd->expanded + index * 2 * crowd->cipher->expanded_len;
	run_step(crowd, handshake, HANDSHAKE_CALL);
	hello->head = head_of(crowd, index, WIRE_KIND_GREETING, WIRE_HELLO, sizeof(*hello));
	hello->body = (struct wire_hello){.nonce = index, .caller = handshake->caller};
	memcpy(hello->body.noise, handshake->hello, HELLO_LEN);
	set_cookie(crowd, hello, 0);
}

static int
open_socket(void)
{
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), size = SOCKET_BUFFER, on = 1;

	if (fd < 0 || setsockopt(fd, SOL_IP, IP_PKTINFO, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) < 0)
		err(1, "cannot make the storm's socket");
	return fd;
}

struct crowd *
crowd_create(unsigned int count, const char *node_ip, const char *key)
{
	static uint32_t used;
	const struct cipher *cipher = cipher_best();
	struct crowd *crowd = calloc(1, sizeof(*crowd) + count * sizeof(struct member));
	uint8_t *expanded = aligned_alloc(EXPANDED_KEY_ALIGN, cipher->expanded_len * 2 * count);
	double *due = calloc(count, sizeof(*due));
	unsigned int line;

	if (crowd == NULL || expanded == NULL || due == NULL)
		err(1, "cannot make room for the storm");
	crowd->cipher = cipher;
	crowd->expanded = expanded;
	crowd->due = due;
	if (sodium_init() < 0 ||
	    keyring_parse(&crowd->keys, (const uint8_t *)key, strlen(key), &line) != NULL)
		errx(1, "cannot give the storm its key");
	crowd->fd = open_socket();
	crowd->node =
		(struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(NATIVE_UDP_PORT)};
	inet_pton(AF_INET, node_ip, &crowd->node.sin_addr);
	crowd->first_address = FIRST_ADDRESS + used;
	crowd->count = count;
	used += count;
	for (unsigned int i = 0; i < count; i++)
		prepare_hello(crowd, i);
	return crowd;
}

static struct cipher_text
text_of(struct notice_frame *frame)
{
	uint8_t *body = (uint8_t *)&frame->body;

	return (struct cipher_text){nonce_of(ntohl(frame->seal.number)),
				    sizeof(frame->body),
				    sizeof(frame->head),
				    &frame->head,
				    body,
				    body};
}

/* Who has the port? Each try needs a number of its own. */
static void
seal_question(struct crowd *crowd, unsigned int index)
{
	struct member *member = &crowd->members[index];
	struct notice_frame *frame = &member->out.notice;

	*frame = (struct notice_frame){
		.head = head_of(crowd, index, WIRE_KIND_SEALED, WIRE_F_NOTICE, sizeof(*frame)),
		.seal = {member->handshake.answerer.session, htonl(member->tries)},
		.body = {.stream = index + 1, .reason = WIRE_ASK},
	};

	const struct cipher_text text = text_of(frame);

	crowd->cipher->seal(member->handshake.expanded, &text);
}

static struct msghdr *
batch_set(struct batch *batch, unsigned int slot, union frame *frame, size_t len)
{
	batch->parts[slot] = (struct iovec){frame, len};
	batch->messages[slot].msg_hdr = (struct msghdr){
		.msg_iov = &batch->parts[slot],
		.msg_iovlen = 1,
		.msg_control = &batch->notes[slot],
		.msg_controllen = sizeof(batch->notes[slot]),
	};
	return &batch->messages[slot].msg_hdr;
}

static void
add_departure(struct crowd *crowd, struct batch *batch, unsigned int slot, unsigned int index)
{
	union frame *frame = &crowd->members[index].out;
	struct msghdr *message = batch_set(batch, slot, frame, ntohs(frame->head.extension.len));
	const struct in_pktinfo from = {.ipi_spec_dst = {address_of(crowd, index)}};
	struct cmsghdr *note = (struct cmsghdr *)&batch->notes[slot];

	message->msg_name = &crowd->node;
	message->msg_namelen = sizeof(crowd->node);
	*note = (struct cmsghdr){CMSG_LEN(sizeof(from)), SOL_IP, IP_PKTINFO};
	memcpy(CMSG_DATA(note), &from, sizeof(from));
}

/* A burst of those that are due, from `*next` on. Returns how many. */
static unsigned int
send_due(struct crowd *crowd, unsigned int *next)
{
	const double now = (double)rte_get_timer_cycles() / (double)rte_get_timer_hz();
	unsigned int count = 0;
	struct batch batch;

	for (unsigned int seen = 0; seen < crowd->count && count < BURST; seen++) {
		const unsigned int index = *next;
		struct member *member = &crowd->members[index];

		*next = index + 1 < crowd->count ? index + 1 : 0;
		if (crowd->due[index] > now)
			continue;
		crowd->due[index] = now + MIN(ldexp(RETRY_FIRST, (int)member->tries), RETRY_MAX);
		if (member->handshake.step == HANDSHAKE_FINISH)
			seal_question(crowd, index);
		member->tries++;
		add_departure(crowd, &batch, count++, index);
	}
	if (count > 0 && sendmmsg(crowd->fd, batch.messages, count, 0) < 0)
		err(1, "cannot send the storm");
	return count;
}

static void
take_frame(struct crowd *crowd, unsigned int index, const union frame *frame)
{
	struct member *member = &crowd->members[index];
	const bool calling = member->handshake.step == HANDSHAKE_CALL;
	const bool greeting = frame->head.common.version == (WIRE_KIND_GREETING | WIRE_VERSION);
	const uint8_t type = frame->head.common.flags;

	if (greeting && type == WIRE_NO_SESSION)
		errx(1, "the storm is too slow here: the node has given up its first sessions. "
			"Make it smaller with --storm");
	if (greeting && type != WIRE_COOKIE && type != WIRE_WELCOME)
		errx(1, "the node has refused a peer of the storm, with greeting %u", type);
	if (isinf(crowd->due[index]) || greeting != calling)
		return;
	if (!greeting || type == WIRE_WELCOME) {
		member->answer = *frame;
		crowd->due[index] = INFINITY;
		crowd->waiting--;
	} else if (frame->cookie.cookie != member->out.hello.body.cookie) {
		set_cookie(crowd, &member->out.hello, frame->cookie.cookie);
		member->tries = 0;
		crowd->due[index] = 0;
	}
}

/* Returns how many it took. */
static unsigned int
receive_some(struct crowd *crowd)
{
	union frame frames[BURST];
	struct batch batch;

	for (unsigned int slot = 0; slot < BURST; slot++)
		batch_set(&batch, slot, &frames[slot], sizeof(frames[slot]));

	const int count = recvmmsg(crowd->fd, batch.messages, BURST, MSG_DONTWAIT, NULL);

	if (count < 0 && errno != EAGAIN)
		err(1, "cannot hear the storm's answers");
	for (int slot = 0; slot < count; slot++) {
		struct in_pktinfo to;

		memcpy(&to, CMSG_DATA((struct cmsghdr *)&batch.notes[slot]), sizeof(to));

		const uint32_t index = ntohl(to.ipi_addr.s_addr) - crowd->first_address;

		if (index < crowd->count &&
		    batch.messages[slot].msg_len >= sizeof(struct wire_head))
			take_frame(crowd, index, &frames[slot]);
	}
	return MAX(count, 0);
}

/* It naps rather than waits on the socket, or the node would pay for waking it. */
void
crowd_talk(struct crowd *crowd)
{
	unsigned int next = 0;

	for (unsigned int i = 0; i < crowd->count; i++) {
		crowd->due[i] = 0;
		crowd->members[i].tries = 0;
	}
	for (crowd->waiting = crowd->count; crowd->waiting > 0;) {
		const unsigned int sent = send_due(crowd, &next);

		if (receive_some(crowd) < BURST && sent < BURST && crowd->waiting > 0)
			usleep(NAP_US);
	}
}

void
crowd_finish(struct crowd *crowd)
{
	for (unsigned int i = 0; i < crowd->count; i++) {
		struct member *member = &crowd->members[i];

		memcpy(member->handshake.welcome, member->answer.welcome.noise, WELCOME_LEN);
		run_step(crowd, &member->handshake, HANDSHAKE_FINISH);
	}
}

void
crowd_check(struct crowd *crowd)
{
	for (unsigned int i = 0; i < crowd->count; i++) {
		struct notice_frame *answer = &crowd->members[i].answer.notice;
		const uint8_t *keys = crowd->members[i].handshake.expanded;
		const struct cipher_text text = text_of(answer);

		if (!crowd->cipher->open(keys + crowd->cipher->expanded_len, &text) ||
		    answer->body.stream != i + 1 || answer->body.reason != WIRE_REFUSED)
			errx(1, "peer %u of the storm has a wrong answer", i);
	}
	close(crowd->fd);
	free(crowd->expanded);
	free(crowd->due);
	free(crowd);
}
