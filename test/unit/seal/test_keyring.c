/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdio.h>
#include <string.h>

#include "seal/keyring.h"
#include "support/unit.h"

#define ONE "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define ONE_IN_CAPITALS "00112233445566778899AABBCCDDEEFF00112233445566778899AABBCCDDEEFF"
#define TWO "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100"
#define MARK "\xef\xbb\xbf"
#define FOUR_TIMES(text) text text text text

static struct keyring ring;
static unsigned int line;

static const char *
parse(const char *text)
{
	return keyring_parse(&ring, (const uint8_t *)text, strlen(text), &line);
}

static struct keyring
usual(void)
{
	ck_assert_pstr_eq(parse(ONE "\n" TWO "\n"), NULL);
	ck_assert_uint_eq(ring.count, 2);
	ck_assert_mem_ne(ring.keys[0].shared, ring.keys[1].shared, KEY_LEN);

	struct keyring copy = ring;

	memset(&ring, 0, sizeof(ring));
	return copy;
}

START_TEST(how_a_file_was_saved_does_not_matter)
{
	static const char *const texts[] = {
		ONE "\n" TWO,
		ONE "\r\n" TWO "\r\n",
		ONE "\r" TWO "\r",
		MARK ONE_IN_CAPITALS "\n" MARK TWO "\n",
		"# the new key, née " TWO "\n\n \t" ONE " \t# June\n \n" TWO "#May\n#",
	};
	const struct keyring expected = usual();

	ck_assert_pstr_eq(parse(texts[_i]), NULL);
	ck_assert_mem_eq(&ring, &expected, sizeof(ring));
}

START_TEST(utf_16_is_read_in_either_order)
{
	static const char text[] = ONE "\r\n" TWO "\r\n";
	const struct keyring expected = usual();
	uint8_t wide[2 * sizeof(text)] = {_i ? 0xfe : 0xff, _i ? 0xff : 0xfe};

	for (size_t i = 0; i < strlen(text); i++)
		wide[2 + 2 * i + _i] = text[i];
	ck_assert_pstr_eq(keyring_parse(&ring, wide, sizeof(wide), &line), NULL);
	ck_assert_mem_eq(&ring, &expected, sizeof(ring));
}

START_TEST(what_is_wrong_is_named_with_its_line)
{
	static const struct {
		const char *text, *cause;
		unsigned int line;
	} cases[] = {
		{"", "no key", 0},
		{"# " ONE "\n\n", "no key", 0},
		{ONE "\r\n\r\nhunter2\r\n" TWO, "too short", 3},
		{ONE "0", "too long", 1},
		{ONE " " TWO, "too long", 1},
		{"\n0011223344556677 899aabbccddeeff00112233445566778899aabbccddeeff",
		 "hexadecimal", 2},
		{"g0112233445566778899aabbccddeeff00112233445566778899aabbccddeeff", "hexadecimal",
		 1},
		{FOUR_TIMES(FOUR_TIMES(ONE "\n")) TWO, "most is 16", 17},
	};
	const char *cause = parse(cases[_i].text);

	ck_assert_msg(cause != NULL && strstr(cause, cases[_i].cause) != NULL, "%s", cause);
	ck_assert_uint_eq(line, cases[_i].line);
}

UNIT_TESTS("keyring")
{
	tcase_add_loop_test(tcase, how_a_file_was_saved_does_not_matter, 0, 5);
	tcase_add_loop_test(tcase, utf_16_is_read_in_either_order, 0, 2);
	tcase_add_loop_test(tcase, what_is_wrong_is_named_with_its_line, 0, 8);
}
