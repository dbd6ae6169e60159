/* SPDX-License-Identifier: BSD-3-Clause */
#include "hex.h"
#include "seal/cipher.h"

#define LONGEST 9000

static const struct cipher *
cipher_at(int index)
{
	return index == 0 ? &cipher_portable : cipher_best();
}

/* Test cases 13, 14 and 16 of McGrew and Viega's "The Galois/Counter Mode of Operation". */
START_TEST(the_published_vectors_hold)
{
	static const char zeros[] =
		"0000000000000000000000000000000000000000000000000000000000000000";
	static const struct {
		const char *key, *nonce, *clear, *plain, *sealed;
	} vectors[] = {
		{zeros, zeros + 40, "", "", "530f8afbc74536b9a963b4f1c4cb738b"},
		{zeros, zeros + 40, "", zeros + 32,
		 "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919"},
		{"feffe9928665731c6d6a8f9467308308feffe9928665731c6d6a8f9467308308",
		 "cafebabefacedbaddecaf888", "feedfacedeadbeeffeedfacedeadbeefabaddad2",
		 "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
		 "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39",
		 "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa"
		 "8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662"
		 "76fc6ece0f4e1768cddf8853bb2d551b"},
	};
	const struct cipher *cipher = cipher_at(_i);
	struct expanded_key key;

	for (size_t i = 0; i < sizeof(vectors) / sizeof(vectors[0]); i++) {
		const struct bytes clear = hex(vectors[i].clear), plain = hex(vectors[i].plain);
		struct bytes bytes = plain;
		struct cipher_text text = {{0}, plain.len, clear.len, clear.at, bytes.at, bytes.at};

		memcpy(&text.nonce, hex(vectors[i].nonce).at, sizeof(text.nonce));
		cipher->expand(&key, hex(vectors[i].key).at);
		cipher->seal(&key, &text);
		ck_assert_mem_eq(bytes.at, hex(vectors[i].sealed).at, plain.len + TAG_LEN);
		ck_assert(cipher->open(&key, &text));
		ck_assert_mem_eq(bytes.at, plain.at, plain.len);
	}
}

START_TEST(each_opens_what_the_other_seals_and_nothing_altered)
{
	const struct cipher *sealer = cipher_at(_i), *opener = cipher_at(!_i);
	static uint8_t plain[LONGEST], frame[12 + LONGEST + TAG_LEN], opened[LONGEST];
	struct expanded_key sealing, opening;

	randombytes_buf_deterministic(plain, sizeof(plain), (uint8_t[randombytes_SEEDBYTES]){1});
	for (uint32_t len = 0; len <= LONGEST; len += len < 300 ? 1 : 97) {
		const struct cipher_text out = {nonce_of(len), len, 12, frame, plain, frame + 12};
		const struct cipher_text in = {nonce_of(len), len, 12, frame, frame + 12, opened};

		sealer->expand(&sealing, plain + len % 100);
		opener->expand(&opening, plain + len % 100);
		sealer->seal(&sealing, &out);
		ck_assert(opener->open(&opening, &in) && memcmp(opened, plain, len) == 0);
		frame[(len * 31 + len / 5) % (12 + len + TAG_LEN)] ^= 1u << len % 8;
		ck_assert(!opener->open(&opening, &in));
	}
}

UNIT_TESTS("cipher")
{
	tcase_add_loop_test(tcase, the_published_vectors_hold, 0, 2);
	tcase_add_loop_test(tcase, each_opens_what_the_other_seals_and_nothing_altered, 0, 2);
}
