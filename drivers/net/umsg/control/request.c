/* SPDX-License-Identifier: BSD-3-Clause */
#include "request.h"

#include <errno.h>

static bool
expected(uint32_t kind, enum client_state state)
{
	switch (kind) {
	case CONTROL_ATTACH:
	case CONTROL_CAPTURE:
	case CONTROL_TAKEOVER:
		return state == CLIENT_NEW;
	case CONTROL_HAND_OVER:
		return state == CLIENT_SUCCEEDING;
	case CONTROL_MAPPED:
		return state == CLIENT_ATTACHING || state == CLIENT_REGISTERING;
	case CONTROL_REGISTER:
	case CONTROL_UNREGISTER:
		return state == CLIENT_ATTACHED || state == CLIENT_REGISTERING;
	case CONTROL_STAT:
		return state != CLIENT_SUCCEEDING;
	default:
		return false;
	}
}

int
request_check(const struct control_message *request, const struct request_context *context)
{
	if (!expected(request->kind, context->state))
		return -EBADMSG;
	switch (request->kind) {
	case CONTROL_ATTACH:
		if (!channel_params_valid(&request->params))
			return -EINVAL;
		return request->ip == 0 || request->ip == context->ip ? 0 : -EADDRNOTAVAIL;
	case CONTROL_REGISTER:
		if (request->size > CHANNEL_HEAP_MAX)
			return -ENOMEM;
		return request->size > 0 ? 0 : -EINVAL;
	case CONTROL_UNREGISTER:
		if (request->region == 0 || request->region >= CHANNEL_REGIONS)
			return -EINVAL;
		return context->regions & (UINT64_C(1) << request->region) ? 0 : -EINVAL;
	case CONTROL_CAPTURE:
		return request->size > 0 ? 0 : -EINVAL;
	default:
		return 0;
	}
}
