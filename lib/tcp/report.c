/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/report.h"

#include "tcp/table.h"

/* Most entries of a table that one report reads. */
#define REPORT_SCAN 16384u

static struct peer_report
describe(const struct tcp *tcp, const struct record *record)
{
	static const char *const states[] = {
		"closed",     "queued",     "syn-sent", "syn-received", "established", "fin-wait-1",
		"fin-wait-2", "close-wait", "closing",  "last-ack",     "time-wait",
	};
	const struct backlog *backlog = record->backlog;
	const struct conn *conn = backlog != NULL ? backlog->conn : NULL;
	struct peer_report report = {
		.peer = key_peer(record->key),
		.local_port = key_port(record->key),
		.mtu = RTE_MIN(record->mss + HEADERS_LEN, tcp->netif->conf.mtu),
		.window = record->snd_wnd << record->snd_scale,
		.round_trip = record->srtt,
		.state = record->state == ESTABLISHED && backlog == NULL ? "dormant"
									 : states[record->state],
	};

	if (backlog != NULL)
		report.unconfirmed_bytes =
			tcp_sendq_bytes(&backlog->sendq, backlog->sendq.acked, UINT64_MAX);
	if (conn != NULL) {
		report.mtu = conn->mss + HEADERS_LEN + (record->timestamps ? TIMESTAMPS_LEN : 0);
		report.window = RTE_MIN(report.window, conn->cc.window);
		report.repairs = conn->cc.repairs;
	}
	return report;
}

unsigned int
tcp_report(const struct tcp *tcp, struct peer_report *reports, unsigned int max)
{
	const struct conn *conns = tcp->conns.objects;
	unsigned int count = 0;

	for (uint32_t i = 0; i < RTE_MIN(tcp->conns.touched, REPORT_SCAN) && count < max; i++) {
		if (conns[i].record != NULL)
			reports[count++] = describe(tcp, conns[i].record);
	}
	for (uint32_t i = 1; i <= RTE_MIN(tcp->records.touched, REPORT_SCAN) && count < max; i++) {
		const struct record *record = record_at(tcp, i);

		if (record->state != CLOSED &&
		    (record->backlog == NULL || record->backlog->conn == NULL))
			reports[count++] = describe(tcp, record);
	}
	return count;
}
