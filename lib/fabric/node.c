/* SPDX-License-Identifier: BSD-3-Clause */
/* The node that endpoints attach to: another process's, or one that the provider's calls step. */
#include <dlfcn.h>

#include "fabric/provider.h"

#define DRIVER "librte_net_umsg.so.1"
/* The driver reaches DPDK's per-thread variables directly, in room that is set aside at exec. */
#define TUNABLE "glibc.rtld.optional_static_tls=8192"

static struct {
	int status;
	const char *name; /* NULL takes $UMSG_NODE */
	struct rte_umsg_conf conf;
} node;

/* Only this brings DPDK into the process. Its threads outlive the provider, so it stays. */
static void
start_inline(void)
{
	int (*embed)(const char *devargs, struct rte_umsg_conf *conf, const char **name) = NULL;
	void *driver;

	if (parameters.inline_devargs == NULL || *parameters.inline_devargs == '\0')
		return;
	driver = dlopen(DRIVER, RTLD_NOW | RTLD_NODELETE);
	if (driver != NULL)
		embed = dlsym(driver, "rte_pmd_umsg_embed");
	if (embed == NULL)
		FI_WARN(&umsg_provider, FI_LOG_CORE,
			"FI_UMSG_INLINE needs the driver, and GLIBC_TUNABLES=" TUNABLE ": %s\n",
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
