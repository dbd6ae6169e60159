/* SPDX-License-Identifier: BSD-3-Clause */
#include "knock.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* That of RFC 863. */
#define DISCARD_PORT 9
#define BLANKS " \t\r\n"
/* Longer than the node's own timeout, whose error says more. */
#define ANSWER_SECONDS 7

static long long
icmp_errors_of_old_node(void)
{
	json_int_t count = -1;
	json_t *node;
	int error = read_statistics(&node);

	if (error != 0)
		node_error(error);
	if (json_object_get(node, "umsg") == NULL)
		json_unpack(node, "{s:{s:{s:I}}}", "counters", "inet", "icmp_errors_received",
			    &count);
	json_decref(node);
	return count;
}

/* Writes the address of the host's discard port, or returns false if `text` is no host alone. */
static bool
add_port(const char *text, char *address, size_t size)
{
	const char *start = text + strspn(text, BLANKS), *scheme_end = strstr(start, "://");
	const char *host = scheme_end != NULL ? scheme_end + strlen("://") : start;
	const char *colon = strchr(host, ':');
	const bool bare_ipv6 = host[0] != '[' && colon != strrchr(host, ':');
	int len = (int)strlen(host);

	while (len > 0 && isspace((unsigned char)host[len - 1]))
		len--;
	if ((int)strspn(host, "0123456789") == len ||
	    (host[0] == '[' ? host[len - 1] != ']' : colon != NULL && !bare_ipv6))
		return false;
	return snprintf(address, size, "%.*s%s%.*s%s:%d", (int)(host - start), start,
			bare_ipv6 ? "[" : "", len, host, bare_ipv6 ? "]" : "",
			DISCARD_PORT) < (int)size;
}

bool
parse_host(const char *text, struct rte_umsg_addr *to)
{
	char address[NI_MAXHOST];

	if (!add_port(text, address, sizeof(address)))
		return false;

	const int error = rte_umsg_addr_resolve(address, to);

	if (error == -EINVAL)
		usage_error("'%s' is not an address: write HOST, or [TRANSPORT://][HOST:]PORT",
			    text);
	check_resolved(text, error);
	if (to->transport != RTE_UMSG_NATIVE)
		usage_error("'%s' needs a port: only the native protocol answers with none", text);
	return true;
}

void
knocker_init(struct knocker *knocker, struct rte_umsg_ep *ep, const struct rte_umsg_addr *to)
{
	*knocker = (struct knocker){.ep = ep, .to = *to, .icmp_errors = icmp_errors_of_old_node()};
	inet_ntop(to->family == 6 ? AF_INET6 : AF_INET, to->ip, knocker->host,
		  sizeof(knocker->host));
}

/* Release 0.1.0 reports a kernel's ICMP error as it does a node's refusal. */
static int
judge_refusal(const struct knocker *knocker)
{
	return knocker->icmp_errors >= 0 && icmp_errors_of_old_node() != knocker->icmp_errors
		       ? -EHOSTDOWN
		       : 0;
}

double
knock(const struct knocker *knocker)
{
	const double start = now_seconds();
	struct rte_umsg_event event = {0};
	int error = -ETIMEDOUT;

	post_message(knocker->ep, &knocker->to, "", 0);
	while (event.type != RTE_UMSG_EV_SENT && ms_until(start + ANSWER_SECONDS) > 0) {
		if (interrupted)
			return -1;
		if (!next_event(knocker->ep, &event, SIGNAL_CHECK_MS))
			continue;
		if (event.type == RTE_UMSG_EV_SENT)
			error = event.status;
		else if (event.type == RTE_UMSG_EV_MESSAGE)
			rte_umsg_release(knocker->ep, &event.msg);
	}

	const double seconds = now_seconds() - start;

	if (error == -ECONNREFUSED)
		error = judge_refusal(knocker);
	if (error == -EPIPE)
		node_error(error);
	if (error != 0)
		errx(EXIT_FAILURE, "%s: %s", knocker->host, rte_umsg_strerror(error));
	return seconds;
}
