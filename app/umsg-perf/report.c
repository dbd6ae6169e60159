/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <math.h>
#include <sys/mman.h>

#include <jansson.h>
#include <rte_version.h>

#include "bench.h"
#include "report.h"

#define FIGURES_MAX 1024
#define JSON_VERSION 1

const char *const wire_names[] = {"", "memif", "veth", "kernel", "remote", "tap"};
const char *const layout_names[] = {"", "inline", "daemon"};

static const struct {
	const char *key, *heading;
	double unit;
} metrics[METRICS] = {
	[METRIC_P50] = {"p50_us", "p50 us", 1},
	[METRIC_P99] = {"p99_us", "p99 us", 1},
	[METRIC_P999] = {"p999_us", "p99.9 us", 1},
	[METRIC_MAX] = {"max_us", "max us", 1},
	[METRIC_MEAN] = {"mean_us", "mean us", 1},
	[METRIC_ONE_WAY] = {"one_way_us", "one-way us", 1},
	[METRIC_POST] = {"post_us", "post us", 1},
	[METRIC_RATE] = {"messages_per_s", "M msg/s", 1e6},
	[METRIC_BANDWIDTH] = {"gbit_per_s", "Gb/s", 1},
	[METRIC_LOAD] = {"load_gbit_per_s", "load Gb/s", 1},
	[METRIC_STORM] = {"storm_s", "storm s", 1},
	[METRIC_APPLICATION] = {"application_cycles", "app cyc", 1},
	[METRIC_RINGS] = {"rings_cycles", "rings cyc", 1},
	[METRIC_ENGINE] = {"engine_cycles", "engine cyc", 1},
	[METRIC_WIRE] = {"wire_cycles", "wire cyc", 1},
	[METRIC_OVERHEAD] = {"overhead_us", "host us", 1},
	[METRIC_GAP] = {"gap_us", "gap us", 1},
};

static const char *const placement_names[PLACEMENTS] = {"", "near", "far"};

static const struct {
	const char *key, *label;
} aspects[ASPECTS] = {
	[ASPECT_MAIN] = {"ratios", ""},           [ASPECT_P99] = {"p99_ratios", "p99 "},
	[ASPECT_LOAD] = {"load_ratios", "load "}, [ASPECT_MAX] = {"max_ratios", "max "},
	[ASPECT_MEAN] = {"mean_ratios", "mean "},
};

static struct {
	unsigned int count;
	struct figure figures[FIGURES_MAX];
} * kept;

void
report_start(void)
{
	kept = mmap(NULL, sizeof(*kept), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (kept == MAP_FAILED)
		err(1, "cannot make room for figures");
}

const struct figure *
report_figures(unsigned int *count)
{
	*count = kept->count;
	return kept->figures;
}

const char *
format_size(size_t size, char text[TEXT_MAX])
{
	if (size % MIB == 0)
		snprintf(text, TEXT_MAX, "%zu MiB", size / MIB);
	else if (size % KIB == 0)
		snprintf(text, TEXT_MAX, "%zu KiB", size / KIB);
	else
		snprintf(text, TEXT_MAX, "%zu B", size);
	return text;
}

const char *
format_setup(const struct figure *figure, char text[TEXT_MAX])
{
	const struct setup *setup = &figure->setup;

	if (setup->wire == WIRE_REMOTE)
		snprintf(text, TEXT_MAX, "between running nodes");
	else
		snprintf(text, TEXT_MAX, "%s, MTU %u, %s layout on %u cores",
			 setup->wire == WIRE_VETH     ? "AF_XDP on veth"
			 : setup->wire == WIRE_KERNEL ? "UDP sockets on veth"
						      : wire_names[setup->wire],
			 setup->mtu, layout_names[setup->layout], figure->cores);
	return text;
}

static bool
compared(const struct figure *figure, unsigned int subject, unsigned int baseline)
{
	return figure->results[subject].subject && !figure->results[baseline].subject &&
	       figure->results[baseline].skipped == NULL &&
	       figure->results[baseline].contender->kind != &prediction_kind;
}

static bool
has_metric(const struct figure *figure, enum metric metric)
{
	/* It is half of p50, so it gets a column only where it is the point. */
	if (metric == METRIC_ONE_WAY && figure->test->metric != metric)
		return false;
	/* There, the details of the round trip would only crowd it out. */
	if (metric < METRIC_ONE_WAY && figure->test->metric == METRIC_ONE_WAY)
		return false;
	for (unsigned int i = 0; i < figure->count; i++)
		if (!isnan(figure->results[i].median.value[metric]))
			return true;
	return false;
}

static void
print_ratios(const struct result *subject, unsigned int baseline)
{
	printf("   %s:", subject->contender->name);
	for (int aspect = 0; aspect < ASPECTS; aspect++) {
		double all = subject->ratio[PLACED_ANYHOW][aspect][baseline];
		double near = subject->ratio[PLACED_NEAR][aspect][baseline];
		double far = subject->ratio[PLACED_FAR][aspect][baseline];

		/* Only beside a load or a storm are the others the point. */
		if (isnan(all) || (aspect != ASPECT_MAIN &&
				   !(subject->contender->flags & (WITH_LOAD | IN_STORM))))
			continue;
		printf(" %s%.3gx", aspects[aspect].label, all);
		if (!isnan(near) && !isnan(far))
			printf(" (near %.3gx, far %.3gx)", near, far);
	}
}

static void
print_result(const struct figure *figure, unsigned int index)
{
	const struct result *result = &figure->results[index];

	printf("  %-20s%-20s", result->contender->name, result->contender->method);
	if (result->skipped != NULL) {
		printf(" skipped: %s\n", result->skipped);
		return;
	}
	for (int metric = 0; metric < METRICS; metric++) {
		double value = result->median.value[metric] / metrics[metric].unit;

		if (has_metric(figure, metric) && isnan(value))
			printf("%11s", "-");
		else if (has_metric(figure, metric))
			printf("%11.*f", value < 10 ? 3 : value < 1000 ? 1 : 0, value);
	}
	for (unsigned int i = 0; i < figure->count; i++)
		if (compared(figure, i, index))
			print_ratios(&figure->results[i], index);
	if (result->contender->kind == &prediction_kind)
		printf("   for %g Gb/s and %.3g GHz", options.link_gbps, options.clock_ghz);
	putchar('\n');
}

static void
print_figure(const struct figure *figure)
{
	char size[TEXT_MAX], setup[TEXT_MAX];

	printf("%s, %s: %s\n  %s", figure->test->name, format_size(figure->size, size),
	       figure->test->summary, format_setup(figure, setup));
	if (figure->page_size != 0)
		printf(", %s pages", format_size(figure->page_size, size));
	if (figure->channel_page_size != 0 && figure->channel_page_size != figure->page_size)
		printf(", channels on %s pages", format_size(figure->channel_page_size, size));
	printf(", medians of %u rounds\n", figure->rounds);
	if (!isnan(figure->core_trip_ns))
		printf("  cores near in %u rounds and far in %u; a cache line's round trip took "
		       "%.0f ns\n",
		       figure->near_rounds, figure->far_rounds, figure->core_trip_ns);
	printf("%42s", "");
	for (int metric = 0; metric < METRICS; metric++)
		if (has_metric(figure, metric))
			printf("%11s", metrics[metric].heading);
	putchar('\n');
	for (unsigned int i = 0; i < figure->count; i++)
		print_result(figure, i);
	putchar('\n');
	if (fflush(stdout) != 0)
		err(1, "stdout");
}

void
report_add(const struct figure *figure)
{
	if (kept->count == FIGURES_MAX)
		errx(1, "more than %d figures", FIGURES_MAX);
	kept->figures[kept->count++] = *figure;
	if (!options.json && figure->rounds > 0)
		print_figure(figure);
}

/* Returns `object`. */
static json_t *
add_ratios(json_t *object, const struct figure *figure, unsigned int subject,
	   enum placement placement)
{
	for (int aspect = 0; aspect < ASPECTS; aspect++) {
		const double *values = figure->results[subject].ratio[placement][aspect];
		json_t *ratios = json_object();

		for (unsigned int i = 0; i < figure->count; i++)
			if (compared(figure, subject, i) && !isnan(values[i]))
				json_object_set_new(ratios, figure->results[i].contender->name,
						    json_real(values[i]));
		if (aspect == ASPECT_MAIN || json_object_size(ratios) > 0)
			json_object_set(object, aspects[aspect].key, ratios);
		json_decref(ratios);
	}
	return object;
}

static json_t *
result_json(const struct figure *figure, unsigned int index)
{
	const struct result *result = &figure->results[index];
	json_t *object = json_pack("{ss ss ss*}", "name", result->contender->name, "method",
				   result->contender->method, "skipped", result->skipped);
	const unsigned int rounds[PLACEMENTS] = {0, figure->near_rounds, figure->far_rounds};

	if (result->skipped != NULL)
		return object;
	for (int metric = 0; metric < METRICS; metric++)
		if (!isnan(result->median.value[metric]))
			json_object_set_new(object, metrics[metric].key,
					    json_real(result->median.value[metric]));
	if (result->contender->kind == &prediction_kind)
		json_object_update_new(object,
				       json_pack("{sf sf}", "link_gbit_per_s", options.link_gbps,
						 "clock_ghz", options.clock_ghz));
	if (result->contender->flags & IN_STORM)
		json_object_set_new(object, "storm_peers", json_integer(options.storm_peers));
	if (!result->subject)
		return object;
	add_ratios(object, figure, index, PLACED_ANYHOW);
	for (int placement = PLACED_NEAR; placement < PLACEMENTS; placement++)
		if (rounds[placement] > 0)
			json_object_set_new(
				object, placement_names[placement],
				add_ratios(json_pack("{si}", "rounds", rounds[placement]), figure,
					   index, placement));
	return object;
}

static json_t *
known(size_t value)
{
	return value != 0 ? json_integer((json_int_t)value) : json_null();
}

static json_t *
figure_json(const struct figure *figure)
{
	json_t *results = json_array();

	for (unsigned int i = 0; i < figure->count; i++)
		json_array_append_new(results, result_json(figure, i));
	return json_pack("{ss so ss ss so so so so si so? ss so}", "test", figure->test->name,
			 "size", known(figure->size), "wire", wire_names[figure->setup.wire],
			 "layout", layout_names[figure->setup.layout], "mtu",
			 known(figure->setup.mtu), "cores", known(figure->cores), "page_size",
			 known(figure->page_size), "channel_page_size",
			 known(figure->channel_page_size), "rounds", figure->rounds, "core_trip_ns",
			 json_real(figure->core_trip_ns), "metric",
			 metrics[figure->test->metric].key, "results", results);
}

void
report_json(json_t *peer)
{
	json_t *figures = json_array(), *document;

	for (unsigned int i = 0; i < kept->count; i++)
		json_array_append_new(figures, figure_json(&kept->figures[i]));
	document = json_pack("{si ss ss sf so sO*}", "version", JSON_VERSION, "umsg", UMSG_VERSION,
			     "dpdk", rte_version(), "clock_ghz", bench_hz() / 1e9, "figures",
			     figures, "peer", peer);
	if (json_dumpf(document, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(5)) < 0 ||
	    putchar('\n') == EOF || fflush(stdout) != 0)
		err(1, "stdout");
	json_decref(document);
}
