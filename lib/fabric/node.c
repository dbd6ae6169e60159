/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/node.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#include "fabric/address.h"
#include "fabric/provider.h"

#define DRIVER "librte_net_umsg.so.1"

/*
 * The driver reaches these two of EAL's per-thread variables with no call, so they must lie in the
 * little room that is set aside at exec. The 4 KiB that EAL keeps them in do not fit there, and
 * these 8 B do. TLS descriptors would be another way, but before glibc 2.40 their first use in a
 * thread clobbers vector registers.
 */
__attribute__((visibility("default"))) _Thread_local unsigned int per_lcore__lcore_id = UINT32_MAX;
__attribute__((visibility("default"))) _Thread_local int per_lcore__rte_errno;

static struct {
	int status;
	const char *name; /* NULL takes $UMSG_NODE */
	struct rte_umsg_conf conf;
} node;

static int
is_eal(struct dl_phdr_info *library, size_t size, void *unused)
{
	return strstr(library->dlpi_name, "/librte_eal.so") != NULL;
}

/* Has all of DPDK bind to the variables above, unless it is here already and has its own. */
static void
lend_variables(void)
{
	Dl_info self;

	if (!dl_iterate_phdr(is_eal, NULL) && dladdr(&node, &self))
		dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

/* Only this brings DPDK into the process. Its threads outlive the provider, so it stays. */
static void
start_inline(void)
{
	int (*embed)(const char *devargs, struct rte_umsg_conf *conf, const char **name) = NULL;
	void *driver;

	if (parameters.inline_devargs == NULL || *parameters.inline_devargs == '\0')
		return;
	lend_variables();
	driver = dlopen(DRIVER, RTLD_NOW | RTLD_NODELETE);
	if (driver != NULL)
		embed = dlsym(driver, "rte_pmd_umsg_embed");
	if (embed == NULL)
		FI_WARN(&umsg_provider, FI_LOG_CORE, "FI_UMSG_INLINE needs the driver: %s\n",
			dlerror());
	node.status =
		embed != NULL ? embed(parameters.inline_devargs, &node.conf, &node.name) : -ELIBACC;
}

int
node_attach(const struct rte_umsg_addr *local, struct rte_umsg_conf conf, struct rte_umsg_ep **umsg)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct rte_umsg_addr bound = *local;
	char text[RTE_UMSG_ADDR_STRLEN];

	pthread_once(&once, start_inline);
	if (node.status < 0)
		return node.status;
	conf.step = node.conf.step;
	conf.step_arg = node.conf.step_arg;
	if (address_is_loopback(&bound))
		memset(bound.ip, 0, sizeof(bound.ip));
	if (bound.family == 4)
		conf.flags |= RTE_UMSG_F_IPV4_ONLY;
	rte_umsg_addr_format(&bound, text, sizeof(text));
	return rte_umsg_open(node.name, text, &conf, umsg);
}
