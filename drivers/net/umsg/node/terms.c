/* SPDX-License-Identifier: BSD-3-Clause */
#include "terms.h"

#include <sys/stat.h>

#include <bsd/string.h>

#define TAG_TERM 1
#define TERMS 10
#define ABSENT "not given"

struct term {
	char name[32];
	char value[DEVICE_TEXT_MAX];
};

static void
set_text(struct term *term, const char *name, const char *value)
{
	strlcpy(term->name, name, sizeof(term->name));
	strlcpy(term->value, value, sizeof(term->value));
}

static void
set_number(struct term *term, const char *name, unsigned int value)
{
	set_text(term, name, ABSENT);
	if (value != 0)
		snprintf(term->value, sizeof(term->value), "%u", value);
}

static void
list_terms(const struct settings *settings, struct term terms[TERMS])
{
	const struct ip_address ip = ip_address_v4(settings->ip), *ip6 = &settings->ip6.address;
	struct stat network = {0};

	stat("/proc/self/ns/net", &network);
	set_number(terms++, "the network namespace", network.st_ino);
	set_text(terms++, "--dev", settings->device.text);
	set_text(terms++, "the IPv4 address", settings->ip != 0 ? ip_text(&ip).text : ABSENT);
	set_text(terms++, "the IPv6 address", ip6->family != 0 ? ip_text(ip6).text : ABSENT);
	set_text(terms++, "--share", settings->share ? "given" : ABSENT);
	set_text(terms++, "--tcp-offload", tcp_offload_words[settings->tcp_offload]);
	set_number(terms++, "the number of engines", settings->engines);
	set_number(terms++, "--mtu", settings->mtu);
	set_number(terms++, "--vlan", settings->vlan);
	set_number(terms, "--socket-buffer", settings->socket_buffer);
}

void
terms_save(struct saver *saver, const struct settings *settings)
{
	struct term terms[TERMS];

	list_terms(settings, terms);
	for (const struct term *term = terms; term < terms + TERMS; term++) {
		size_t section = save_begin(saver, TAG_TERM);

		save_text(saver, term->name);
		save_text(saver, term->value);
		save_end(saver, section);
	}
}

int
terms_check(const struct loader *loader, const struct settings *settings, struct fault *fault)
{
	struct term terms[TERMS], theirs;

	list_terms(settings, terms);
	load_known(loader, TAG_TERM);
	LOAD_EACH(section, loader, TAG_TERM) {
		load_text(&section, theirs.name, sizeof(theirs.name));
		load_text(&section, theirs.value, sizeof(theirs.value));
		for (const struct term *ours = terms; ours < terms + TERMS; ours++) {
			if (load_ok(loader) && strcmp(ours->name, theirs.name) == 0 &&
			    strcmp(ours->value, theirs.value) != 0)
				return FAULT(
					fault, -EINVAL,
					"%.32s is %.150s there and %.150s here: give the same, or "
					"restart the node to change it",
					ours->name, theirs.value, ours->value);
		}
	}
	return 0;
}
