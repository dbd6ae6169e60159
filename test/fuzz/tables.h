/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_FUZZ_TABLES_H
#define UMSG_FUZZ_TABLES_H

/* How many big blocks from calloc() have not been freed. LeakSanitizer does not see them. */
unsigned int tables_held(void);

#endif
