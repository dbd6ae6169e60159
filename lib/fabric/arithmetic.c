/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/arithmetic.h"

#include <complex.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "fabric/compat.h"

#define BIT(operation) (1u << (operation))
#define SWAPS (BIT(FI_MSWAP + 1) - BIT(FI_CSWAP))
#define BITWISE (BIT(FI_BOR) | BIT(FI_BAND) | BIT(FI_BXOR) | BIT(FI_MSWAP))
#define ORDERING                                                                                   \
	(BIT(FI_MIN) | BIT(FI_MAX) | BIT(FI_CSWAP_LE) | BIT(FI_CSWAP_LT) | BIT(FI_CSWAP_GE) |      \
	 BIT(FI_CSWAP_GT))

/* Holds one value of any type. An integer is kept with zeros above it. */
union value {
	uint64_t integer;
	float as_float;
	double as_double;
	long double as_long;
	float complex as_float_complex;
	double complex as_double_complex;
	long double complex as_long_complex;
};

/* Each of these returns from a function that has `old`, `operand` and `compared`. */
#define CASES_OF_ALL                                                                               \
	case FI_SUM:                                                                               \
		return old + operand;                                                              \
	case ATOMIC_DIFF:                                                                          \
		return old - operand;                                                              \
	case FI_PROD:                                                                              \
		return old * operand;                                                              \
	case FI_LOR:                                                                               \
		return old != 0 || operand != 0;                                                   \
	case FI_LAND:                                                                              \
		return old != 0 && operand != 0;                                                   \
	case FI_LXOR:                                                                              \
		return (old != 0) != (operand != 0);                                               \
	case FI_ATOMIC_WRITE:                                                                      \
		return operand;                                                                    \
	case FI_CSWAP:                                                                             \
		return compared == old ? operand : old;                                            \
	case FI_CSWAP_NE:                                                                          \
		return compared != old ? operand : old;                                            \
	default:                                                                                   \
		return old;

#define CASES_OF_ORDERED(RANK)                                                                     \
	case FI_MIN:                                                                               \
		return RANK(operand) < RANK(old) ? operand : old;                                  \
	case FI_MAX:                                                                               \
		return RANK(operand) > RANK(old) ? operand : old;                                  \
	case FI_CSWAP_LE:                                                                          \
		return RANK(compared) <= RANK(old) ? operand : old;                                \
	case FI_CSWAP_LT:                                                                          \
		return RANK(compared) < RANK(old) ? operand : old;                                 \
	case FI_CSWAP_GE:                                                                          \
		return RANK(compared) >= RANK(old) ? operand : old;                                \
	case FI_CSWAP_GT:                                                                          \
		return RANK(compared) > RANK(old) ? operand : old;

#define ITSELF(value) (value)
#define WITH_SIGN_FLIPPED(value) ((value) ^ sign)

/* `sign` is a signed type's top bit. Sums and products wrap, once they are cut to size. */
static uint64_t
on_integer(unsigned int operation, uint64_t old, uint64_t operand, uint64_t compared, uint64_t sign)
{
	switch (operation) {
	case FI_BOR:
		return old | operand;
	case FI_BAND:
		return old & operand;
	case FI_BXOR:
		return old ^ operand;
	case FI_MSWAP:
		return (operand & compared) | (old & ~compared);
		CASES_OF_ORDERED(WITH_SIGN_FLIPPED)
		CASES_OF_ALL
	}
}

#define DEFINE(name, type, cases)                                                                  \
	static type name(unsigned int operation, type old, type operand, type compared)            \
	{                                                                                          \
		switch (operation) {                                                               \
			cases                                                                      \
		}                                                                                  \
	}

DEFINE(on_float, float, CASES_OF_ORDERED(ITSELF) CASES_OF_ALL)
DEFINE(on_double, double, CASES_OF_ORDERED(ITSELF) CASES_OF_ALL)
DEFINE(on_long, long double, CASES_OF_ORDERED(ITSELF) CASES_OF_ALL)
DEFINE(on_float_complex, float complex, CASES_OF_ALL)
DEFINE(on_double_complex, double complex, CASES_OF_ALL)
DEFINE(on_long_complex, long double complex, CASES_OF_ALL)

static const struct {
	uint8_t size;
	bool is_signed;
	uint32_t lacks;
} types[] = {
	[FI_INT8] = {1, true, 0},
	[FI_UINT8] = {1, false, 0},
	[FI_INT16] = {2, true, 0},
	[FI_UINT16] = {2, false, 0},
	[FI_INT32] = {4, true, 0},
	[FI_UINT32] = {4, false, 0},
	[FI_INT64] = {8, true, 0},
	[FI_UINT64] = {8, false, 0},
	[FI_FLOAT] = {sizeof(float), false, BITWISE},
	[FI_DOUBLE] = {sizeof(double), false, BITWISE},
	[FI_LONG_DOUBLE] = {sizeof(long double), false, BITWISE},
	[FI_FLOAT_COMPLEX] = {sizeof(float complex), false, BITWISE | ORDERING},
	[FI_DOUBLE_COMPLEX] = {sizeof(double complex), false, BITWISE | ORDERING},
	[FI_LONG_DOUBLE_COMPLEX] = {sizeof(long double complex), false, BITWISE | ORDERING},
};

size_t
atomic_size(enum atomic_kind kind, unsigned int datatype, unsigned int operation)
{
	static const uint32_t of_kind[] = {
		[ATOMIC_PLAIN] = ~SWAPS & ~BIT(FI_ATOMIC_READ),
		[ATOMIC_FETCH] = ~SWAPS,
		[ATOMIC_COMPARE] = SWAPS,
	};

	if (datatype >= sizeof(types) / sizeof(*types) || operation > ATOMIC_DIFF)
		return 0;
	return BIT(operation) & of_kind[kind] & ~types[datatype].lacks ? types[datatype].size : 0;
}

static void
compute(unsigned int datatype, unsigned int operation, union value *value,
	const union value *operand, const union value *compared)
{
#define CASE(label, name)                                                                          \
	case label:                                                                                \
		value->as_##name = on_##name(operation, value->as_##name, operand->as_##name,      \
					     compared->as_##name);                                 \
		break

	switch (datatype) {
		CASE(FI_FLOAT, float);
		CASE(FI_DOUBLE, double);
		CASE(FI_LONG_DOUBLE, long);
		CASE(FI_FLOAT_COMPLEX, float_complex);
		CASE(FI_DOUBLE_COMPLEX, double_complex);
		CASE(FI_LONG_DOUBLE_COMPLEX, long_complex);
	default:
		value->integer = on_integer(
			operation, value->integer, operand->integer, compared->integer,
			(uint64_t)types[datatype].is_signed << (8 * types[datatype].size - 1));
	}
}

#define WITH_EACH_WIDTH(size, ACTION)                                                              \
	((size) == 1   ? ACTION(uint8_t)                                                           \
	 : (size) == 2 ? ACTION(uint16_t)                                                          \
	 : (size) == 4 ? ACTION(uint32_t)                                                          \
		       : ACTION(uint64_t))
#define LOAD(type) __atomic_load_n((type *)target, __ATOMIC_SEQ_CST)
#define REPLACE(type)                                                                              \
	__atomic_compare_exchange_n((type *)target, &(type){old->integer}, value.integer, false,   \
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/*
 * Other domains and processes may have the same memory. A word is changed with the CPU's own
 * instruction, which holds against all of them; anything else only against this process.
 */
static void
apply_one(unsigned int datatype, unsigned int operation, void *target, const union value *operand,
	  const union value *compared, union value *old)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	const size_t size = types[datatype].size;
	union value value;

	if (size <= sizeof(uint64_t) && (uintptr_t)target % size == 0) {
		do {
			value.integer = old->integer = WITH_EACH_WIDTH(size, LOAD);
			compute(datatype, operation, &value, operand, compared);
		} while (value.integer != old->integer && !WITH_EACH_WIDTH(size, REPLACE));
		return;
	}
	pthread_mutex_lock(&lock);
	memcpy(old, target, size);
	memcpy(&value, old, sizeof(value));
	compute(datatype, operation, &value, operand, compared);
	if (operation != FI_ATOMIC_READ)
		memcpy(target, &value, size);
	pthread_mutex_unlock(&lock);
}

void
atomic_apply(unsigned int datatype, unsigned int operation, char *target, size_t len,
	     const char *operands, const char *compared, char *before)
{
	const size_t size = types[datatype].size;
	union value operand, other, old;

	memset(&operand, 0, sizeof(operand));
	memset(&other, 0, sizeof(other));
	memset(&old, 0, sizeof(old));
	for (size_t at = 0; at < len; at += size) {
		if (operation != FI_ATOMIC_READ)
			memcpy(&operand, operands + at, size);
		if (BIT(operation) & SWAPS)
			memcpy(&other, compared + at, size);
		apply_one(datatype, operation, target + at, &operand, &other, &old);
		memcpy(before + at, &old, size);
	}
}
