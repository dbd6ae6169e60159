/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_SIM_FORGER_H
#define UMSG_SIM_FORGER_H

/*
 * For the rest of the run, each frame has this chance of being raced by a forgery. The forger
 * knows addresses, ports and timing, but must guess stream ids, cookies and TCP's numbers.
 */
void forger_start(double chance);

#endif
