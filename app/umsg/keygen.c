/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "seal/cipher.h"

static int
run(int argc, char **argv)
{
	uint8_t key[KEY_LEN];
	struct stat status;

	operands(argc, argv, 0, 0);
	/* The shell has made the file for all to read, and a node would refuse it. */
	if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) &&
	    (status.st_mode & (S_IRWXG | S_IRWXO)) != 0 &&
	    fchmod(STDOUT_FILENO, status.st_mode & S_IRWXU) < 0)
		err(EXIT_FAILURE, "cannot keep others from reading the output");
	if (getentropy(key, sizeof(key)) < 0)
		err(EXIT_FAILURE, "cannot get random bytes");
	for (size_t i = 0; i < sizeof(key); i++)
		printf("%02x", key[i]);
	putchar('\n');
	return EXIT_SUCCESS;
}

const struct subcommand keygen_command = {
	.name = "keygen",
	.operands = "",
	.summary = "print a new key for umsgd --key-file",
	.run = run,
};
