/* SPDX-License-Identifier: BSD-3-Clause */
#include "watch.h"

#include "node/pause.h"
#include "readdress.h"

/* A NIC's driver may have to ask its firmware, or the host. */
#define MISSED_INTERVAL (1 * SECOND)

static void
tell_engines(struct node *node, bool link_up, const struct rte_ether_addr *new_mac)
{
	workers_pause(node);
	if (new_mac != NULL)
		node->port.mac = *new_mac;
	FOREACH_WORKER(worker, node) {
		struct netif *netif = engine_netif(worker->engine);

		if (new_mac != NULL)
			netif_set_mac(netif, new_mac);
		netif_set_link(netif, link_up);
	}
	workers_resume(node);
}

static void
readdress(struct node *node, const struct port_news *news)
{
	workers_pause(node);
	node->port.ip = news->ip;
	node->port.ip6 = news->ip6;
	settings_take_addresses(&node->settings, &node->port);
	node_readdress(node, &node->settings.routes, true);
	workers_resume(node);
}

static const char *
usual_cause(const struct port *port)
{
	return port->back_to_back ? "nothing is at the other end: start the node's peer"
				  : "check the cable and the switch's port";
}

static void
watch_missed(struct watch *watch, struct node *node, struct problems *problems)
{
	uint64_t now = node_clock(node);

	if (now < watch->ask_missed_at)
		return;
	watch->ask_missed_at = now + MISSED_INTERVAL;
	pthread_mutex_lock(&node->lock);
	problems_read_missed(problems, node->port.ops->rx_missed(&node->port));
	pthread_mutex_unlock(&node->lock);
}

void
watch_port(struct watch *watch, struct node *node, struct problems *problems)
{
	struct port *port = &node->port;
	struct port_news news = {0};
	bool faulty = port->inspect != NULL && port->inspect(port, &news) < 0;
	bool was_up = problems->all[PROBLEM_LINK].until == 0;
	bool new_mac = !rte_is_zero_ether_addr(&news.mac);
	struct fault down;

	pthread_mutex_lock(&node->lock);

	bool up = port->ops->link(port).link_status;

	pthread_mutex_unlock(&node->lock);
	if (up != was_up || new_mac || news.restarted)
		tell_engines(node, up, new_mac ? &news.mac : NULL);
	if (news.moved)
		readdress(node, &news);
	if (news.notice != NULL && news.notice != watch->notice) {
		watch->notice = news.notice;
		UMSG_LOG(NOTICE, "node %s: %s", node->settings.name, news.notice);
	}
	if (news.restarted && !faulty && news.fault.text[0] != '\0')
		problem_note(problems, PROBLEM_RESTART, "%s", news.fault.text);
	else if (up && was_up && news.restarted)
		problem_note(problems, PROBLEM_RESTART,
			     "the port changed under the node, and was opened again");
	snprintf(down.text, sizeof(down.text), "the link is down: %.480s",
		 faulty ? news.fault.text : usual_cause(port));
	problem_set(problems, PROBLEM_LINK, up ? NULL : down.text);
	if (up)
		problem_set(problems, PROBLEM_PORT, faulty ? news.fault.text : NULL);
	problems_read_refused(problems, port_tx_refused(port));
	watch_missed(watch, node, problems);
}
