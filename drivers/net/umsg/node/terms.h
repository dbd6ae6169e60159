/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that a successor must share with the node that it replaces, as text by name. */
#ifndef UMSG_DRIVER_TERMS_H
#define UMSG_DRIVER_TERMS_H

#include "base/saved.h"
#include "settings.h"

/* `settings` are as they were given, before the node took any address from the kernel. */
void terms_save(struct saver *saver, const struct settings *settings);

/* Returns 0, or -EINVAL if one differs. */
int terms_check(const struct loader *loader, const struct settings *settings, struct fault *fault);

#endif
