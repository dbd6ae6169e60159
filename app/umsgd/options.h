/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSGD_OPTIONS_H
#define UMSGD_OPTIONS_H

#include "node/settings.h"
#include "port/bond.h"

#define EXIT_USAGE 2

struct options {
	char devargs[4 * DEVICE_TEXT_MAX + ROUTES_MAX * 128];
	struct settings settings;
	bool check;
	bool takeover;
	bool seal_memory;
	bool background;
	bool pinned; /* `cpus` has one for each engine */
	unsigned int cpus[ENGINES_MAX];
	char **eal_args; /* ends with NULL */
};

/* Exits after --help, --version or wrong usage. With --check, there may be no device. */
void options_parse(struct options *options, int argc, char **argv);

/* The options as they would be for one device of a bond, as device_member() gives them. */
bool options_member(const struct options *options, unsigned int index, struct options *one);

#endif
