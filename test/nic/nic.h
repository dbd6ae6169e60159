/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A model of a NIC and its driver, on DPDK's real PCI bus. docs/testing.md says how to use it.
 *
 *   application --- ethdev.c, flow.c, rx.c, tx.c --- card.c --- $NIC_WIRE, an interface
 *                                                     |  `----- $NIC_KERNEL, a tap (mlx5)
 *                                                     `-------- $NIC_CONTROL, the test's commands
 *
 * A process has one. It outlives its port, as a card does.
 */
#ifndef UMSG_NIC_NIC_H
#define UMSG_NIC_NIC_H

#include <pthread.h>

#include <ethdev_driver.h>
#include <rte_timer.h>

#include "profile.h"

#define QUEUES_MAX 16
#define RING_MAX 4096
#define FRAME_MAX 16384
#define TRAIN_MAX (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + UINT16_MAX)
#define RETA_MAX 512
#define KEY_MAX 52
#define MAPPINGS_MAX 64
#define TO_KERNEL (-1)
#define TO_NOBODY (-2)

/* Slots from `head` to `tail` hold frames, and those before `done` are the driver's again. */
struct queue {
	struct rte_mempool *pool;
	struct rte_mbuf *slots[RING_MAX];
	uint32_t prints[RING_MAX]; /* of the sent frames' headers */
	uint32_t head, done, tail;
	uint32_t mbufs; /* of the sent frames, each of which takes a descriptor */
	uint16_t size, index;
	bool busy;  /* in a burst */
	bool armed; /* its interrupt */
};

struct mapping {
	const char *base;
	size_t len;
};

#define COUNTERS(X)                                                                                \
	X(received)                                                                                \
	X(sent)                                                                                    \
	X(missed)   /* the ring was full */                                                        \
	X(filtered) /* by address, VLAN or length */                                               \
	X(late)     /* had to wait for other frames or for an interrupt */                         \
	X(steered)  /* by a rule */                                                                \
	X(to_kernel)                                                                               \
	X(interrupts)                                                                              \
	X(offloaded)  /* frames whose checksums the NIC finished */                                \
	X(without_df) /* of those, ones with DF that the device was told had none */               \
	X(external)   /* frames read from memory that was mapped for DMA */                        \
	X(segmented)  /* frames that it cut up */                                                  \
	X(coalesced)  /* frames that it added to the one before */                                 \
	X(unmaps)                                                                                  \
	X(watchdog_runs)                                                                           \
	X(resets)                                                                                  \
	X(probes)

enum health {
	WELL,
	LOST,       /* until a reset or a probe */
	WRECKED,    /* until a probe */
	RECOVERING, /* the driver is at work, and the application must keep off */
	ABSENT,
};

struct nic {
	pthread_mutex_t lock; /* over all of this */
	const struct profile *profile;
	struct rte_eth_dev *dev; /* NULL while it has no port */
	struct rte_device *pci;
	struct rte_ether_addr mac;
	enum health health;
	bool cable;
	bool link;
	uint64_t link_at; /* when training ends */
	bool configured, started, isolated, promiscuous, all_multicast, unmapping;
	bool mac_assigned; /* by the host, and then the driver cannot change it */
	uint16_t mtu;
	uint16_t network_mtu;
	uint64_t vlans[4096 / 64];
	uint8_t key[KEY_MAX];
	uint16_t reta[RETA_MAX];
	struct queue rx[QUEUES_MAX], tx[QUEUES_MAX];
	struct mapping mappings[MAPPINGS_MAX];
	struct rte_timer watchdog;
	unsigned int rules;
	struct {
#define FIELD(name) uint64_t name;
		COUNTERS(FIELD)
#undef FIELD
	} count;
};

extern struct nic nic;

/* Holds the lock to the end of the block. */
#define LOCKED()                                                                                   \
	__attribute__((cleanup(nic_unlock), unused)) int locked = pthread_mutex_lock(&nic.lock)

static inline void
nic_unlock(const int *locked __rte_unused)
{
	pthread_mutex_unlock(&nic.lock);
}

/* The contract of ethdev or of the driver. A breach ends the process, and so fails the test. */
#define DEMAND(condition, ...)                                                                     \
	do {                                                                                       \
		if (!(condition))                                                                  \
			nic_breach(__VA_ARGS__);                                                   \
	} while (0)

/* contract.c */
__rte_noreturn __rte_format_printf(1, 2) void nic_breach(const char *format, ...);
void nic_enter_burst(struct queue *queue);
void nic_leave_burst(struct queue *queue);
/* For a call that rebuilds the port. */
void nic_demand_quiet(const char *call);
/* Call these without the lock. */
void nic_raise(struct rte_eth_dev *dev, enum rte_eth_event_type event);
void nic_raise_unplug(const char *name);

/* card.c */
int card_power_on(void);
void card_send(const uint8_t *frame, size_t len);
void card_train_link(void);
unsigned int card_kernel_index(void);
uint16_t card_kernel_mtu(void);
void card_set_kernel_mtu(uint16_t mtu);

/* commands.c. Call it without the lock. */
void command_run(const char *command, char *reply, size_t size);

/* ethdev.c */
void port_init(struct rte_eth_dev *dev);

/* rx.c */
uint16_t rx_burst(void *queue, struct rte_mbuf **frames, uint16_t max);
int rx_arrive(const uint8_t *frame, size_t len); /* returns a queue, TO_KERNEL or TO_NOBODY */
void rx_show(struct queue *queue);
int rx_fill(struct queue *queue);

/* tx.c */
uint16_t tx_burst(void *queue, struct rte_mbuf **frames, uint16_t count);
uint16_t tx_prepare(void *queue, struct rte_mbuf **frames, uint16_t count);
int tx_cleanup(void *queue, uint32_t most);
void tx_emit(const uint8_t *frame, size_t len);
bool tx_reads(const struct mapping *mapping);

/* A frame's headers. */
struct headers {
	const uint8_t *bytes;
	size_t len;
	int vlan; /* -1: untagged */
	uint16_t type;
	const struct rte_ipv4_hdr *ip;   /* NULL unless it is IPv4 */
	const struct rte_ipv6_hdr *ipv6; /* NULL unless it is IPv6 */
	uint8_t protocol;
	const uint8_t *l4; /* NULL unless it is whole TCP or UDP */
	size_t l4_len;
};

/* tx.c. Checks what an mbuf that asks for an offload says of its IP header. */
void tx_check_ip(const struct rte_mbuf *mbuf, const struct headers *frame);

/* tso.c. `bytes` are those of the mbuf's chain. */
void tso_send(const struct rte_mbuf *mbuf, const uint8_t *bytes);

/* lro.c. Returns whether the frame has been added to the last one in the queue. */
bool lro_join(struct queue *queue, const struct headers *frame);

/* frame.c */
struct headers frame_parse(const uint8_t *bytes, size_t len);
uint32_t frame_hash(const struct headers *frame, uint64_t types, const uint8_t *key);
/* `flags` are as for rte_ipv4_phdr_cksum(). */
uint16_t frame_pseudo_sum(const struct headers *frame, uint64_t flags);
uint16_t frame_l4_sum(const struct headers *frame, bool with_pseudo_header);

/* flow.c */
extern const struct rte_flow_ops flow_ops;
int flow_queue(const struct headers *frame); /* TO_NOBODY if no rule matches */
void flow_forget(void);

#endif
