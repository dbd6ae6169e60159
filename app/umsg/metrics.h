/* SPDX-License-Identifier: BSD-3-Clause */
/* The names and meanings that the fields of the statistics have in Prometheus. */
#ifndef UMSG_APP_METRICS_H
#define UMSG_APP_METRICS_H

struct metric {
	const char *key;  /* in the JSON; NULL ends a list */
	const char *name; /* after "umsg_". One that ends in "_total" is a counter, else a gauge */
	const char *help;
};

extern const struct metric node_metrics[], port_metrics[], pinned_metrics[], engine_metrics[];
extern const struct metric encryption_metrics[];

/* NULL for a counter that this program does not know. A NULL name means GROUP_KEY_total. */
const struct metric *counter_metric(const char *group, const char *key);

#endif
