/* SPDX-License-Identifier: BSD-3-Clause */
/* The vector is from the Cacophony project's vectors/cacophony.txt, in the public domain. */
#include "hex.h"
#include "seal/noise.h"

static const struct {
	const char *payload, *message;
} exchange[] = {
	{"4c756477696720766f6e204d69736573",
	 "ca35def5ae56cec33dc2036731ab14896bc4c75dbb07a61f879f8e3afa4c7944"
	 "7c37a89fc17813788d30df2d59501d6066f5f8aecc3406bbd9829f2d24a531b1"},
	{"4d757272617920526f746862617264",
	 "95ebc60d2b1fa672c1f46a8aa265ef51bfe38e7ccb39ec5be34069f144808843"
	 "2f29d79368ef9de4e1ae7a362fb05bf0ad668e026bf5714554497b3a720461"},
	{"462e20412e20486179656b", "7c01e898a6201f36aecee532e29cd0b7f8ffa29d3366ad0dce39a6"},
	{"4361726c204d656e676572", "a9ff535aace3db6a1da1a7fb00fe2de2622bb373abad9fb42c00e0"},
	{"4a65616e2d426170746973746520536179",
	 "6cfc49a3e65472edc2d0152abe5ce950170a8a47c959f30bd48b5f0aacf29adbfd"},
	{"457567656e2042f6686d20766f6e2042617765726b",
	 "9bc86e6d974ed21ba04604a94aa68de21677eb409ead070c0cd569b069ee19ba142aa4c1a9"},
};

static struct noise ends[2];

static void
begin(void)
{
	static const char *const ephemerals[] = {
		"893e28b9dc6ca8d611ab664754b8ceb7bac5117349a4439a6b0569da977c464a",
		"bbdb4cdbd309f1a1f2e1456967fe288cadd6f712d65dc7b7793d5e63da6b375b"};
	const struct bytes prologue = hex("4a6f686e2047616c74");
	const struct bytes shared =
		hex("54686973206973206d7920417573747269616e20706572737065637469766521");

	ck_assert_int_ge(sodium_init(), 0);
	for (int i = 0; i < 2; i++)
		noise_begin(&ends[i], prologue.at, prologue.len, shared.at, hex(ephemerals[i]).at);
}

/* Each byte is spoiled once before the real message is read. */
static void
pass_message(int index)
{
	const struct bytes payload = hex(exchange[index].payload);
	struct bytes message, read;

	ck_assert(noise_write(&ends[index], index, payload.at, payload.len, message.at));
	ck_assert_mem_eq(message.at, hex(exchange[index].message).at, payload.len + NOISE_OVERHEAD);
	for (uint32_t i = 0; i < payload.len + NOISE_OVERHEAD; i++) {
		message.at[i] ^= 0x80;
		ck_assert(!noise_read(&ends[!index], index, message.at, read.at, payload.len));
		message.at[i] ^= 0x80;
	}
	ck_assert(noise_read(&ends[!index], index, message.at, read.at, payload.len));
	ck_assert_mem_eq(read.at, payload.at, payload.len);
}

START_TEST(the_published_vector_holds)
{
	uint8_t keys[2][KEY_LEN];
	struct expanded_key key;

	pass_message(0);
	pass_message(1);
	ck_assert_mem_eq(ends[_i].hash,
			 hex("9f3b1f9afd7767767b5b9d1069844a6154fdbdcc36dfb3e31c0fffc5c973d530").at,
			 KEY_LEN);
	noise_split(&ends[_i], keys[0], keys[1]);
	ck_assert(sodium_is_zero((uint8_t *)&ends[_i], sizeof(ends[_i])));
	for (uint32_t i = 2; i < 6; i++) {
		struct bytes bytes = hex(exchange[i].payload);

		cipher_best()->expand(&key, keys[i % 2]);
		cipher_best()->seal(&key, &(struct cipher_text){nonce_of(i / 2 - 1), bytes.len, 0,
								"", bytes.at, bytes.at});
		ck_assert_mem_eq(bytes.at, hex(exchange[i].message).at, bytes.len + TAG_LEN);
	}
}

START_TEST(a_public_key_of_small_order_is_refused)
{
	uint8_t message[NOISE_OVERHEAD];

	pass_message(0);
	memset(ends[1].theirs, 0, KEY_LEN);
	ck_assert(!noise_write(&ends[1], true, "", 0, message));
}

UNIT_TESTS("noise")
{
	tcase_add_checked_fixture(tcase, begin, NULL);
	tcase_add_loop_test(tcase, the_published_vector_holds, 0, 2);
	tcase_add_test(tcase, a_public_key_of_small_order_is_refused);
}
