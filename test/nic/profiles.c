/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each fact names its source in DPDK 22.11, below drivers/net/NAME. What is "assumed" is up to the
 * device or its firmware, and is not in the source. So is every link_ms.
 */
#include "profile.h"

#define RX_SUMS (RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_RSS_HASH)
#define RX_L4_SUMS (RTE_ETH_RX_OFFLOAD_UDP_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM)
#define RX_FILTER RTE_ETH_RX_OFFLOAD_VLAN_FILTER
#define TX_L4_SUMS (RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define TX_SUMS (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | TX_L4_SUMS)
#define TX_CHAINS RTE_ETH_TX_OFFLOAD_MULTI_SEGS
#define TX_TSO RTE_ETH_TX_OFFLOAD_TCP_TSO
#define RX_LRO (RTE_ETH_RX_OFFLOAD_TCP_LRO | RTE_ETH_RX_OFFLOAD_SCATTER)
#define RING(min, max, align)                                                                      \
	{                                                                                          \
		.nb_min = (min), .nb_max = (max), .nb_align = (align)                              \
	}

/* clang-format off */
const struct profile profiles[PROFILES] = {
{
	.name = "i40e", .driver = "net_i40e",
	/* i40e_ethdev.c: i40e_dev_info_get(); the counts of queues and entries are assumed */
	.rx_offloads = RX_SUMS | RX_FILTER, .tx_offloads = TX_SUMS | TX_CHAINS | TX_TSO,
	.queues = 64, .descriptors = RING(64, 4096, 32), .segments = 8,
	.max_rx_pktlen = 9728, .max_mtu = 9702, .reta_size = 512, .key_size = 52,
	.mtu = MTU_BY_CONFIGURE,            /* i40e_ethdev.c: i40e_dev_start() */
	.interrupts = INTERRUPTS_LAZY,      /* i40e_dev_rx_queue_intr_disable() sets no WB_ON_ITR */
	.can_reset = true,                  /* i40e_dev_reset() */
	.link_interrupt = true,             /* rte_i40e_pmd */
	.prepare = PREPARE_SEED, .needs_seed = true, /* i40e_rxtx.c: i40e_prep_pkts() */
	.scalar_offloads = TX_SUMS | TX_CHAINS,      /* i40e_set_tx_function_flag() */
	.tx_lag = 0,                        /* i40e_xmit_pkts() frees as it reuses a slot */
	.rx_burst_min = 8,                  /* i40e_rxtx_vec_avx2.c: _recv_raw_pkts_vec_avx2() */
	.flows = FLOWS_RAW_RELATIVE,        /* i40e_flow.c: i40e_flow_check_raw_item() */
	.link_ms = 2000,
	.tso_segments = 255,                /* i40e_rxtx.c: i40e_prep_pkts() */
	.cleanup = CLEANUP_BATCHES,         /* i40e_tx_done_cleanup_full() */
}, {
	.name = "ice", .driver = "net_ice",
	/* ice_ethdev.c: ice_dev_info_get(); the counts of queues and entries are assumed */
	.rx_offloads = RX_SUMS | RX_FILTER, .tx_offloads = TX_SUMS | TX_CHAINS | TX_TSO,
	.queues = 64, .descriptors = RING(64, 4096, 32), .segments = 8,
	.max_rx_pktlen = 9728, .max_mtu = 9702, .reta_size = 512, .key_size = 52,
	.mtu = MTU_BY_CONFIGURE,            /* ice_ethdev.c: ice_dev_start() */
	.interrupts = INTERRUPTS_FREE,      /* ice_rx_queue_intr_disable() sets WB_ON_ITR */
	.can_reset = true,                  /* ice_dev_reset() */
	.link_interrupt = true,             /* rte_ice_pmd */
	.prepare = PREPARE_SEED, .needs_seed = true, /* ice_rxtx.c: ice_prep_pkts() */
	.tx_lag = 0,                        /* ice_xmit_pkts() */
	.scalar_offloads = TX_CHAINS | TX_TSO, /* ice_rxtx_vec_common.h: ICE_TX_NO_VECTOR_FLAGS */
	.rx_burst_min = 8,                  /* ice_rxtx_vec_avx2.c: _ice_recv_raw_pkts_vec_avx2() */
	.flows = FLOWS_RAW_TEXT,            /* ice_fdir_filter.c: ice_fdir_parse_pattern() */
	.link_ms = 2000,
	.tso_segments = 4096,               /* ice_ethdev.c: ice_dev_info_get() */
	.cleanup = CLEANUP_BATCHES,         /* ice_rxtx.c: ice_tx_done_cleanup() */
}, {
	.name = "iavf", .driver = "net_iavf",
	/* iavf_ethdev.c: iavf_dev_info_get(); the sizes of the key and the table are assumed */
	.rx_offloads = RX_SUMS | RX_FILTER, .tx_offloads = TX_SUMS | TX_CHAINS | TX_TSO,
	.queues = 256, .descriptors = RING(64, 4096, 32), .segments = 8,
	.max_rx_pktlen = 9728, .max_mtu = 9702, .reta_size = 64, .key_size = 52,
	.mtu = MTU_BY_CONFIGURE,            /* iavf_ethdev.c: iavf_dev_start() */
	.interrupts = INTERRUPTS_LAZY,      /* iavf_config_rx_queues_irqs(), with no WB_ON_ITR */
	.vlan = VLAN_NEEDS_FILTER,          /* iavf_dev_vlan_filter_set(); assumed of the PF */
	.can_reset = true,                  /* iavf_dev_reset() */
	.link_interrupt = true,             /* rte_iavf_pmd */
	.on_reset = RESET_EVENT,            /* iavf_vchnl.c: iavf_handle_pf_event_msg() */
	.prepare = PREPARE_SEED, .needs_seed = true, /* iavf_rxtx.c: iavf_prep_pkts() */
	.tx_lag = 0,                        /* iavf_xmit_pkts() */
	.scalar_offloads = TX_CHAINS | TX_TSO, /* iavf_rxtx.h: IAVF_TX_NO_VECTOR_FLAGS */
	.rx_burst_min = 8,                  /* iavf_rxtx_vec_avx2.c: _iavf_recv_raw_pkts_vec_avx2() */
	.flows = FLOWS_RAW_TEXT,            /* iavf_fdir.c: iavf_fdir_parse_pattern() */
	.link_ms = 200,
	.tso_segments = 4096,               /* iavf_ethdev.c: iavf_dev_info_get() */
}, {
	.name = "ixgbe", .driver = "net_ixgbe",
	/* ixgbe_rxtx.c: ixgbe_get_rx_port_offloads(), ixgbe_get_tx_port_offloads() */
	.rx_offloads = RX_SUMS | RX_FILTER | RX_LRO, .tx_offloads = TX_SUMS | TX_CHAINS | TX_TSO,
	/* ixgbe_ethdev.c: ixgbe_dev_info_get(), for an 82599 */
	.queues = 64, .descriptors = RING(64, 4096, 8), .segments = 40,
	.max_rx_pktlen = 15872, .max_mtu = 15854, .reta_size = 128, .key_size = 40,
	.interrupts = INTERRUPTS_FREE,      /* ixgbe_dev_rx_queue_intr_disable() */
	.can_reset = true,                  /* ixgbe_dev_reset() */
	.link_interrupt = true,             /* rte_ixgbe_pmd */
	.mtu = MTU_BY_CONFIGURE,            /* ixgbe_rxtx.c: ixgbe_dev_rx_init() */
	.prepare = PREPARE_SEED, .needs_seed = true, /* ixgbe_prep_pkts() */
	.scalar_offloads = TX_SUMS | TX_CHAINS,      /* ixgbe_set_tx_function() */
	.tx_lag = 0,                        /* ixgbe_xmit_pkts() */
	.rx_burst_min = 4,                  /* ixgbe_rxtx_vec_sse.c: _recv_raw_pkts_vec() */
	.flows = FLOWS_RAW_ABSOLUTE,        /* ixgbe_flow.c: ixgbe_parse_fdir_filter_normal() */
	.link_ms = 3000,
	.hides_lro = true,                  /* ixgbe_rxtx.c: ixgbe_recv_pkts_lro() */
	.cleanup = CLEANUP_BATCHES,         /* ixgbe_dev_tx_done_cleanup() */
}, {
	.name = "mlx5", .driver = "mlx5_pci", /* ../../common/mlx5/mlx5_common.h */
	/* mlx5_rxq.c: mlx5_get_rx_queue_offloads(); mlx5_txq.c: mlx5_get_tx_port_offloads() */
	.rx_offloads = RX_SUMS | RX_FILTER | RX_LRO, .tx_offloads = TX_SUMS | TX_CHAINS | TX_TSO,
	/* mlx5_ethdev.c: mlx5_dev_infos_get(); the counts, which are the firmware's, are assumed */
	.queues = 1024, .descriptors = RING(0, 32768, 1), .segments = 40,
	.max_rx_pktlen = 10000, .max_mtu = 9978, .reta_size = 512, .key_size = 40,
	.mtu = MTU_OF_KERNEL,               /* mlx5_dev_configure(), mlx5_dev_set_mtu() */
	.bifurcated = true,                 /* mlx5_trigger.c: mlx5_traffic_enable() */
	.flows = FLOWS_HEADERS,             /* mlx5_flow_dv.c: flow_dv_validate() has no RAW or ARP */
	.interrupts = INTERRUPTS_FREE,      /* mlx5_rxq.c: mlx5_rx_intr_enable() */
	.tx_lag = 32,                       /* mlx5_tx.h: mlx5_tx_request_completion() */
	.rx_burst_min = 4,                  /* mlx5_rxtx_vec.c: rxq_burst_v() */
	.on_reset = RESET_REMOVES,          /* mlx5_ethdev_os.c: mlx5_dev_interrupt_device_fatal() */
	.link_interrupt = true,             /* mlx5.c: mlx5_net_driver */
	.link_ms = 0,                       /* the kernel has it up already */
	.max_lro_pkt_size = 65280,          /* mlx5_ethdev.c: mlx5_dev_infos_get() */
}, {
	.name = "bnxt", .driver = "net_bnxt",
	/* bnxt_rxq.c: bnxt_get_rx_port_offloads(); bnxt_txq.c: bnxt_get_tx_port_offloads() */
	.rx_offloads = RX_SUMS | RX_FILTER | RX_LRO, .tx_offloads = TX_SUMS | TX_CHAINS | TX_TSO,
	/* bnxt_ethdev.c: bnxt_dev_info_get_op(); the counts of queues and entries are assumed */
	.queues = 64, .descriptors = RING(16, 4096, 1),
	.max_rx_pktlen = 9600, .max_mtu = 9574, .reta_size = 128, .key_size = 40,
	.mtu = MTU_BY_CONFIGURE,            /* bnxt_start_nic() */
	.vlan_after_start = true,           /* bnxt_vlan_filter_set_op() */
	.scalar_offloads = TX_SUMS | TX_CHAINS, /* bnxt_transmit_function() */
	.on_reset = RESET_RECOVERS,         /* bnxt_dev_recover() */
	.link_interrupt = true,             /* bnxt_rte_pmd */
	.interrupts = INTERRUPTS_FREE,      /* bnxt_rxq.c: bnxt_rx_queue_intr_enable_op() */
	.tx_lag = 32,                       /* bnxt_txr.c: bnxt_handle_tx_cp() */
	.rx_burst_min = 8,                  /* bnxt_rxtx_vec_avx2.c: recv_burst_vec_avx2() */
	.flows = FLOWS_HEADERS,             /* bnxt_flow.c: bnxt_validate_and_parse_flow_type() */
	.link_ms = 2000,
}, {
	.name = "ena", .driver = "net_ena",
	/* ena_ethdev.c: ena_get_rx_port_offloads(), ena_get_tx_port_offloads() */
	.rx_offloads = RX_SUMS, .tx_offloads = TX_SUMS | TX_CHAINS | TX_TSO,
	/* ena_infos_get(); the largest counts and the MTU, which are the device's, are assumed */
	.queues = 8, .descriptors = RING(128, 1024, 1), .segments = 17,
	.max_rx_pktlen = 9234, .max_mtu = 9216, .reta_size = 128, .key_size = 40,
	.mtu = MTU_BY_SET,                  /* ena_dev_configure(), ena_mtu_set() */
	.prepare = PREPARE_SEED_DF, .needs_seed = true, /* eth_ena_prep_pkts(), ena_tx_mbuf_prepare() */
	.offloads_only_ipv4 = true,         /* eth_ena_prep_pkts(), on a device with no IPv6 sums */
	.tx_lag = 128,                      /* ena_tx_queue_setup(), eth_ena_xmit_pkts() */
	.interrupts = INTERRUPTS_FREE,      /* ena_rx_queue_intr_set() */
	.on_reset = RESET_WATCHDOG,         /* ena_start(), ena_timer_wd_callback() */
	.can_reset = true,                  /* ena_dev_reset() */
	.link_interrupt = true,             /* rte_ena_pmd */
	.cleanup = CLEANUP_ALL,             /* ena_ethdev.c: ena_tx_cleanup() */
}, {
	.name = "gve", .driver = "net_gve",
	/* gve_ethdev.c: gve_dev_info_get(), whose frame has no CRC; the counts are assumed */
	.rx_offloads = 0, .tx_offloads = TX_L4_SUMS | TX_CHAINS | TX_TSO,
	.queues = 8, .descriptors = RING(512, 512, 1),
	.max_rx_pktlen = RTE_ETHER_HDR_LEN, .max_mtu = 0,
	.mtu = MTU_BY_SET,                  /* gve_dev_configure(), gve_dev_mtu_set() */
	.interrupts = INTERRUPTS_NONE,      /* gve_eth_dev_ops, which has no RSS or reset either */
	.needs_seed = true,                 /* gve_tx.c: gve_tx_fill_pkt_desc() gives only an offset */
	.tx_lag = 256,                      /* gve_tx_burst_ra() */
}, {
	.name = "netvsc", .driver = "net_netvsc",
	/* hn_rndis.c: hn_rndis_get_offload() */
	.rx_offloads = RX_SUMS, .tx_offloads = TX_SUMS | TX_CHAINS | TX_TSO,
	/* hn_ethdev.c: hn_dev_info_get(); hn_vf.c: hn_vf_info_merge() takes the VF's longer frame */
	.queues = 8, .descriptors = RING(1, 4096, 1),
	.max_rx_pktlen = 10000, .max_mtu = UINT16_MAX, .reta_size = 128, .key_size = 40,
	.mtu = MTU_FIXED,                   /* hn_ethdev.c: eth_hn_dev_init(), hn_eth_dev_ops */
	.interrupts = INTERRUPTS_NONE,      /* hn_eth_dev_ops, which has no flow rules either */
	.link_interrupt = true,             /* eth_dev_vmbus_allocate() */
	.synthetic = true,                  /* hn_vf.c: hn_vf_match(), hn_vf_attach() */
	.tx_lag = 256,                      /* hn_rxtx.c: hn_dev_tx_queue_setup(), hn_xmit_pkts() */
	.cleanup = CLEANUP_ALL,             /* hn_rxtx.c: hn_dev_tx_done_cleanup() */
}, {
	.name = "virtio", .driver = "net_virtio",
	/* virtio_ethdev.c: virtio_dev_info_get(); the features and counts are assumed */
	.rx_offloads = RX_L4_SUMS | RX_FILTER | RX_LRO, .tx_offloads = TX_L4_SUMS | TX_CHAINS | TX_TSO,
	.queues = 4, .descriptors = RING(32, 256, 1),
	.max_rx_pktlen = 9728, .max_mtu = 9698, .reta_size = 128, .key_size = 40,
	.mtu = MTU_BY_CONFIGURE,            /* virtio_dev_configure() */
	.interrupts = INTERRUPTS_FREE,      /* virtio_dev_rx_queue_intr_enable() */
	.link_interrupt = true,             /* virtio_init_device() */
	.prepare = PREPARE_SEED, .needs_seed = true, /* virtio_rxtx.c: virtio_xmit_pkts_prepare() */
	.tx_lag = 224,                      /* virtio_xmit_pkts() */
	.rx_burst_min = 8,                  /* virtio_rxtx_simple_sse.c: virtio_recv_pkts_vec() */
},
};
/* clang-format on */
