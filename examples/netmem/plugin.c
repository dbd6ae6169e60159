/* SPDX-License-Identifier: BSD-3-Clause */
/* An nbdkit plugin that serves a netmem disk. All connections share one client. */
#include <errno.h>
#include <string.h>

#define NBDKIT_API_VERSION 2
#define THREAD_MODEL NBDKIT_THREAD_MODEL_SERIALIZE_ALL_REQUESTS
#include <nbdkit-plugin.h>

#include "client.h"

static struct rte_umsg_addr directory;
static struct client *client;
static uint64_t disk_size;

static int
netmem_config(const char *key, const char *value)
{
	if (strcmp(key, "directory") != 0) {
		nbdkit_error("unknown parameter %s", key);
		return -1;
	}
	if (rte_umsg_addr_parse(value, &directory) < 0 || directory.family != 4 ||
	    directory.transport != RTE_UMSG_NATIVE) {
		nbdkit_error("%s is not an address such as 10.0.0.1:7000", value);
		return -1;
	}
	return 0;
}

static int
netmem_config_complete(void)
{
	if (directory.port != 0)
		return 0;
	nbdkit_error("give the directory's address, as in directory=10.0.0.1:7000");
	return -1;
}

static int
attach(void)
{
	int status = client_open(&directory, &client, &disk_size);

	if (status == 0)
		return 0;
	nbdkit_error("cannot open the disk: %s",
		     status == -EAGAIN ? "some holders have yet to join the directory"
				       : rte_umsg_strerror(status));
	return -1;
}

static void
detach(void)
{
	if (client != NULL)
		client_close(client);
	client = NULL;
}

/* A trial, while the user can still see errors. The endpoint that serves belongs to the child. */
static int
netmem_get_ready(void)
{
	int status = attach();

	detach();
	return status;
}

static void *
netmem_open(int readonly)
{
	return NBDKIT_HANDLE_NOT_NEEDED;
}

static int64_t
netmem_get_size(void *handle)
{
	return (int64_t)disk_size;
}

static int
netmem_can_multi_conn(void *handle)
{
	return 1;
}

static int
report(int status, const char *action, uint64_t position)
{
	if (status == 0)
		return 0;
	nbdkit_error("cannot %s at byte %llu: %s", action, (unsigned long long)position,
		     status == -EIO ? "no live holder has the block" : rte_umsg_strerror(status));
	nbdkit_set_error(EIO);
	return -1;
}

static int
netmem_pread(void *handle, void *bytes, uint32_t len, uint64_t position, uint32_t flags)
{
	return report(client_read(client, bytes, len, position), "read", position);
}

static int
netmem_pwrite(void *handle, const void *bytes, uint32_t len, uint64_t position, uint32_t flags)
{
	return report(client_write(client, bytes, len, position), "write", position);
}

/* A write that has returned is as safe as it will ever be. */
static int
netmem_flush(void *handle, uint32_t flags)
{
	return 0;
}

static struct nbdkit_plugin plugin = {
	.name = "netmem",
	.version = UMSG_VERSION,
	.description = "A VOLATILE disk kept in other nodes' memory, over umsg",
	.config = netmem_config,
	.config_complete = netmem_config_complete,
	.config_help = "directory=ADDRESS  (required) The netmem directory, such as 10.0.0.1:7000.",
	.magic_config_key = "directory",
	.get_ready = netmem_get_ready,
	.after_fork = attach,
	.unload = detach,
	.open = netmem_open,
	.get_size = netmem_get_size,
	.can_multi_conn = netmem_can_multi_conn,
	.pread = netmem_pread,
	.pwrite = netmem_pwrite,
	.flush = netmem_flush,
};

NBDKIT_REGISTER_PLUGIN(plugin)
