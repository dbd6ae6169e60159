/* SPDX-License-Identifier: BSD-3-Clause */
/* Dealing with whoever started the daemon: systemd, or a command that waits until it is ready. */
#ifndef UMSGD_SERVICE_H
#define UMSGD_SERVICE_H

#include <stdbool.h>
#include <time.h>

/* Returns in a new process. The caller's exits when that is ready, or with its failure's status. */
void service_go_to_background(void);

void service_say_ready(void);
void service_say_stopping(void);
void service_say_main(void);
void service_say_alive(void);

/* Returns whether a watchdog wants signs of life, and how often. */
bool service_is_watched(bool reloaded, struct timespec *interval);

#endif
