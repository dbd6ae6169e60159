/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a session, as the end that is called. */
#ifndef UMSG_NATIVE_ANSWER_H
#define UMSG_NATIVE_ANSWER_H

#include "native/greeting.h"

void answer_take_hello(struct native *native, struct arrived *frame);

/* Its handshake is back from HANDSHAKE_ANSWER. */
void answer_continue(struct native *native, struct session *session);

#endif
