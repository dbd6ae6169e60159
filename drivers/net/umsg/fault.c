/* SPDX-License-Identifier: BSD-3-Clause */
#include "fault.h"

RTE_LOG_REGISTER(umsg_logtype, pmd.net.umsg, NOTICE);
