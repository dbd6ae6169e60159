/* SPDX-License-Identifier: BSD-3-Clause */
#include "attach.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "channel/control.h"
#include "engine/endpoint.h"
#include "ep.h"

/* Linux has no descriptor this high, so the library may close and poll these to no effect. */
#define FIRST_DESCRIPTOR (1 << 30)
#define ATTACHMENTS_MAX 4096

int fake_connect(const char *node) __asm__("__wrap_control_connect");
int fake_call(int socket, struct control_message *message, struct control_fds *fds,
	      unsigned int fd_count) __asm__("__wrap_control_call");
int fake_ask(int socket, struct control_message *request) __asm__("__wrap_control_ask");
int fake_await(int socket, struct control_message *message, struct control_fds *fds,
	       unsigned int fd_count, int timeout_ms) __asm__("__wrap_control_await");
int fake_ring(int fd, eventfd_t value) __asm__("__wrap_eventfd_write");
void *fake_mmap(void *at, size_t size, int access, int flags, int fd,
		off_t offset) __asm__("__wrap_mmap64");
void *real_mmap(void *at, size_t size, int access, int flags, int fd,
		off_t offset) __asm__("__real_mmap64");
int fake_munmap(void *base, size_t size) __asm__("__wrap_munmap");
int real_munmap(void *base, size_t size) __asm__("__real_munmap");

static struct attachment *attachments[ATTACHMENTS_MAX];
static const void *shared;

unsigned int attachment_version = CHANNEL_VERSION;

/* The handshake that is under way. */
static struct {
	struct attachment *opening;
	struct channel_params params;
	bool sharing;
	void *base;
	size_t size;
} handshake;

int
fake_connect(const char *node __rte_unused)
{
	for (unsigned int i = 0; i < ATTACHMENTS_MAX; i++) {
		if (attachments[i] == NULL) {
			attachments[i] = handshake.opening;
			return handshake.opening->descriptor = FIRST_DESCRIPTOR + (int)i;
		}
	}
	return -EMFILE;
}

static void
take_mapping(struct attachment *attachment, unsigned int region)
{
	if (region != 0) {
		endpoint_add_region(attachment->endpoint, region, handshake.base, handshake.size);
		return;
	}
	attachment->params = handshake.params;
	channel_init(&attachment->channel, &handshake.params, handshake.base, NULL);
	attachment->endpoint = endpoint_create(&handshake.params, handshake.base, NULL, attachment);
	if (attachment->endpoint == NULL)
		errx(EXIT_FAILURE, "out of memory");

	const struct netif_conf *conf = &engine_netif(attachment->engine)->conf;

	endpoint_tell_addresses(attachment->endpoint, conf->ip, &conf->ip6.address);
	engine_attach(attachment->engine, attachment->endpoint);
}

int
fake_call(int socket, struct control_message *message, struct control_fds *fds,
	  unsigned int fd_count)
{
	struct attachment *attachment = attachments[socket - FIRST_DESCRIPTOR];

	if (fds != NULL)
		*fds = (struct control_fds){fd_count,
					    {[CONTROL_FD_MEMORY] = socket,
					     [CONTROL_FD_DOORBELL] = socket,
					     [CONTROL_FD_WAKEUP] = -1}};
	switch (message->kind) {
	case CONTROL_ATTACH:
		message->offer.version = attachment_version;
		message->offer.on_demand = false;
		handshake.params = message->params = control_agree(message);
		message->ip = engine_netif(attachment->engine)->conf.ip;
		return 0;
	case CONTROL_MAPPED:
		take_mapping(attachment, message->region);
		return 0;
	case CONTROL_REGISTER:
		for (message->region = 1; message->region < CHANNEL_REGIONS; message->region++)
			if (attachment->ep->regions[message->region].base == NULL)
				return 0;
		return -ENOSPC;
	case CONTROL_UNREGISTER:
		engine_remove_region(attachment->engine, attachment->endpoint, message->region);
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

int
fake_ask(int socket __rte_unused, struct control_message *request __rte_unused)
{
	return 0;
}

/* The library keeps its request in `message` meanwhile. */
int
fake_await(int socket, struct control_message *message, struct control_fds *fds,
	   unsigned int fd_count, int timeout_ms __rte_unused)
{
	return fake_call(socket, message, fds, fd_count);
}

int
fake_ring(int fd, eventfd_t value __rte_unused)
{
	attachments[fd - FIRST_DESCRIPTOR]->rang = true;
	return 0;
}

/* Both sides use one mapping, and private pages cost the kernel less than a memfd's. */
void *
fake_mmap(void *at, size_t size, int access, int flags, int fd, off_t offset)
{
	if (fd < FIRST_DESCRIPTOR)
		return real_mmap(at, size, access, flags, fd, offset);
	handshake.size = size;
	handshake.base = handshake.sharing
				 ? (void *)shared
				 : real_mmap(at, size, access,
					     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return handshake.base;
}

int
fake_munmap(void *base, size_t size)
{
	return base == shared ? 0 : real_munmap(base, size);
}

void
attachment_open(struct attachment *attachment, struct engine *engine,
		enum rte_umsg_transport transport, uint16_t port, const struct rte_umsg_conf *conf)
{
	const struct rte_umsg_addr addr = {.port = port, .family = 4, .transport = transport};
	char local[RTE_UMSG_ADDR_STRLEN];
	int error = rte_umsg_addr_format(&addr, local, sizeof(local));

	*attachment = (struct attachment){.engine = engine};
	handshake.opening = attachment;
	if (error == 0)
		error = rte_umsg_open(NULL, local, conf, &attachment->ep);
	if (error != 0)
		errx(EXIT_FAILURE, "cannot open port %u: %s", port, rte_umsg_strerror(error));
}

void
attachment_share(struct attachment *attachment, const void *memory, size_t size)
{
	void *base;

	if (size % CHANNEL_SIZE_UNIT != 0 || (shared != NULL && shared != memory))
		errx(EXIT_FAILURE, "a test can share one block of whole hugepages");
	shared = memory;
	handshake.sharing = true;
	if (rte_umsg_mem_register(attachment->ep, size, &base) != 0)
		errx(EXIT_FAILURE, "cannot register memory");
	handshake.sharing = false;
}

struct endpoint *
attachment_twin(struct attachment *attachment)
{
	const struct region *regions = attachment->endpoint->regions;
	struct endpoint *twin =
		endpoint_create(&attachment->params, regions[0].base, NULL, attachment);

	if (twin == NULL)
		errx(EXIT_FAILURE, "out of memory");
	for (unsigned int i = 1; i < CHANNEL_REGIONS; i++)
		endpoint_add_region(twin, i, regions[i].base, regions[i].size);
	return twin;
}

void
endpoint_disown(struct endpoint *endpoint)
{
	static struct channel_header header;
	static struct inbox_slot inbox[CHANNEL_DEPTH_MAX];
	static struct channel_ipv6 inbox_ipv6[CHANNEL_DEPTH_MAX];
	static uint32_t completions[CHANNEL_DEPTH_MAX];

	endpoint->owner = NULL;
	endpoint->channel.header = &header;
	endpoint->channel.inbox = inbox;
	endpoint->channel.inbox_ipv6 = inbox_ipv6;
	endpoint->channel.completions = completions;
}

const struct heap *
endpoint_heap(const struct endpoint *endpoint)
{
	return &endpoint->heap;
}

void
attachment_free(struct attachment *attachment)
{
	endpoint_free(attachment->endpoint);
	/* Or closing would wait for sends that the engine never read. */
	attachment->ep->gone = true;
	rte_umsg_close(attachment->ep);
	attachments[attachment->descriptor - FIRST_DESCRIPTOR] = NULL;
	*attachment = (struct attachment){0};
}
