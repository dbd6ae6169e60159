/* SPDX-License-Identifier: BSD-3-Clause */
/* umsgd: one net_umsg device, with a service lcore for each engine. */
#include <err.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_bus_vdev.h>
#include <rte_ethdev.h>
#include <rte_pmd_umsg.h>
#include <rte_service.h>

#include "check.h"
#include "daemon.h"
#include "eal.h"
#include "port/pci.h"
#include "route.h"
#include "service.h"

#define VDEV_NAME "net_umsg0"

/* Each endpoint takes several descriptors, and VFIO and AF_XDP lock the buffers. */
static void
raise_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

/* Said before the port is opened, which may be the last that a remote user sees. */
static void
warn_of_route(const struct settings *settings)
{
	const struct device *device = &settings->device;
	struct fault fault;

	/* A NIC that is still the kernel's alone is about to be refused. */
	if ((!device->needs_pci || pci_stays_with_kernel(device->name)) &&
	    route_at_risk(settings, &fault))
		warnx("warning: %s", fault.text);
}

/* A node with a stuck engine gives no sign of life, and the watchdog then has it restarted. */
static void
wait_for_stop(const struct umsg_daemon *daemon, uint16_t port, const sigset_t *signals)
{
	struct timespec interval;
	const bool watched = service_is_watched(daemon->takeover, &interval);
	uint64_t pulse = 0;

	for (;;) {
		const int received = sigtimedwait(signals, NULL, watched ? &interval : NULL);
		const uint64_t before = pulse;

		if (received == SIGHUP)
			rte_pmd_umsg_reload_keys(port);
		else if (received > 0)
			return;
		pulse = __atomic_load_n(&daemon->pulse, __ATOMIC_RELAXED);
		if (watched && pulse != before)
			service_say_alive();
	}
}

static int
serve(const struct options *options, const sigset_t *signals)
{
	static struct umsg_daemon daemon = {.took_over = service_say_main, .quit = exit};
	unsigned int lcore;
	uint16_t port;

	daemon.seals_memory = options->seal_memory;
	daemon.takeover = options->takeover;
	rte_pmd_umsg_internal_daemon(&daemon);
	RTE_LCORE_FOREACH_WORKER(lcore)
		rte_service_lcore_add(lcore);
	/* The driver has logged any failure. A first step announces the node on its wire. */
	if (rte_vdev_init(VDEV_NAME, options->devargs) != 0 ||
	    rte_eth_dev_get_port_by_name(VDEV_NAME, &port) < 0 || rte_pmd_umsg_step(port) < 0)
		return EXIT_FAILURE;
	for (lcore = 0; lcore < RTE_MAX_LCORE; lcore++) {
		if (rte_lcore_has_role(lcore, ROLE_SERVICE))
			rte_service_lcore_start(lcore);
	}
	service_say_ready();
	wait_for_stop(&daemon, port, signals);
	service_say_stopping();
	return rte_eth_dev_close(port) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int
main(int argc, char **argv)
{
	static struct options options, one;
	sigset_t signals;

	options_parse(&options, argc, argv);
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_MEMLOCK);
	if (options.check)
		return check_machine(&options) ? EXIT_SUCCESS : EXIT_FAILURE;
	if (options.background)
		service_go_to_background();

	/* Left to adapt, malloc() would keep the tables of closed endpoints, and clear new ones. */
	mallopt(M_MMAP_THRESHOLD, 64 << 10);

	/* Blocked before EAL starts its threads, so that they all inherit it. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	if (options.settings.key_file[0] != '\0')
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	eal_start(&options);
	for (unsigned int i = 0; !options.takeover && options_member(&options, i, &one); i++)
		warn_of_route(&one.settings);

	int status = serve(&options, &signals);

	rte_eal_cleanup();
	return status;
}
