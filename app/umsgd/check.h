/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSGD_CHECK_H
#define UMSGD_CHECK_H

#include "options.h"

/*
 * Prints each problem and warning with its cure, and changes nothing. Returns false if a node with
 * these options would not start.
 */
bool check_machine(const struct options *options);

#endif
