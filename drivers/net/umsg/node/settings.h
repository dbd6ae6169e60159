/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's settings, from devargs or from umsgd's options. Parsing looks only at the text. */
#ifndef UMSG_DRIVER_SETTINGS_H
#define UMSG_DRIVER_SETTINGS_H

#include "channel/control.h"
#include "inet/routes.h"
#include "port/port.h"

struct settings {
	struct device device;
	char name[CONTROL_NAME_MAX + 1];
	char group[64]; /* empty: only the owner may attach */
	uint32_t ip;    /* network order, like the next; 0: none */
	uint32_t gateway;
	uint32_t prefix_len;
	struct ip_prefix ip6; /* family 0: none, like the next two */
	struct ip_address gateway6;
	struct ip_address peer;
	uint32_t mtu; /* 0: the device's */
	uint32_t vlan;
	uint32_t dscp; /* of short messages */
	uint32_t engines;
	uint32_t poll;
	uint32_t share; /* the control thread then keeps the node's addresses current */
	enum tcp_offload tcp_offload;
	uint32_t user_memory; /* MiB */
	uint32_t user_endpoints;
	uint32_t pinned_memory; /* MiB */
	uint32_t socket_buffer; /* KiB */
	/* For each engine; 0 takes the protocol's default. */
	uint32_t peers;
	uint32_t active_peers;
	uint32_t tcp_connections;
	uint32_t tcp_active;
	struct route_table routes;
	char key_file[DEVICE_TEXT_MAX]; /* empty: none, like the next */
	char key_log[DEVICE_TEXT_MAX];
	uint32_t allow_plain;
};

/* By enum tcp_offload. */
extern const char *const tcp_offload_words[];

/* The node's IPv4 address, or else its IPv6 one. */
static inline struct ip_address
settings_address(const struct settings *settings)
{
	return settings->ip == 0 && settings->ip6.address.family != 0 ? settings->ip6.address
								      : ip_address_v4(settings->ip);
}

/* A port with `datagrams` finds the node's addresses. They have no subnet. */
static inline void
settings_take_addresses(struct settings *settings, const struct port *port)
{
	settings->ip = port->ip;
	settings->prefix_len = 32;
	settings->ip6 = (struct ip_prefix){port->ip6, port->ip6.family != 0 ? 128 : 0};
}

/* These return 0 or -EINVAL. */

/* Reads "key=value,...", in which commas inside [...] belong to the value. */
int settings_parse(struct settings *settings, const char *devargs, struct fault *fault);

/* Adds one pair to devargs, refusing a value that would be read as more than one. */
int settings_append(char *devargs, size_t size, const char *key, const char *value,
		    struct fault *fault);

/* addresses.c, for settings_parse(). Each reads the value of its key, and may cut the text up. */
int addresses_add_ip(struct settings *settings, char *text, struct fault *fault);
int addresses_add_gateway(struct settings *settings, char *text, struct fault *fault);
int addresses_add_route(struct settings *settings, char *text, struct fault *fault);
int addresses_add_peer(struct settings *settings, char *text, struct fault *fault);
/* Whether they fit together, for a node that has been given an address. */
int addresses_check(const struct settings *settings, struct fault *fault);

#endif
