/* SPDX-License-Identifier: BSD-3-Clause */
#include "host.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <bsd/string.h>
#include <rte_umsg.h>
#include <rte_version.h>

#include "perf.h"

#define LINE_LEN 512
#define PCI_DEVICES "/sys/bus/pci/devices"

json_t *
printable(const char *text)
{
	char copy[2 * LINE_LEN];

	strlcpy(copy, text != NULL ? text : "", sizeof(copy));
	for (char *at = copy; *at != '\0'; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	return json_string(copy);
}

/* The rest of the first line of FOLDER/NAME/FILE that starts with `key`, or "unknown". */
static const char *
read_value(const char *folder, const char *name, const char *file, const char *key,
	   char line[LINE_LEN])
{
	const char *value = "unknown";
	char path[PATH_MAX];
	FILE *stream;

	snprintf(path, sizeof(path), "%s/%s/%s", folder, name, file);
	stream = fopen(path, "re");
	if (stream == NULL)
		return value;
	while (fgets(line, LINE_LEN, stream) != NULL) {
		if (strncmp(line, key, strlen(key)) == 0) {
			line[strcspn(line, "\n")] = '\0';
			value = line + strlen(key) + strspn(line + strlen(key), " \t:");
			break;
		}
	}
	fclose(stream);
	return value;
}

static bool
ask_interface(const char *name, unsigned long request, struct ifreq *answer)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool known = strlcpy(answer->ifr_name, name, IFNAMSIZ) < IFNAMSIZ &&
		     ioctl(fd, request, answer) == 0;

	close(fd);
	return known;
}

/* NULL if the kernel has no such interface. */
static json_t *
describe_interface(const char *name)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO, .driver = "unknown"};
	char line[LINE_LEN], text[LINE_LEN], speed[32] = "";
	struct ifreq mtu = {0};
	long megabits;

	if (!ask_interface(name, SIOCGIFMTU, &mtu))
		return NULL;
	ask_interface(name, SIOCETHTOOL, &(struct ifreq){.ifr_data = (char *)&info});
	megabits = strtol(read_value("/sys/class/net", name, "speed", "", line), NULL, 10);
	if (megabits > 0)
		snprintf(speed, sizeof(speed), ", %ld Mb/s", megabits);
	snprintf(text, sizeof(text), "%s, driver %s, MTU %d%s", name, info.driver, mtu.ifr_mtu,
		 speed);
	return printable(text);
}

/* What the kernel knows of a node's device, which is as dev= gave it. */
static json_t *
describe_nic(const char *device)
{
	char name[LINE_LEN], id[LINE_LEN], driver[LINE_LEN], text[2 * LINE_LEN];
	const char *found;

	strlcpy(name, device + (device[0] == '['), sizeof(name));
	name[strcspn(name, ",]")] = '\0';
	/* A PCI address may leave its domain out. */
	snprintf(text, sizeof(text), "%s%s", strlen(name) == strlen("00:00.0") ? "0000:" : "",
		 name);
	found = read_value(PCI_DEVICES, text, "uevent", "PCI_ID=", id);
	if (strcmp(found, "unknown") == 0)
		return describe_interface(name);
	return json_sprintf("PCI %s, driver %s", found,
			    read_value(PCI_DEVICES, text, "uevent", "DRIVER=", driver));
}

static json_t *
list_interfaces(void)
{
	json_t *list = json_array();
	struct ifaddrs *all;

	if (getifaddrs(&all) < 0)
		return list;
	for (const struct ifaddrs *each = all; each != NULL; each = each->ifa_next) {
		const struct sockaddr_in *ip = (void *)each->ifa_addr;
		const struct sockaddr_in *mask = (void *)each->ifa_netmask;

		if (ip == NULL || ip->sin_family != AF_INET ||
		    (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
			continue;
		json_array_append_new(list,
				      json_pack("{ss si so?}", "ip", inet_ntoa(ip->sin_addr),
						"prefix", __builtin_popcount(mask->sin_addr.s_addr),
						"nic", describe_interface(each->ifa_name)));
	}
	freeifaddrs(all);
	return list;
}

static void
copy_members(json_t *to, json_t *from, const char *const *keys)
{
	for (; *keys != NULL; keys++)
		json_object_set(to, *keys, json_object_get(from, *keys));
}

static json_t *
list_facts(json_t *stat)
{
	const char *device = json_string_value(json_object_get(stat, "device"));
	char line[LINE_LEN];
	struct utsname system;
	cpu_set_t cores;
	json_t *facts;

	uname(&system);
	if (sched_getaffinity(0, sizeof(cores), &cores) < 0)
		CPU_ZERO(&cores);
	facts = json_pack("{ss ss so so so si so? si}", "umsg", UMSG_VERSION, "dpdk", rte_version(),
			  "linux", printable(system.release), "machine", printable(system.machine),
			  "cpu", printable(read_value("/proc", ".", "cpuinfo", "model name", line)),
			  "cores", CPU_COUNT(&cores), "nic",
			  describe_nic(device != NULL ? device : ""), "engines",
			  (int)json_array_size(json_object_get(stat, "engines")));
	/* The node need not be of this program's release. */
	json_object_set(facts, "node_umsg", json_object_get(stat, "umsg"));
	json_object_set(facts, "node_dpdk", json_object_get(stat, "dpdk"));
	copy_members(
		facts, stat,
		(const char *[]){"device", "driver", "ip", "mtu", "link_up", "hugepages", NULL});
	copy_members(facts, json_object_get(stat, "port"),
		     (const char *[]){"queues", "tx_checksum", "rx_interrupts", NULL});
	return facts;
}

static void
add_count(json_t *counts, const char *group, const char *name, json_t *value)
{
	char key[LINE_LEN];

	snprintf(key, sizeof(key), "%s.%s", group, name);
	json_object_set(counts, key, value);
}

static json_t *
list_counts(json_t *stat)
{
	static const char *const of_port[] = {"rx_frames", "tx_frames", "rx_missed", NULL};
	json_t *counts = json_object(), *counters, *value;
	const char *group, *name;

	for (const char *const *key = of_port; *key != NULL; key++)
		add_count(counts, "port", *key,
			  json_object_get(json_object_get(stat, "port"), *key));
	json_object_foreach(json_object_get(stat, "counters"), group, counters)
		json_object_foreach(counters, name, value)
			add_count(counts, group, name, value);
	return counts;
}

json_t *
host_describe(int *error)
{
	json_t *stat, *host;
	char *text;

	*error = rte_umsg_stat(options.node, &text);
	if (*error < 0)
		return NULL;
	stat = json_loads(text, 0, NULL);
	host = json_pack("{so so so}", "facts", list_facts(stat), "counts", list_counts(stat),
			 "interfaces", list_interfaces());
	json_decref(stat);
	free(text);
	return host;
}

json_t *
host_rises(json_t *before, json_t *after)
{
	json_t *rises = json_object(), *value;
	const char *key;

	json_object_foreach(json_object_get(after, "counts"), key, value) {
		json_int_t now = json_integer_value(value);
		json_int_t then =
			json_integer_value(json_object_get(json_object_get(before, "counts"), key));

		if (then >= 0 && now > then)
			json_object_set_new(rises, key, json_integer(now - then));
	}
	return rises;
}
