/* SPDX-License-Identifier: BSD-3-Clause */
/* How the congestion window shrinks, and grows again after slow start (RFC 9438). */
#ifndef UMSG_TCP_CUBIC_H
#define UMSG_TCP_CUBIC_H

#include <stdint.h>

/* All zeros before the first congestion. Windows are in bytes. */
struct cubic {
	uint64_t elapsed;    /* since growth began, while the window was being used */
	uint64_t plateau_at; /* when the curve is back at `plateau`; the RFC's K */
	uint64_t grown_at;   /* 0 until growth begins */
	uint64_t reno_credit;
	uint32_t plateau;
	uint32_t before; /* the window that met congestion */
	uint32_t reno;   /* what Reno's would be by now */
};

/* Congestion has come with `window` bytes in use. Returns the window to go on with. */
uint32_t cubic_shrink(struct cubic *cubic, uint32_t window);

/* Returns the window after `acked` more bytes have been acknowledged. */
uint32_t cubic_grow(struct cubic *cubic, uint32_t window, uint32_t acked, uint32_t mss,
		    uint64_t round_trip, uint64_t now);

#endif
