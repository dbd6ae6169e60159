# SPDX-License-Identifier: BSD-3-Clause
sources = files('delivery.c', 'send.c')
uses = [base_dep]
