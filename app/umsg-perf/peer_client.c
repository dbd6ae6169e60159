/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rounds run in a child, which exits on any error. The parent looks at both hosts before and
 * after, so there is a report either way, and it can tell which side failed.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"
#include "child.h"
#include "host.h"
#include "peer.h"
#include "route.h"
#include "talk.h"
#include "traffic.h"

/* What the child tells its parent, besides the figures. */
static struct outcome {
	bool started;
	uint64_t checked_messages, checked_bytes;
	struct in_addr kernel_ip[SIDES]; /* 0 unless kernel TCP ran */
	char no_route[CAUSE_MAX];
} * outcome;

static struct talk talk;
static uint16_t server_port;
static uint32_t token;
static struct in_addr routes[ROUTES_MAX];
static unsigned int route_count, route_index;

static const char *
text_of(json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static void
must_hear(int error)
{
	if (error < 0)
		errx(1, "lost the server: %s", talk_strerror(error));
}

static json_t *
ask(const char *name, json_t *request)
{
	json_t *reply;

	must_hear(talk_ask(&talk, name, request, &reply, PATIENCE_SECONDS));
	return reply;
}

static int
slot_of(const struct session *session)
{
	int slot = 0;

	while (session->figure->results[slot].contender != session->contender)
		slot++;
	return slot;
}

static json_t *
ask_open(const struct session *session, uint16_t port)
{
	return ask("open",
		   json_pack("{si ss ss sI si}", "slot", slot_of(session), "test",
			     session->figure->test->name, "contender", session->contender->name,
			     "size", (json_int_t)session->figure->size, "port", port));
}

static void
note_no_route(const char *place, const char *cause)
{
	size_t used = strlen(outcome->no_route);

	snprintf(outcome->no_route + used, CAUSE_MAX - used, "%s%s: %s", used > 0 ? "; " : "",
		 place, cause);
}

/* Returns a socket that the server has taken, or -1. */
static int
try_route(const struct session *session, struct in_addr ip)
{
	int fd = route_connect(ip, server_port, token);
	struct sockaddr_in local = {0};
	json_t *reply;

	if (fd < 0) {
		note_no_route(inet_ntoa(ip), strerror(-fd));
		/* Several such waits in a row would look like silence. */
		must_hear(talk_poll(&talk, &reply, 0));
		json_decref(reply);
		return -1;
	}
	reply = ask_open(session, 0);
	if (json_object_get(reply, "ok") != NULL) {
		getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof(local)});
		outcome->kernel_ip[CLIENT] = local.sin_addr;
		outcome->kernel_ip[SERVER] = ip;
	} else {
		note_no_route(inet_ntoa(ip), "something other than the server answered");
		close(fd);
		fd = -1;
	}
	json_decref(reply);
	return fd;
}

static const char *
open_kernel(struct session *session)
{
	for (; route_index < route_count; route_index++) {
		int fd = try_route(session, routes[route_index]);

		if (fd >= 0) {
			session->ends[CLIENT] =
				kernel_end(fd, session->contender, session->figure->size,
					   session->figure->test->shape);
			return NULL;
		}
		/* The report names one route for all figures. */
		if (outcome->kernel_ip[SERVER].s_addr != 0)
			errx(1, "kernel TCP has lost its route: %s", outcome->no_route);
	}
	return "no route";
}

static const char *
far_open(struct session *session)
{
	const struct figure *figure = session->figure;
	struct rte_umsg_addr to = talk.peer;
	uint16_t port;
	json_t *reply;

	if (session->contender->kind == &kernel_tcp_kind)
		return open_kernel(session);
	session->ends[CLIENT] =
		umsg_end(session->contender, figure->size, figure->test->shape, &port);
	reply = ask_open(session, port);
	to.port = json_integer_value(json_object_get(reply, "port"));
	umsg_end_aim(session->ends[CLIENT], &to);
	json_decref(reply);
	return NULL;
}

static void
far_begin(const struct session *session)
{
	json_decref(ask("begin", json_pack("{si sb}", "slot", slot_of(session), "checking",
					   session->ends[CLIENT]->checking)));
	talk.progressed = 0;
}

static void
far_watch(const struct session *session)
{
	static unsigned int steps;
	json_t *message;

	if (++steps % TALK_EVERY != 0)
		return;
	must_hear(talk_poll(&talk, &message, 0));
	must_hear(message != NULL ? -EBADMSG : 0);
	talk_require_progress(&talk, session->contender->name, session->ends[CLIENT]->sent);
}

static double
far_finish(const struct session *session)
{
	const struct end *end = session->ends[CLIENT];
	json_t *reply = ask("finish", json_pack("{sI}", "total", (json_int_t)end->sent));
	double since = json_number_value(json_object_get(reply, "since"));

	if (end->checking) {
		outcome->checked_messages += end->sent;
		outcome->checked_bytes += end->sent * end->size;
	}
	json_decref(reply);
	return since;
}

static void
far_close(const struct session *session)
{
	json_decref(ask("close", json_pack("{si}", "slot", slot_of(session))));
}

static void
choose_routes(json_t *hosts[SIDES])
{
	if (options.kernel == NULL)
		route_count = route_choose(hosts[CLIENT], hosts[SERVER], routes);
	else
		route_count = inet_pton(AF_INET, options.kernel, &routes[0]);
	if (route_count == 0 && options.kernel != NULL)
		note_no_route("--kernel", options.kernel);
	else if (route_count == 0)
		note_no_route("the kernels share no subnet",
			      "if a router joins them, give the server's address as --kernel IP");
}

static void
run_rounds(const struct rte_umsg_addr *server, bool (*run)(char **names), char **names)
{
	static const struct far_host far = {far_open, far_begin, far_watch, far_finish, far_close};
	json_t *reply;

	talk_open(&talk, NULL, server);
	server_port = server->port;
	reply = ask("start", json_pack("{si sb}", "timeout_ms", options.timeout_ms, "kernel",
				       route_count > 0));
	if (text_of(reply, "refused") != NULL)
		errx(1, "the server refuses: %s", text_of(reply, "refused"));
	outcome->started = true;
	token = json_integer_value(json_object_get(reply, "token"));
	if (route_count > 0 && text_of(reply, "no_listener") != NULL) {
		note_no_route("the server's kernel cannot listen", text_of(reply, "no_listener"));
		route_count = 0;
	}
	options.far = &far;
	run(names);
	talk_send(&talk, json_pack("{ss}", "ask", "stop"));
	rte_umsg_close(talk.ep);
	_exit(0);
}

/* Gives the server's reply, or NULL and why. */
static json_t *
describe_server(const struct rte_umsg_addr *server, bool after, int *error)
{
	struct talk once;
	json_t *reply;

	talk_open(&once, NULL, server);
	*error = talk_ask(&once, "describe", json_pack("{sb}", "after", after), &reply,
			  talk_patience());
	rte_umsg_close(once.ep);
	return reply;
}

static void
describe_both(const struct rte_umsg_addr *server, json_t *hosts[SIDES])
{
	json_t *reply, *link_up;
	int error;

	hosts[CLIENT] = host_describe(&error);
	if (hosts[CLIENT] == NULL)
		errx(1, "cannot use this host's node: %s", rte_umsg_strerror(error));
	link_up = json_object_get(json_object_get(hosts[CLIENT], "facts"), "link_up");
	reply = describe_server(server, false, &error);
	if (reply == NULL)
		errx(1, "cannot reach the server at %s: %s", talk_address(server),
		     json_is_false(link_up) ? "the link of this host's node is down"
					    : talk_strerror(error));
	hosts[SERVER] = json_incref(json_object_get(reply, "host"));
	if (!json_is_object(json_object_get(hosts[SERVER], "facts")))
		errx(1, "the server at %s refuses: %s", talk_address(server),
		     json_string_value(printable(text_of(reply, "refused"))));
	json_decref(reply);
}

static void
add_error(json_t *report, const char *who, const char *cause)
{
	json_t *text = printable(cause);

	if (json_string_length(text) > 0)
		json_array_append_new(json_object_get(report, "errors"),
				      json_sprintf("%s: %s", who, json_string_value(text)));
	json_decref(text);
}

/* Errors go in from the deepest cause, of which the later ones may be only the effects. */
static void
look_again(json_t *report, const struct rte_umsg_addr *server, json_t *before[SIDES])
{
	int error;
	json_t *own = host_describe(&error), *reply;

	if (own == NULL) {
		add_error(report, "the client's node is lost", rte_umsg_strerror(error));
		return;
	}
	json_object_set_new(json_object_get(report, "client"), "counts",
			    host_rises(before[CLIENT], own));
	json_decref(own);
	reply = describe_server(server, true, &error);
	if (reply == NULL) {
		add_error(report, "the server is lost", talk_strerror(error));
		return;
	}
	json_object_set_new(json_object_get(report, "server"), "counts",
			    host_rises(before[SERVER], json_object_get(reply, "host")));
	add_error(report, "on the server", text_of(reply, "failure"));
	json_decref(reply);
}

static json_t *
kernel_end_json(json_t *host, struct in_addr ip)
{
	const char *text = inet_ntoa(ip), *nic = NULL;
	json_t *interface;
	size_t index;

	json_array_foreach(json_object_get(host, "interfaces"), index, interface)
		if (text_of(interface, "ip") != NULL && strcmp(text_of(interface, "ip"), text) == 0)
			nic = text_of(interface, "nic");
	return json_pack("{ss ss?}", "ip", text, "nic", nic);
}

static json_t *
kernel_json(json_t *hosts[SIDES])
{
	if (outcome->kernel_ip[SERVER].s_addr == 0)
		return json_pack("{so}", "skipped",
				 printable(outcome->no_route[0] != '\0' ? outcome->no_route
									: "it was not tried"));
	return json_pack("{so so}", "client",
			 kernel_end_json(hosts[CLIENT], outcome->kernel_ip[CLIENT]), "server",
			 kernel_end_json(hosts[SERVER], outcome->kernel_ip[SERVER]));
}

json_t *
peer_measure(const struct rte_umsg_addr *server, bool (*run)(char **names), char **names)
{
	json_t *hosts[SIDES], *report;
	struct child child;

	outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (outcome == MAP_FAILED)
		err(1, "cannot make room for the report");
	describe_both(server, hosts);
	choose_routes(hosts);
	report = json_pack("{sO sO s[]}", "client", json_object_get(hosts[CLIENT], "facts"),
			   "server", json_object_get(hosts[SERVER], "facts"), "errors");
	if (!options.json)
		peer_print_hosts(report);

	if (child_start(&child))
		run_rounds(server, run, names);
	child_wait(&child, -1);
	if (outcome->started)
		look_again(report, server, hosts);
	add_error(report, "on the client", child.cause);
	json_object_update_new(report,
			       json_pack("{so sI sI}", "kernel_tcp", kernel_json(hosts),
					 "checked_messages", (json_int_t)outcome->checked_messages,
					 "checked_bytes", (json_int_t)outcome->checked_bytes));
	if (!options.json)
		peer_print_outcome(report);
	json_decref(hosts[CLIENT]);
	json_decref(hosts[SERVER]);
	return report;
}
