/* SPDX-License-Identifier: BSD-3-Clause */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "channel/control.h"
#include "cli.h"
#include "table.h"

#define SECONDS_MAX 86400
#define SUFFIX ".sock"

static const struct table table = {
	"nodes",
	8,
	{{"NODE", "name"},
	 {"STATE", "state"},
	 {"UID", "uid"},
	 {"PID", "pid"},
	 {"ADDRESS", "address"},
	 {"DEVICE", "device"},
	 {"PROBLEMS", "problems"},
	 {"SOCKET", "socket"}},
};

/* All nodes are asked before any is awaited, so that stopped ones share one wait. */
struct question {
	json_t *row;
	int socket; /* or a negative errno */
};

static struct question *questions;
static size_t question_count;

/* A path need not be UTF-8, and JSON must be. */
static json_t *
path_text(struct sockaddr_un address)
{
	json_t *text = json_string(address.sun_path);

	for (char *at = address.sun_path; *at != '\0'; at++)
		*at = (*at & 0x80) != 0 ? '?' : *at;
	return text != NULL ? text : json_string(address.sun_path);
}

/* Never blocks: a stopped node's backlog can be full. `owner` NULL takes any user's node. */
static int
ask(const struct sockaddr_un *address, const uid_t *owner, json_t *row)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), error;
	struct ucred listener;
	socklen_t len = sizeof(listener);

	if (fd < 0)
		return -errno;
	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &len) < 0) {
		error = -errno;
	} else if (owner != NULL && listener.uid != *owner) {
		error = -ENOENT;
	} else {
		/* It is 0 for a process of another PID namespace, and can be gone in a takeover. */
		if (listener.pid != 0 && getpgid(listener.pid) >= 0)
			json_object_set_new(row, "pid", json_integer(listener.pid));
		error = control_ask(fd, &(struct control_message){.kind = CONTROL_STAT});
	}
	if (error == 0)
		return fd;
	close(fd);
	return error;
}

static void
ask_if_node(const char *folder, const char *file, const uid_t *owner)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const int name_len = (int)strlen(file) - (int)strlen(SUFFIX);
	char name[NAME_MAX + 1];
	struct stat status;

	if (name_len <= 0 || strcmp(file + name_len, SUFFIX) != 0)
		return;
	snprintf(name, sizeof(name), "%.*s", name_len, file);
	if (!control_name_valid(name) ||
	    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", folder, file) >=
		    (int)sizeof(address.sun_path) ||
	    (owner != NULL ? lstat : stat)(address.sun_path, &status) < 0 ||
	    !S_ISSOCK(status.st_mode))
		return;

	json_t *row =
		json_pack("{ss sn so sI sn sn sn sn sn sn sn}", "name", name, "state", "socket",
			  path_text(address), "uid", (json_int_t)status.st_uid, "pid", "address",
			  "device", "umsg", "link_up", "endpoints", "problems");

	questions = reallocarray(questions, question_count + 1, sizeof(*questions));
	if (questions == NULL || row == NULL)
		err(EXIT_FAILURE, "cannot allocate memory");
	questions[question_count++] = (struct question){row, ask(&address, owner, row)};
}

/* Returns false, with errno set, if the folder is there and cannot be read. */
static bool
ask_in_folder(const char *folder, const uid_t *owner)
{
	struct dirent **files;
	const int count = scandir(folder, &files, NULL, alphasort);

	if (count < 0)
		return errno == ENOENT;
	for (int i = 0; i < count; i++) {
		ask_if_node(folder, files[i]->d_name, owner);
		free(files[i]);
	}
	free(files);
	return true;
}

/* Anyone can make one of these folders, so each counts only if it is named for its owner. */
static void
ask_in_users_folders(void)
{
	glob_t found;

	if (glob(CONTROL_USER_DIRECTORY "*", 0, NULL, &found) != 0)
		return;
	for (char **folder = found.gl_pathv; *folder != NULL; folder++) {
		char owners[PATH_MAX];
		struct stat status;

		if (lstat(*folder, &status) == 0 && S_ISDIR(status.st_mode) &&
		    control_directory(status.st_uid, owners, sizeof(owners)) == 0 &&
		    strcmp(owners, *folder) == 0 && !ask_in_folder(*folder, &status.st_uid))
			warn("cannot look in %s", *folder);
	}
	globfree(&found);
}

static const char *
state_of(int error)
{
	switch (error) {
	case 0:
		return "running";
	case -ECONNREFUSED:
		return "stale";
	case -EACCES:
		return "denied";
	case -EAGAIN:
		return "silent";
	default:
		return "error";
	}
}

static void
copy_field(json_t *row, const char *key, json_t *value)
{
	if (json_is_array(value))
		json_object_set_new(row, key, json_integer(json_array_size(value)));
	else if (value != NULL && !json_is_null(value))
		json_object_set(row, key, value);
}

static int
take_answer(const struct question *question, int timeout_ms)
{
	static const char *const keys[] = {"device", "umsg", "link_up", "endpoints", "problems"};
	char *text;
	int error = control_await_stat(question->socket, timeout_ms, &text);

	close(question->socket);
	if (error < 0)
		return error;

	json_t *node = json_loads(text, 0, NULL);

	free(text);
	if (node == NULL)
		return -EBADMSG;
	/* A connection that was made during a takeover names the process before. */
	if (json_integer_value(json_object_get(node, "takeovers")) > 0)
		copy_field(question->row, "pid", json_object_get(node, "pid"));
	copy_field(question->row, "address", json_object_get(node, "ip6"));
	copy_field(question->row, "address", json_object_get(node, "ip"));
	for (size_t i = 0; i < sizeof(keys) / sizeof(keys[0]); i++)
		copy_field(question->row, keys[i], json_object_get(node, keys[i]));
	json_decref(node);
	return 0;
}

static json_t *
take_answers(double deadline)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < question_count; i++) {
		const struct question *question = &questions[i];
		const int error = question->socket < 0 ? question->socket
						       : take_answer(question, ms_until(deadline));
		const char *state = state_of(error);

		json_object_set_new(question->row, "state", json_string(state));
		if (strcmp(state, "error") == 0 && error != -ENOENT)
			warnx("node %s: %s",
			      json_string_value(json_object_get(question->row, "name")),
			      rte_umsg_strerror(error));
		if (error != -ENOENT)
			json_array_append(rows, question->row);
		json_decref(question->row);
	}
	free(questions);
	return rows;
}

static int
run(int argc, char **argv)
{
	static const struct option options[] = {{"json", no_argument, NULL, 'j'},
						{"seconds", required_argument, NULL, 's'},
						COMMON_OPTIONS};
	const char *chosen = getenv("UMSG_RUNTIME_DIR");
	char folder[sizeof(((struct sockaddr_un *)NULL)->sun_path)];
	long long seconds = 2;
	bool as_json = false;

	for (int option; (option = next_option(argc, argv, "h", options)) != -1;) {
		if (option == 's')
			seconds = parse_number("--seconds", optarg, 1, SECONDS_MAX);
		else
			as_json = true;
	}
	operands(argc, argv, 0, 0);
	if (control_directory(0, folder, sizeof(folder)) < 0)
		errx(EXIT_FAILURE, "%s", rte_umsg_strerror(-ENAMETOOLONG));
	if (!ask_in_folder(folder, NULL))
		err(EXIT_FAILURE, "cannot look in %s", folder);
	if (chosen == NULL || chosen[0] == '\0')
		ask_in_users_folders();

	json_t *rows = take_answers(now_seconds() + (double)seconds);

	if (as_json) {
		json_dumpf(rows, stdout, JSON_COMPACT);
		putchar('\n');
	} else {
		print_table(&table, rows);
	}
	json_decref(rows);
	return EXIT_SUCCESS;
}

const struct subcommand list_command = {
	.name = "list",
	.operands = "[--json]",
	.summary = "show the nodes on this host",
	.options = "    --seconds N             how long they have to answer (2)\n",
	.run = run,
};
