# SPDX-License-Identifier: BSD-3-Clause
sources = files('delivery.c', 'handover.c', 'send.c')
uses = [base_dep]
