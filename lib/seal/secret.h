/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that core dumps leave out. */
#ifndef UMSG_SEAL_SECRET_H
#define UMSG_SEAL_SECRET_H

#include <stdbool.h>
#include <stddef.h>

/* Returns zeros, or NULL. */
void *secret_alloc(size_t size);

/* Erases it first. Does nothing with NULL. */
void secret_free(void *memory, size_t size);

/* For memory from elsewhere. The pages at its ends are left out whole. */
bool secret_hide(void *memory, size_t size);

/* For a thread that computes with keys. */
bool secret_hide_stack(void);

#endif
