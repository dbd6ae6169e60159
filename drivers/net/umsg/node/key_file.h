/* SPDX-License-Identifier: BSD-3-Clause */
/* The files that hold keys: the key file, and the key log. */
#ifndef UMSG_DRIVER_KEY_FILE_H
#define UMSG_DRIVER_KEY_FILE_H

#include "fault.h"
#include "seal/handshake.h"

/* `ring` is secret memory, or NULL only to check the file. Returns 0 or a negative errno. */
int key_file_read(const char *path, struct keyring *ring, struct fault *fault);

/* Returns a descriptor or a negative errno. */
int key_log_open(const char *path, struct fault *fault);

/* For a thread whose stack is hidden. Returns whether all was written. */
bool key_log_write(int fd, const struct handshake *handshake);

#endif
