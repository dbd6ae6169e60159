/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * No label names a peer, a port or a process, so the number of series does not grow with use.
 * Endpoints take their counts with them when they close, so they give only gauges.
 */
#include "prometheus.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cli.h"
#include "metrics.h"

#define DROP_PREFIX "drop_"
#define TEXT_MAX 128

/* Names and values in turn. A label whose value is NULL is left out. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Its heading is printed with its first sample, so one that has none leaves no trace. */
struct family {
	const char *name;
	const char *type;
	const char *help;
	bool begun;
};

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *
text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static json_int_t
number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void
print_label(const char *name, const char *value)
{
	printf("%s=\"", name);
	for (; *value != '\0'; value++) {
		if (strchr("\\\"\n", *value) != NULL)
			putchar('\\');
		putchar(*value == '\n' ? 'n' : *value);
	}
	putchar('"');
}

static void
print_series(struct family *family, const char *suffix, const char *const *labels)
{
	if (!family->begun)
		printf("# HELP umsg_%s %s\n# TYPE umsg_%s %s\n", family->name, family->help,
		       family->name, family->type);
	family->begun = true;
	printf("umsg_%s%s{", family->name, suffix);
	print_label("node", node_name);
	for (; labels != NULL && labels[0] != NULL; labels += 2) {
		if (labels[1] == NULL)
			continue;
		putchar(',');
		print_label(labels[0], labels[1]);
	}
	fputs("} ", stdout);
}

static void
print_sample(struct family *family, const char *const *labels, json_int_t value)
{
	print_series(family, "", labels);
	printf("%" JSON_INTEGER_FORMAT "\n", value);
}

static void
print_gauge(const char *name, const char *help, json_int_t value)
{
	print_sample(&(struct family){name, "gauge", help, false}, NULL, value);
}

static struct family
family_of(const struct metric *metric)
{
	const char *last_word = strrchr(metric->name, '_');
	const bool counts = last_word != NULL && strcmp(last_word, "_total") == 0;

	return (struct family){metric->name, counts ? "counter" : "gauge", metric->help, false};
}

static void
print_fields(const json_t *object, const struct metric *metrics)
{
	for (const struct metric *metric = metrics; metric->key != NULL; metric++) {
		const json_t *value = json_object_get(object, metric->key);
		struct family family = family_of(metric);

		if (value != NULL)
			print_sample(&family, NULL,
				     json_integer_value(value) + json_is_true(value));
	}
}

static void
print_info(const json_t *node)
{
	struct family info = {"node_info", "gauge", "What the node is, in its labels.", false};

	print_sample(&info,
		     LABELS("version", text_of(node, "umsg"), "dpdk", text_of(node, "dpdk"),
			    "driver", text_of(node, "driver"), "device", text_of(node, "device"),
			    "ip", text_of(node, "ip"), "ip6", text_of(node, "ip6"), "mac",
			    text_of(node, "mac"), "cipher_library",
			    text_of(json_object_get(node, "encryption"), "library")),
		     1);
}

static void
print_problems(const json_t *problems)
{
	struct family each = {"problem", "gauge", "1 for each problem that the node has.", false};
	const json_t *problem;
	size_t i;

	if (problems == NULL)
		return;
	print_gauge("problems", "Problems that the node has; umsg stat gives their cures.",
		    (json_int_t)json_array_size(problems));
	json_array_foreach(problems, i, problem)
		print_sample(&each, LABELS("problem", text_of(problem, "name")), 1);
}

static void
print_encryption(const json_t *encryption, const json_t *native)
{
	print_gauge("encryption_enabled", "Whether the node has a key.",
		    json_is_object(encryption));
	if (!json_is_object(encryption))
		return;
	print_fields(encryption, encryption_metrics);
	/* The two are read one after the other, while the engines run. */
	print_gauge(
		"encryption_sessions", "Sessions that are open or opening.",
		MAX(number_of(native, "sessions_begun") - number_of(native, "sessions_ended"), 0));
}

static void
print_engines(const json_t *engines)
{
	for (const struct metric *metric = engine_metrics; metric->key != NULL; metric++) {
		struct family family = family_of(metric);
		const json_t *engine;
		size_t i;

		json_array_foreach(engines, i, engine) {
			char index[TEXT_MAX];

			snprintf(index, sizeof(index), "%zu", i);
			print_sample(&family, LABELS("engine", index),
				     number_of(engine, metric->key));
		}
	}
}

/* With `key` NULL, counts the endpoints. */
static void
print_endpoint_sums(const json_t *endpoints, const char *key, const char *name, const char *help)
{
	static const char *const transports[] = {[RTE_UMSG_NATIVE] = "native",
						 [RTE_UMSG_TCP] = "tcp",
						 [RTE_UMSG_STREAM] = "stream",
						 [RTE_UMSG_UDP] = "udp"};
	json_int_t sums[sizeof(transports) / sizeof(transports[0])] = {0};
	struct family family = {name, "gauge", help, false};
	const json_t *endpoint;
	size_t i;

	json_array_foreach(endpoints, i, endpoint) {
		struct rte_umsg_addr address;

		if (rte_umsg_addr_parse(text_of(endpoint, "address"), &address) == 0)
			sums[address.transport] += key != NULL ? number_of(endpoint, key) : 1;
	}
	for (i = 0; i < sizeof(sums) / sizeof(sums[0]); i++)
		print_sample(&family, LABELS("transport", transports[i]), sums[i]);
}

static void
print_round_trips(json_t *histograms)
{
	struct family family = {"round_trip_seconds", "histogram",
				"Round trips to peers' nodes, as acknowledgements show them.",
				false};
	const char *protocol;
	json_t *histogram;

	json_object_foreach(histograms, protocol, histogram) {
		const json_t *bounds = json_object_get(histogram, "bounds_ns"), *count;
		json_int_t total = 0;
		size_t i;

		json_array_foreach(json_object_get(histogram, "counts"), i, count) {
			char bound[TEXT_MAX] = "+Inf";

			if (i < json_array_size(bounds))
				snprintf(bound, sizeof(bound), "%.10g",
					 json_number_value(json_array_get(bounds, i)) / 1e9);
			total += json_integer_value(count);
			print_series(&family, "_bucket", LABELS("protocol", protocol, "le", bound));
			printf("%" JSON_INTEGER_FORMAT "\n", total);
		}
		print_series(&family, "_sum", LABELS("protocol", protocol));
		printf("%.6f\n", (double)number_of(histogram, "sum_us") / 1e6);
		print_series(&family, "_count", LABELS("protocol", protocol));
		printf("%" JSON_INTEGER_FORMAT "\n", total);
	}
}

static void
print_counter(const char *group, const char *key, json_int_t value)
{
	const struct metric *known = counter_metric(group, key);
	char name[TEXT_MAX], help[TEXT_MAX];

	snprintf(name, sizeof(name), "%s_%s_total", group, key);
	snprintf(help, sizeof(help), "The counter %s.%s of umsg stat.", group, key);

	struct family family = family_of(
		&(struct metric){key, known != NULL && known->name != NULL ? known->name : name,
				 known != NULL ? known->help : help});

	print_sample(&family, NULL, value);
}

/* Drops that are still 0 are given too, or rate() would miss the first of each kind. */
static void
print_counters(json_t *groups, bool drops)
{
	struct family dropped = {"dropped_frames_total", "counter",
				 "Frames that the node dropped, by layer and reason.", false};
	const char *group, *key;
	json_t *counters, *value;

	json_object_foreach(groups, group, counters) {
		json_object_foreach(counters, key, value) {
			if (starts_with(key, DROP_PREFIX) != drops)
				continue;
			if (drops)
				print_sample(
					&dropped,
					LABELS("layer", group, "reason", key + strlen(DROP_PREFIX)),
					json_integer_value(value));
			else
				print_counter(group, key, json_integer_value(value));
		}
	}
}

void
print_prometheus(json_t *node)
{
	json_t *counters = json_object_get(node, "counters");
	const json_t *endpoints = json_object_get(node, "endpoints");

	print_gauge("up", "Whether the node answered.", node != NULL);
	if (node == NULL)
		return;
	print_info(node);
	print_fields(node, node_metrics);
	print_problems(json_object_get(node, "problems"));
	print_encryption(json_object_get(node, "encryption"), json_object_get(counters, "native"));
	print_fields(json_object_get(node, "port"), port_metrics);
	print_fields(json_object_get(node, "pinned"), pinned_metrics);
	print_engines(json_object_get(node, "engines"));
	print_endpoint_sums(endpoints, NULL, "endpoints", "Endpoints that are open.");
	print_endpoint_sums(endpoints, "memory", "endpoint_memory_bytes",
			    "Memory that open endpoints share with the node, used or not.");
	print_endpoint_sums(endpoints, "unconfirmed", "unconfirmed_messages",
			    "Messages of open endpoints that are under way.");
	print_round_trips(json_object_get(node, "round_trips"));
	print_counters(counters, false);
	print_counters(counters, true);
}
