/* SPDX-License-Identifier: BSD-3-Clause */
#include "statistics.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <jansson.h>
#include <rte_version.h>

#include "node/worker.h"

#define STATISTICS_VERSION 1
#define DROP_PREFIX "drop_"
/* Round trips are told apart from 2^10 ns to 2^29 ns. The native protocol's stop at 1 s. */
#define FIRST_BUCKET 10
#define LAST_BUCKET 29

static const char *const schemes[] = {
	[CHANNEL_NATIVE] = "",
	[CHANNEL_TCP] = "tcp://",
	[CHANNEL_STREAM] = "stream://",
	[CHANNEL_UDP] = "udp://",
};

static const enum channel_transport transports[ENGINE_PROTOS] = {
	[ENGINE_NATIVE] = CHANNEL_NATIVE,
	[ENGINE_TCP] = CHANNEL_TCP,
	[ENGINE_UDP] = CHANNEL_UDP,
};

static json_t *
address(enum channel_transport transport, struct ip_address ip, uint16_t port)
{
	return json_sprintf("%s%s", schemes[transport], ip_port_text(&ip, port).text);
}

static json_t *
address_or_null(struct ip_address ip)
{
	return ip.family != 0 ? json_string(ip_text(&ip).text) : json_null();
}

/* A path need not be UTF-8, and JSON must be. */
static json_t *
any_text(const char *text)
{
	json_t *string = json_string(text);
	char ascii[DEVICE_TEXT_MAX] = "";

	if (string != NULL)
		return string;
	for (size_t i = 0; i < sizeof(ascii) - 1 && text[i] != '\0'; i++)
		ascii[i] = (text[i] & 0x80) != 0 ? '?' : text[i];
	return json_string(ascii);
}

static void
add(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key,
			    json_integer(json_integer_value(json_object_get(object, key)) + value));
}

static json_t *
member(json_t *object, const char *key)
{
	if (json_object_get(object, key) == NULL)
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static void
add_group(json_t *root, json_t *engine, const char *group, struct counters counters)
{
	for (unsigned int i = 0; i < counters.count; i++) {
		uint64_t value = __atomic_load_n(&counters.values[i], __ATOMIC_RELAXED);
		const char *name = counters.names[i];
		char reason[128];

		add(member(member(engine, "counters"), group), name, value);
		add(member(member(root, "counters"), group), name, value);
		if (value == 0 || strncmp(name, DROP_PREFIX, strlen(DROP_PREFIX)) != 0)
			continue;
		snprintf(reason, sizeof(reason), "%s.%s", group, name + strlen(DROP_PREFIX));
		add(member(root, "drops"), reason, value);
	}
}

static void
add_engine(json_t *root, const struct worker *worker)
{
	json_t *port = member(root, "port");
	json_t *engine = json_pack("{si si sI sI sI}", "index", worker->index, "lcore",
				   worker->lcore, "steps", (json_int_t)worker->stats.steps,
				   "rx_frames", (json_int_t)worker->stats.rx_frames, "tx_frames",
				   (json_int_t)worker->stats.tx_frames);

	for (unsigned int group = 0; group < WORKER_COUNTER_GROUPS; group++) {
		const char *name;
		struct counters counters = worker_counters(worker, group, &name);

		add_group(root, engine, name, counters);
	}
	json_array_append_new(json_object_get(root, "engines"), engine);
	add(port, "rx_frames", worker->stats.rx_frames);
	add(port, "tx_frames", worker->stats.tx_frames);
	add(port, "mbufs", worker->node->port.pools[worker->index]->size);
	add(port, "mbufs_in_use",
	    rte_mempool_in_use_count(worker->node->port.pools[worker->index]));
	add(port, "capture_missed", worker->capture != NULL ? worker->capture->missed : 0);
}

static void
add_peers(json_t *root, const struct worker *worker, enum engine_proto proto)
{
	for (unsigned int i = 0; i < worker->report_count[proto]; i++) {
		const struct peer_report *report = &worker->reports[proto][i];

		json_array_append_new(
			json_object_get(root, "peers"),
			json_pack("{so si ss? sf sI si sI sI}", "address",
				  address(transports[proto], report->ip, report->port),
				  "local_port", report->local_port, "state", report->state,
				  "round_trip_us", (double)report->round_trip / MICROSECOND,
				  "window", (json_int_t)report->window, "mtu", report->mtu,
				  "repairs", (json_int_t)report->repairs, "unconfirmed_bytes",
				  (json_int_t)report->unconfirmed_bytes));
	}
}

static json_t *
describe_round_trips(const struct node *node, enum engine_proto proto)
{
	json_t *bounds = json_array(), *counts = json_array();
	struct histogram all = {0};
	json_int_t count = 0;

	FOREACH_WORKER(worker, node)
		histogram_merge(&all, &engine_proto(worker->engine, proto)->round_trips);
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		count += (json_int_t)all.buckets[i];
		if (i < FIRST_BUCKET || i > LAST_BUCKET)
			continue;
		json_array_append_new(bounds, json_integer((json_int_t)1 << i));
		json_array_append_new(counts, json_integer(count));
		count = 0;
	}
	json_array_append_new(counts, json_integer(count));
	return json_pack("{so so sI}", "bounds_ns", bounds, "counts", counts, "sum_us",
			 (json_int_t)(all.sum / MICROSECOND));
}

static void
add_resident_memory(json_t *root)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128], *resident;

	if (file == NULL)
		return;
	if (fgets(line, sizeof(line), file) != NULL && (resident = strchr(line, ' ')) != NULL)
		add(root, "resident_bytes", strtoull(resident, NULL, 10) * getpagesize());
	fclose(file);
}

static json_t *
describe_endpoint(const struct node *node, const struct attachment *attachment)
{
	const struct channel_params *params = &attachment->params;
	struct endpoint_stats stats = endpoint_stats(attachment->endpoint);
	json_t *object = json_pack(
		"{so si sI si sb sb}", "address",
		address(params->transport, settings_address(&node->settings), params->port), "pid",
		attachment->pid, "uid", (json_int_t)attachment->uid, "engine",
		worker_of_port(node, params->port)->index, "hugepages",
		attachment->rings.hugepages || attachment->regions[0].memory.hugepages, "expelled",
		stats.expelled);

	json_object_set_new(object, "on_demand", json_boolean(channel_on_demand(params)));
	add(object, "channel_version", params->version);
	add(object, "memory", attachment->rings.size);
	for (unsigned int i = 0; i < CHANNEL_REGIONS; i++) {
		if (attachment->regions[i].memory.base != NULL)
			add(object, "memory", attachment->regions[i].memory.size);
	}
	add(object, "sent", stats.sent);
	add(object, "sent_bytes", stats.sent_bytes);
	add(object, "failed", stats.failed);
	add(object, "received", stats.received);
	add(object, "received_bytes", stats.received_bytes);
	add(object, "unconfirmed", stats.unconfirmed);
	add(object, "wakeups", stats.wakeups);
	add(object, "library_copied_bytes", stats.library_copied_bytes);
	add(object, "engine_copied_bytes", stats.engine_copied_bytes);
	add(object, "zero_copy_bytes", stats.zero_copy_bytes);
	return object;
}

static json_t *
describe_problems(const struct problems *problems)
{
	uint64_t now = node_clock(problems->node);
	json_t *list = json_array();

	for (unsigned int i = 0; i < problems->count; i++) {
		const struct problem *problem = &problems->all[i];

		if (problem_current(problem, now))
			json_array_append_new(list, json_pack("{ss so sI}", "name", problem->name,
							      "text", any_text(problem->fault.text),
							      "count", (json_int_t)problem->count));
	}
	return list;
}

/* A failed reload is among the problems until one succeeds. */
static void
add_encryption(json_t *root, const struct node *node)
{
	struct fault failure;

	if (node->locksmith == NULL) {
		json_object_set_new(root, "encryption", json_null());
		return;
	}

	const unsigned int keys = locksmith_report(node->locksmith, &failure);

	json_object_set_new(root, "encryption",
			    json_pack("{si ss sb sb}", "keys", keys, "library",
				      locksmith_seal(node->locksmith)->cipher->name, "allow_plain",
				      node->settings.allow_plain, "key_log",
				      node->settings.key_log[0] != '\0'));
	if (failure.text[0] != '\0')
		json_array_append_new(json_object_get(root, "problems"),
				      json_pack("{ss so si}", "name", "key_file", "text",
						any_text(failure.text), "count", 1));
}

/* For the holder of the node's lock. */
static json_t *
describe_node(const struct node *node)
{
	const struct port *port = &node->port;
	const struct settings *settings = &node->settings;
	const struct ip_address ip = settings_address(settings);
	char mac[RTE_ETHER_ADDR_FMT_SIZE];

	rte_ether_format_addr(mac, sizeof(mac), &port->mac);
	return json_pack("{si ss ss? ss si so sb sb s{si sb sb} s[] s{} s{} s[] s[] si ss ss ss?}",
			 "version", STATISTICS_VERSION, "name", settings->name, "ip",
			 ip.family == 4 ? ip_text(&ip).text : NULL, "mac", mac, "mtu", port->mtu,
			 "device", any_text(settings->device.text), "link_up",
			 port->ops->link(port).link_status, "hugepages", rte_eal_has_hugepages(),
			 "port", "queues", port->queues, "tx_checksum", port->tx_checksum,
			 "rx_interrupts", port->interrupts, "engines", "counters", "drops",
			 "endpoints", "peers", "endpoints_closing", 0, "umsg", UMSG_VERSION, "dpdk",
			 rte_version(), "driver", port->driver);
}

static char *
describe(struct node *node, struct problems *problems, uint32_t reporting)
{
	pthread_mutex_lock(&node->lock);

	json_t *root = describe_node(node), *pinned = member(root, "pinned");
	const struct port *port = &node->port;
	const struct attachment *attachment;

	/* A port's own counts can start over when it is reset. Those of the problems only grow. */
	problems_read_missed(problems, port->ops->rx_missed(port));
	pthread_mutex_unlock(&node->lock);
	problems_read_refused(problems, port_tx_refused(port));
	add(member(root, "port"), "rx_missed", problems->all[PROBLEM_MISSED].count);
	add(member(root, "port"), "tx_refused", problems->all[PROBLEM_REFUSED].count);
	json_object_set_new(member(root, "port"), "tcp_segmentation",
			    json_boolean(port->tcp_trains.len != 0));
	json_object_set_new(member(root, "port"), "tcp_coalescing", json_boolean(port->coalesces));
	json_object_set_new(root, "ip6", address_or_null(node->settings.ip6.address));
	json_object_set_new(root, "link_local",
			    address_or_null(netif_link_local(engine_netif(node->workers->engine))));
	json_object_set_new(root, "problems", describe_problems(problems));
	add_encryption(root, node);
	add(root, "takeovers", node->takeovers);
	add(root, "pid", getpid());
	add_resident_memory(root);
	json_object_set_new(root, "round_trips",
			    json_pack("{so so}", "native",
				      describe_round_trips(node, ENGINE_NATIVE), "tcp",
				      describe_round_trips(node, ENGINE_TCP)));
	add(pinned, "regions", node->pins.count);
	add(pinned, "bytes", node->pins.bytes);
	add(pinned, "maps", node->pins.maps);
	add(pinned, "evictions", node->pins.evictions);
	add(pinned, "failures", node->pins.failures);
	FOREACH_WORKER(worker, node) {
		add_engine(root, worker);
		for (unsigned int i = 0; i < ENGINE_PROTOS && !(reporting & 1u << worker->index);
		     i++)
			add_peers(root, worker, i);
	}
	TAILQ_FOREACH(attachment, &node->attachments, link) {
		if (attachment->detached)
			add(root, "endpoints_closing", 1);
		else if (attachment->endpoint != NULL)
			json_array_append_new(json_object_get(root, "endpoints"),
					      describe_endpoint(node, attachment));
	}

	char *text = json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(9));

	json_decref(root);
	return text;
}

int
statistics_file(struct node *node, struct problems *problems, uint32_t reporting, uint64_t *size)
{
	int fd = memfd_create("umsg-stat", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -EMFILE;

	char *text = describe(node, problems, reporting);

	*size = text != NULL ? strlen(text) : 0;
	if (text == NULL || pwrite(fd, text, *size, 0) != (ssize_t)*size ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0) {
		close(fd);
		fd = -ENOMEM;
	}
	free(text);
	return fd;
}
