/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <ftw.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bpf/libbpf.h>
#include <bsd/stdlib.h>
#include <rte_ethdev.h>
#include <rte_service.h>
#include <sodium.h>
#include <xdp/libxdp.h>

#include "bench.h"
#include "network.h"
#include "port/pool.h"
#include "seal/cipher.h"
#include "traffic.h"

/* The most that a test has: two pairs of nodes, or one and the floor. */
#define PORTS_MAX 4
#define OTHER_MEMORY (192 * MIB)
#define CALIBRATION_US 20000
#define PROBE_BATCHES 7
#define PROBE_TRIPS 32
#define FOLDER_TEMPLATE "/tmp/umsg-perf-XXXXXX"

static int cpus[CORES_MAX];
static unsigned int cpu_count;
static double hz;
static char folder[sizeof(FOLDER_TEMPLATE)];
static struct setup current;
static size_t page_size;
static bool serviced;

void
bench_survey(void)
{
	double start = seconds_now();
	uint64_t cycles = rte_rdtsc_precise();
	cpu_set_t allowed;

	usleep(CALIBRATION_US);
	hz = (double)(rte_rdtsc_precise() - cycles) / (seconds_now() - start);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		err(1, "cannot list the cores");
	for (int cpu = 0; cpu < CPU_SETSIZE && cpu_count < CORES_MAX; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[cpu_count++] = cpu;
	if (cpu_count < SIDES && options.server == NULL)
		errx(1, "two nodes need two cores, and this process may use one");
}

double
bench_hz(void)
{
	return hz;
}

unsigned int
bench_cores(struct setup setup)
{
	if (setup.wire == WIRE_REMOTE)
		return 0;
	return setup.layout == LAYOUT_DAEMON && cpu_count == CORES_MAX ? CORES_MAX : SIDES;
}

void
bench_pin(unsigned int core)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpus[core], &one);
	if (sched_setaffinity(0, sizeof(one), &one) < 0)
		err(1, "cannot move to core %d", cpus[core]);
}

void
bench_make_folder(void)
{
	memcpy(folder, FOLDER_TEMPLATE, sizeof(folder));
	if (mkdtemp(folder) == NULL)
		err(1, "cannot make a folder in /tmp");
}

static int
remove_entry(const char *path, const struct stat *status __rte_unused, int type __rte_unused,
	     struct FTW *position __rte_unused)
{
	return remove(path);
}

void
bench_remove_folder(void)
{
	if (nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0)
		warn("cannot remove %s", folder);
}

/* Mapping them reserves them, so this also obeys a container's limit. */
static bool
hugepages_free(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

static void
start_eal(unsigned int cores, size_t memory)
{
	char lcores[BENCH_TEXT_MAX] = "--lcores=", megabytes[24];
	bool huge = page_size == HUGEPAGE_SIZE;
	/* Hugepages are taken as they are needed, so they leave out the last two. */
	char *argv[] = {"umsg-perf",
			lcores,
			"--no-pci",
			"--no-shconf",
			"--no-telemetry",
			"--log-level=*:critical",
			"--log-level=pmd.net.umsg:error",
			"--iova-mode=va",
			huge ? "--in-memory" : "--no-huge",
			"-m",
			megabytes};

	for (unsigned int lcore = 0; lcore < (serviced ? 2 * SIDES : cores); lcore++)
		sprintf(strchr(lcores, '\0'), "%s%u@%d", lcore > 0 ? "," : "", lcore,
			cpus[lcore < cores ? lcore : lcore - SIDES]);
	snprintf(megabytes, sizeof(megabytes), "%zu", memory / MIB);
	rte_openlog_stream(stderr);
	if (rte_eal_init((int)RTE_DIM(argv) - (huge ? 2 : 0), argv) < 0)
		errx(1, "cannot start DPDK: %s", rte_strerror(rte_errno));
	for (int side = 0; side < SIDES && serviced; side++)
		if (rte_service_lcore_add(SIDES + side) < 0)
			errx(1, "cannot add a service lcore");
}

void
bench_start(struct setup setup, bool services)
{
	size_t memory =
		RTE_ALIGN_CEIL(PORTS_MAX * pool_memory(setup.mtu) + OTHER_MEMORY, HUGEPAGE_SIZE);
	struct rlimit files;

	current = setup;
	serviced = services;
	page_size = hugepages_free(memory) ? HUGEPAGE_SIZE : (size_t)getpagesize();
	setenv("UMSG_RUNTIME_DIR", folder, 1);
	setenv("RUNTIME_DIRECTORY", folder, 1); /* EAL's */
	/* Both sides' descriptors of every endpoint are in this process. */
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	/* These two print a dozen remarks for each port. The driver names any failure. */
	libbpf_set_print(NULL);
	libxdp_set_print(NULL);
	start_eal(bench_cores(setup), memory);
}

bool
bench_has_services(void)
{
	return serviced;
}

size_t
bench_page_size(void)
{
	return page_size;
}

void
bench_add_wire(char dev[SIDES][BENCH_TEXT_MAX])
{
	static unsigned int wires;
	char interface[SIDES][IF_NAMESIZE];

	if (current.wire == WIRE_VETH)
		network_add_pair(current.mtu, interface);
	for (int side = 0; side < SIDES; side++) {
		if (current.wire == WIRE_VETH)
			snprintf(dev[side], BENCH_TEXT_MAX, "%s", interface[side]);
		else
			snprintf(dev[side], BENCH_TEXT_MAX, "memif:%s/wire%u", folder, wires);
	}
	wires++;
}

const char *
bench_key(void)
{
	static char text[2 * KEY_LEN + 1];
	uint8_t key[KEY_LEN];

	if (text[0] != '\0')
		return text;
	arc4random_buf(key, sizeof(key));
	return sodium_bin2hex(text, sizeof(text), key, sizeof(key));
}

const char *
bench_key_devargs(void)
{
	static char devargs[BENCH_TEXT_MAX];
	int fd;

	snprintf(devargs, sizeof(devargs), ",key_file=%s/key-XXXXXX", folder);
	fd = mkstemp(strchr(devargs, '/'));
	if (fd < 0 || dprintf(fd, "%s\n", bench_key()) < 0 || close(fd) < 0)
		err(1, "cannot write a key in %s", folder);
	return devargs;
}

static void
add_node(struct nodes *nodes, enum side side, const char *place, const char *devargs)
{
	static unsigned int count;
	char *name = nodes->name[side], text[5 * BENCH_TEXT_MAX];

	snprintf(name, BENCH_TEXT_MAX, "net_umsg%u", count++);
	snprintf(text, sizeof(text), "%s,name=%s,%s,mtu=%u%s", name, name, place, current.mtu,
		 devargs);
	if (rte_dev_probe(text) < 0 || rte_eth_dev_get_port_by_name(name, &nodes->port[side]) < 0)
		errx(1, "cannot start the node %s", text);
	/* Only now, because one that has no service spins. */
	if (serviced && rte_service_lcore_start(SIDES + side) < 0)
		errx(1, "cannot start a service lcore");
}

static void
add_socket_nodes(struct nodes *nodes, const char *devargs)
{
	char place[BENCH_TEXT_MAX] = "dev=kernel";

	if (options.socket_buffer != 0)
		snprintf(place, sizeof(place), "dev=kernel,socket_buffer=%u",
			 options.socket_buffer);
	network_kernel_wire(current.mtu, true);
	for (int side = SERVER; side >= CLIENT; side--) {
		network_enter(side);
		add_node(nodes, side, place, devargs);
	}
}

void
bench_add_nodes(struct nodes *nodes, const char *devargs)
{
	char dev[SIDES][BENCH_TEXT_MAX], place[3 * BENCH_TEXT_MAX];

	if (current.wire == WIRE_KERNEL) {
		add_socket_nodes(nodes, devargs);
		return;
	}
	bench_add_wire(dev);
	for (int side = 0; side < SIDES; side++) {
		snprintf(place, sizeof(place), "dev=%s,ip=10.0.0.%d/24", dev[side], side + 1);
		add_node(nodes, side, place, devargs);
	}
}

struct job {
	void (*work)(void *arg, unsigned int core);
	void *arg;
};

static int
run_job(void *arg)
{
	const struct job *job = arg;

	job->work(job->arg, rte_lcore_id());
	return 0;
}

void
bench_run(unsigned int cores, void (*work)(void *arg, unsigned int core), void *arg)
{
	struct job job = {work, arg};

	for (unsigned int core = 1; core < cores; core++)
		rte_eal_remote_launch(run_job, &job, core);
	work(arg, 0);
	for (unsigned int core = 1; core < cores; core++)
		rte_eal_wait_lcore(core);
}

struct probe {
	alignas(APART) atomic_uint ball;
	alignas(APART) double nanoseconds[PROBE_BATCHES];
};

static void
bounce(void *arg, unsigned int core)
{
	struct probe *probe = arg;
	unsigned int mine = core;

	for (unsigned int batch = 0; batch < PROBE_BATCHES; batch++) {
		uint64_t start = rte_rdtsc();

		for (unsigned int trip = 0; trip < PROBE_TRIPS; trip++, mine += SIDES) {
			while (atomic_load_explicit(&probe->ball, memory_order_relaxed) != mine)
				continue;
			atomic_store_explicit(&probe->ball, mine + 1, memory_order_relaxed);
		}
		if (core == 0)
			probe->nanoseconds[batch] =
				(double)(rte_rdtsc() - start) * 1e9 / hz / PROBE_TRIPS;
	}
}

double
bench_core_trip(void)
{
	struct probe probe = {0};

	bench_run(SIDES, bounce, &probe);
	return median(probe.nanoseconds, PROBE_BATCHES);
}
