/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives each input to the parsers of addresses, devargs, control requests, keys and key logs. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "control/request.h"
#include "input.h"
#include "node/settings.h"
#include "rte_umsg.h"
#include "seal/key_log.h"
#include "seal/keyring.h"

static void
parse_address(const char *text)
{
	struct rte_umsg_addr addr, again;
	char formatted[RTE_UMSG_ADDR_STRLEN];

	if (rte_umsg_addr_parse(text, &addr) != 0)
		return;
	REQUIRE(rte_umsg_addr_format(&addr, formatted, sizeof(formatted)) == 0);
	REQUIRE(rte_umsg_addr_parse(formatted, &again) == 0);
	REQUIRE(memcmp(&addr, &again, sizeof(addr)) == 0);
}

static void
parse_devargs(const char *text)
{
	struct settings settings;
	struct fault fault = {""};

	if (settings_parse(&settings, text, &fault) != 0) {
		REQUIRE(fault.text[0] != '\0');
		return;
	}
	REQUIRE(control_name_valid(settings.name));
	REQUIRE(settings.engines >= 1 && settings.engines <= ENGINES_MAX);
	REQUIRE((settings.ip != 0 || settings.ip6.address.family == 6 || settings.share ||
		 settings.device.is_socket) &&
		settings.prefix_len <= 32 && settings.ip6.len <= 128);
}

/* As umsgd does with --dev: the value must not be able to set another key. */
static void
append_device(const char *text)
{
	char devargs[2 * DEVICE_TEXT_MAX] = "ip=10.0.0.1/24";
	struct settings settings;
	struct fault fault;

	if (settings_append(devargs, sizeof(devargs), "dev", text, &fault) == 0 &&
	    settings_parse(&settings, devargs, &fault) == 0)
		REQUIRE(settings.peer.family == 0 && settings.gateway == 0 && settings.mtu == 0);
}

static void
check_request(const struct control_message *request, enum client_state state)
{
	const struct request_context context = {.state = state, .ip = 1, .regions = 0x0f};
	const struct channel_params *params = &request->params;

	if (request_check(request, &context) != 0)
		return;
	if (request->kind == CONTROL_ATTACH)
		REQUIRE(channel_size(params) > params->send_heap + params->recv_heap &&
			channel_size(params) < 3 * CHANNEL_HEAP_MAX);
	if (request->kind == CONTROL_UNREGISTER)
		REQUIRE(request->region >= 1 && request->region <= 3);
}

static void
receive_request(const uint8_t *data, size_t size)
{
	static int pair[2] = {-1, -1};
	struct control_message request;

	if (pair[0] < 0)
		REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair) == 0);
	REQUIRE(send(pair[0], data, size, 0) == (ssize_t)size);
	if (control_receive(pair[1], &request, NULL) != 0)
		return;
	REQUIRE(size == sizeof(request));
	for (enum client_state state = CLIENT_NEW; state <= CLIENT_SUCCEEDING; state++)
		check_request(&request, state);
}

/* Each key has 64 digits and a line of its own. */
static void
parse_key_file(const uint8_t *data, size_t size)
{
	struct keyring ring, again;
	unsigned int line;

	if (keyring_parse(&ring, data, size, &line) != NULL) {
		REQUIRE(line <= size);
		return;
	}
	REQUIRE(ring.count >= 1 && ring.count <= KEYS_MAX &&
		ring.count * (2 * KEY_LEN + 1) <= size + 1);

	uint8_t *other = malloc(size);

	/* The same file with the other line end. UTF-16 has those bytes in other letters too. */
	for (size_t i = 0; i < size; i++)
		other[i] = data[i] == '\n' && data[0] < 0xfe ? '\r' : data[i];
	REQUIRE(keyring_parse(&again, other, size, &line) == NULL && again.count == ring.count &&
		memcmp(again.keys, ring.keys, ring.count * sizeof(ring.keys[0])) == 0);
	free(other);
}

static struct logged_key read_back;

static void
keep_logged_key(const struct logged_key *key)
{
	read_back = *key;
}

static void
rewrite_logged_key(const struct logged_key *key)
{
	char text[128];
	int len = sprintf(text, KEY_LOG_LABEL " %08x ", be32toh(key->session));
	unsigned int line;

	for (unsigned int i = 0; i < KEY_LEN; i++)
		len += sprintf(text + len, "%02x", key->key[i]);
	REQUIRE(key_log_parse((uint8_t *)text, len, &line, keep_logged_key) == NULL);
	REQUIRE(memcmp(&read_back, key, sizeof(*key)) == 0);
}

static void
parse_key_log(const uint8_t *data, size_t size)
{
	unsigned int line;

	if (key_log_parse(data, size, &line, rewrite_logged_key) != NULL)
		REQUIRE(line >= 1 && line <= size);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	parse_address(text);
	parse_devargs(text);
	append_device(text);
	receive_request(data, size);
	parse_key_file(data, size);
	parse_key_log(data, size);
	free(text);
	return 0;
}
