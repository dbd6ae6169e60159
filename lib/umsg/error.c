/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <string.h>

#include "rte_umsg.h"

static const struct {
	int error;
	const char *text;
} meanings[] = {
	{EACCES, "the node admits only its owner and its group (see umsgd --group)"},
	{EADDRINUSE, "another endpoint has that port, or a socket of the kernel has"},
	{EADDRNOTAVAIL, "that is not the node's IP address; leave the host out"},
	{EAFNOSUPPORT, "the node has no address of that family (see umsgd --ip), or the program or "
		       "the node knows only IPv4"},
	{EAGAIN, "the call ran out of time"},
	{EBADRQC, "the server does not understand the request"},
	{ECHILD, "the endpoint belongs to the process that opened it; open another after fork()"},
	{ECONNREFUSED, "nobody is on that port"},
	{ECONNRESET, "the peer or this node restarted, or the peer reset the connection"},
	{EDQUOT, "this user has reached the node's limit on memory or endpoints"},
	{EFAULT, "the buffer is not in the endpoint's shared memory"},
	{EHOSTDOWN, "no node runs on that host, or a firewall rejects UDP port 21837"},
	{EHOSTUNREACH, "the host does not answer ARP or neighbour discovery, is on another subnet "
		       "with no gateway, or is rejected by a router; `umsg stat` says which"},
	{EINTR, "rte_umsg_interrupt() ended the wait"},
	{EINVAL, "invalid argument; for rte_umsg_open(), rte_umsg_open_check() says which"},
	{EKEYREJECTED, "the key was rejected: the two nodes have different keys, or only one has a "
		       "key (see umsgd --key-file)"},
	{EMFILE, "a limit on endpoints, connections or open files has been reached"},
	{EMSGSIZE, "the message is longer than this endpoint or its peer allows"},
	{ENAMETOOLONG, "the control socket's path is too long; shorten UMSG_RUNTIME_DIR"},
	{ENOBUFS, "too many messages are unreleased, or unread during a call"},
	{ENODATA, "the host's name has no address of a kind that umsg can use"},
	{ENOENT, "no such node; start umsgd, or check UMSG_NODE and UMSG_RUNTIME_DIR"},
	{ENOKEY, "the payload token is stale, wrong or too small"},
	{ENOPROTOOPT, "the peer's node is of release 0.1.0, which cannot talk to a node with "
		      "--dev kernel; upgrade it"},
	{ENXIO, "no host has that name; check its spelling, /etc/hosts and DNS"},
	{EOPNOTSUPP, "the endpoint's transport cannot do that, or one end takes no calls, as with "
		     "release 0.1.0"},
	{EPERM,
	 "only root and the node's owner may capture, or take a port below 1024 from the kernel"},
	{EPIPE, "the node is gone"},
	{EPROTO, "the library and the node have different channel versions; "
		 "install both from one release and restart the node"},
	{EPROTONOSUPPORT, "unknown transport; use umsg://, tcp://, stream:// or udp://, and on a "
			  "node with --dev kernel only the first"},
	{EREMOTE, "the server refused the request"},
	{EREMOTEIO,
	 "the name server failed or did not answer; try again, or check /etc/resolv.conf"},
	{ETIMEDOUT, "the peer is silent; `umsg stat` on either node may say why"},
	{EUSERS,
	 "two threads used the endpoint at once; give each its own, or use RTE_UMSG_F_THREAD_SAFE"},
	{EXDEV, "an inline endpoint needs a node in its own process"},
};

const char *
rte_umsg_strerror(int error)
{
	int number = error < 0 ? (int)(0u - error) : error;

	for (size_t i = 0; i < sizeof(meanings) / sizeof(meanings[0]); i++) {
		if (meanings[i].error == number)
			return meanings[i].text;
	}
	return strerror(number);
}
