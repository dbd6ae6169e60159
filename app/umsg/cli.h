/* SPDX-License-Identifier: BSD-3-Clause */
/* What the subcommands share. On an error these functions print it and exit. */
#ifndef UMSG_APP_CLI_H
#define UMSG_APP_CLI_H

#include <getopt.h>
#include <signal.h>
#include <stdbool.h>
#include <stdnoreturn.h>

#include <jansson.h>
#include <rte_umsg.h>

#define EXIT_USAGE 2
#define MS_PER_SECOND 1000

struct subcommand {
	const char *name;
	const char *operands;
	const char *summary;
	const char *options; /* lines of help, or NULL */
	int (*run)(int argc, char **argv);
};

extern const struct subcommand send_command, recv_command, echo_command, ping_command, stat_command;
extern const struct subcommand capture_command, wait_command, keygen_command, list_command;

/* From --node, $UMSG_NODE or the default. */
extern const char *node_name;

/* Ends every table of options. */
#define COMMON_OPTIONS                                                                             \
	{"node", required_argument, NULL, 'N'}, {"help", no_argument, NULL, 'h'},                  \
		{"version", no_argument, NULL, 'V'},                                               \
	{                                                                                          \
		0                                                                                  \
	}

/* getopt_long() that deals with the common options and with mistakes. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* Returns the operands, of which there must be `min` to `max`, after any common options. */
char **operands(int argc, char **argv, int min, int max);

noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

long long parse_number(const char *option, const char *text, long long min, long long max);
/* Exits if this result of rte_umsg_addr_resolve() for the user's `text` is an error. */
void check_resolved(const char *text, int error);
struct rte_umsg_addr parse_local(const char *text);
struct rte_umsg_addr parse_remote(const char *text);

/* The text lasts until the next call. */
const char *address_text(const struct rte_umsg_addr *addr);
bool same_address(const struct rte_umsg_addr *a, const struct rte_umsg_addr *b);
bool over_tcp(const struct rte_umsg_addr *addr);

/* Returns 0, or the error of rte_umsg_stat() and NULL. It does not exit. */
int read_statistics(json_t **node);

noreturn void node_error(int error);
noreturn void peer_error(const struct rte_umsg_addr *peer, int error);

/* Opens an endpoint at `local`, and says where on stderr. */
struct rte_umsg_ep *open_server(const struct rte_umsg_addr *local,
				const struct rte_umsg_conf *conf);

/* Opens an endpoint on a free port. A `peer` on this node gets the node's address. */
struct rte_umsg_ep *open_client(struct rte_umsg_addr *peer, const struct rte_umsg_conf *conf);

/* Returns whether an event came in time. */
bool next_event(struct rte_umsg_ep *ep, struct rte_umsg_event *event, int timeout_ms);

/* Queues a message, which ends in a SENT event. Returns false if there is no room yet. */
bool post_message(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data,
		  size_t len);

/* After catch_signals(), SIGINT and SIGTERM set `interrupted`. Look at it this often. */
#define SIGNAL_CHECK_MS 200
extern volatile sig_atomic_t interrupted;
void catch_signals(void);

double now_seconds(void);

/* Milliseconds left until a time from now_seconds(), or 0. */
int ms_until(double deadline);

#endif
