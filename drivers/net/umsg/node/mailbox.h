/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Work passed between the control thread and the engines. Each piece of mail is part of the thing
 * that it is about, and is in one mailbox at a time, so a mailbox is bounded and never full.
 */
#ifndef UMSG_DRIVER_MAILBOX_H
#define UMSG_DRIVER_MAILBOX_H

#include <stdbool.h>
#include <stddef.h>

/* All but the first go back to the control thread when they are done. */
enum mail_kind {
	MAIL_ATTACH,
	MAIL_DETACH,
	MAIL_REMOVE_REGION,
	MAIL_REPORT,
	MAIL_PIN, /* starts from an engine */
};

struct mail {
	struct mail *next;
	enum mail_kind kind;
	unsigned int region;
	struct attachment *attachment;
};

/* Any thread may post; one at a time takes. */
struct mailbox {
	struct mail *newest;
};

static inline void
mailbox_post(struct mailbox *box, struct mail *mail)
{
	mail->next = __atomic_load_n(&box->newest, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(&box->newest, &mail->next, mail, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		continue;
}

static inline bool
mailbox_empty(const struct mailbox *box)
{
	return __atomic_load_n(&box->newest, __ATOMIC_RELAXED) == NULL;
}

/* Takes all the mail, oldest first. Read a piece's `next` before acting on it. */
static inline struct mail *
mailbox_take(struct mailbox *box)
{
	/* Pairs with the release in mailbox_post(). */
	struct mail *mail = __atomic_exchange_n(&box->newest, NULL, __ATOMIC_ACQUIRE);
	struct mail *oldest = NULL;

	while (mail != NULL) {
		struct mail *older = mail->next;

		mail->next = oldest;
		oldest = mail;
		mail = older;
	}
	return oldest;
}

#endif
