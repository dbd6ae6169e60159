/* SPDX-License-Identifier: BSD-3-Clause */
#include "locksmith.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <sodium.h>

#include "key_file.h"
#include "runner.h"
#include "seal/secret.h"

/* By a step, which may leave its keys there for longer than their session lasts. */
#define STACK_USED_MAX (32u << 10)

struct locksmith {
	const struct settings *settings;
	struct seal *seal;
	struct runner runner;
	bool asleep;
	int wake_fd, key_log;
	pthread_mutex_t lock; /* over a handshake, the keys and what follows */
	struct fault failure;
};

static void
wake(void *arg)
{
	struct locksmith *locksmith = arg;

	/* Pairs with the fence in serve(): it sees the handshake, or this sees it asleep. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (__atomic_exchange_n(&locksmith->asleep, false, __ATOMIC_RELAXED))
		eventfd_write(locksmith->wake_fd, 1);
}

static __rte_noinline void
run(struct locksmith *locksmith, struct handshake *handshake)
{
	uint8_t random[KEY_LEN];

	randombytes_buf(random, sizeof(random));
	pthread_mutex_lock(&locksmith->lock);
	handshake_run(handshake, locksmith->seal->keys, locksmith->seal->cipher, random);
	pthread_mutex_unlock(&locksmith->lock);
	sodium_memzero(random, sizeof(random));
	if (locksmith->key_log < 0 || !handshake->succeeded || handshake->step == HANDSHAKE_CALL ||
	    key_log_write(locksmith->key_log, handshake))
		return;
	UMSG_LOG(WARNING, "node %s: cannot write the key log, and will not try again: %m",
		 locksmith->settings->name);
	close(locksmith->key_log);
	locksmith->key_log = -1;
}

/* One for each engine that has any. Returns whether there was one. */
static bool
run_some(struct locksmith *locksmith)
{
	bool worked = false;

	for (unsigned int i = 0; i < locksmith->seal->engines; i++) {
		struct handshake_queue *queue = &locksmith->seal->queues[i];
		struct handshake *handshake = handshake_next(queue);

		if (handshake == NULL)
			continue;
		run(locksmith, handshake);
		sodium_stackzero(STACK_USED_MAX);
		handshake_return(queue);
		worked = true;
	}
	return worked;
}

static compat_thread_result
serve(void *arg)
{
	struct locksmith *locksmith = arg;
	eventfd_t calls;

	if (!secret_hide_stack())
		UMSG_LOG(WARNING, "node %s: a core dump may show session keys: %m",
			 locksmith->settings->name);
	while (runner_goes_on(&locksmith->runner)) {
		if (run_some(locksmith))
			continue;
		__atomic_store_n(&locksmith->asleep, true, __ATOMIC_RELAXED);
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		if (!run_some(locksmith))
			eventfd_read(locksmith->wake_fd, &calls);
		__atomic_store_n(&locksmith->asleep, false, __ATOMIC_RELAXED);
	}
	return 0;
}

static int
open_files(struct locksmith *locksmith, struct fault *fault)
{
	const struct settings *settings = locksmith->settings;
	int error = key_file_read(settings->key_file, locksmith->seal->keys, fault);

	if (error < 0 || settings->key_log[0] == '\0')
		return error;
	locksmith->key_log = key_log_open(settings->key_log, fault);
	if (locksmith->key_log < 0)
		return locksmith->key_log;
	UMSG_LOG(WARNING, "node %s: whoever can read the key log can read and forge its traffic",
		 settings->name);
	return 0;
}

int
locksmith_start(struct locksmith **out, const struct settings *settings, struct fault *fault)
{
	if (settings->key_file[0] == '\0')
		return 0;

	struct locksmith *locksmith = calloc(1, sizeof(*locksmith));

	if (locksmith == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	*out = locksmith;
	*locksmith = (struct locksmith){.settings = settings,
					.seal = seal_create(settings->engines),
					.wake_fd = eventfd(0, EFD_CLOEXEC),
					.key_log = -1,
					.lock = PTHREAD_MUTEX_INITIALIZER};
	if (locksmith->wake_fd < 0)
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	if (locksmith->seal == NULL)
		return FAULT(fault, -ENOMEM, "no memory for keys");
	locksmith->seal->allow_plain = settings->allow_plain;
	locksmith->seal->wake = wake;
	locksmith->seal->arg = locksmith;

	int error = open_files(locksmith, fault);

	if (error < 0)
		return error;
	if (!runner_start(&locksmith->runner, "umsg-locksmith", serve, locksmith))
		return FAULT(fault, -EAGAIN, "cannot start the thread for handshakes");
	return 0;
}

void
locksmith_stop(struct locksmith *locksmith)
{
	if (locksmith != NULL)
		runner_stop(&locksmith->runner, locksmith->wake_fd);
}

void
locksmith_free(struct locksmith *locksmith)
{
	if (locksmith == NULL)
		return;
	if (locksmith->key_log >= 0)
		close(locksmith->key_log);
	close(locksmith->wake_fd);
	seal_free(locksmith->seal);
	free(locksmith);
}

const struct seal *
locksmith_seal(const struct locksmith *locksmith)
{
	return locksmith != NULL ? locksmith->seal : NULL;
}

void
locksmith_set_instance(struct locksmith *locksmith, uint64_t instance)
{
	locksmith->seal->instance = instance;
}

int
locksmith_reload(struct locksmith *locksmith, void (*pause)(void *), void (*resume)(void *),
		 void *arg, struct fault *fault)
{
	struct seal *seal = locksmith->seal;
	struct keyring *ring = secret_alloc(sizeof(*ring));
	int error = ring != NULL ? key_file_read(locksmith->settings->key_file, ring, fault)
				 : FAULT(fault, -ENOMEM, "no memory for keys");

	/* This lock comes first, so that no engine waits for a handshake to end. */
	pthread_mutex_lock(&locksmith->lock);
	locksmith->failure = error < 0 ? *fault : (struct fault){0};
	if (error == 0) {
		pause(arg);
		ring = seal_swap_keys(seal, ring);
		resume(arg);
	}
	pthread_mutex_unlock(&locksmith->lock);
	secret_free(ring, sizeof(*ring));
	return error;
}

unsigned int
locksmith_report(struct locksmith *locksmith, struct fault *failure)
{
	pthread_mutex_lock(&locksmith->lock);

	const unsigned int count = locksmith->seal->keys->count;

	*failure = locksmith->failure;
	pthread_mutex_unlock(&locksmith->lock);
	return count;
}
