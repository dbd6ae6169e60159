/* SPDX-License-Identifier: BSD-3-Clause */
/* OpenSSL's TLS 1.3 with AES-256-GCM on kernel TCP, for streams. Sockets are polled. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "traffic.h"

/* Three records. OpenSSL moves all that it has read ahead for each, so more would slow it down. */
#define READ_AHEAD (50 * KIB)
#define GATHERED_WRITE (128 * KIB)

struct tls_end {
	struct end end;
	SSL *tls;
	size_t read; /* of the message being received */
};

static void
require(bool done, const char *action)
{
	if (!done)
		errx(1, "TLS: cannot %s: %s", action,
		     ERR_reason_error_string(ERR_get_error()) ?: "the socket failed");
}

/* Returns whether a call is done. If not, it is to be made again. */
static bool
is_done(const SSL *tls, int result, const char *action)
{
	if (result > 0)
		return true;

	const int error = SSL_get_error(tls, result);

	require(error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE, action);
	return false;
}

/* The client does not check it. */
static void
add_certificate(SSL_CTX *context)
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	X509 *certificate = X509_new();

	require(key != NULL && certificate != NULL && X509_set_pubkey(certificate, key) &&
			X509_gmtime_adj(X509_getm_notBefore(certificate), 0) != NULL &&
			X509_gmtime_adj(X509_getm_notAfter(certificate), 0) != NULL &&
			X509_sign(certificate, key, NULL) &&
			SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1),
		"make a certificate");
	X509_free(certificate);
	EVP_PKEY_free(key);
}

static SSL_CTX *
create_context(void)
{
	SSL_CTX *context = SSL_CTX_new(TLS_method());

	require(context != NULL && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
			SSL_CTX_set_ciphersuites(context, "TLS_AES_256_GCM_SHA384") &&
			SSL_CTX_set_num_tickets(context, 0),
		"choose version 1.3 and AES-256-GCM");
	SSL_CTX_set_read_ahead(context, 1);
	SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);
	add_certificate(context);
	return context;
}

static SSL *
wrap_socket(SSL_CTX *context, int fd, bool gathers)
{
	SSL *tls = SSL_new(context);
	BIO *in = BIO_new_socket(fd, BIO_CLOSE), *out = BIO_new_socket(fd, BIO_NOCLOSE);

	require(tls != NULL && in != NULL && out != NULL && fcntl(fd, F_SETFL, O_NONBLOCK) == 0,
		"take a socket");
	if (gathers) {
		BIO *buffer = BIO_new(BIO_f_buffer());

		require(buffer != NULL && BIO_set_write_buffer_size(buffer, GATHERED_WRITE) > 0,
			"make a buffer");
		out = BIO_push(buffer, out);
	}
	SSL_set_bio(tls, in, out);
	return tls;
}

static void
tls_open(struct session *session, size_t size, enum shape shape, struct end **ends)
{
	SSL_CTX *context = create_context();
	SSL *both[SIDES];
	int fds[SIDES];

	kernel_connect(session, fds);
	for (int side = 0; side < SIDES; side++) {
		struct tls_end *self = end_create(sizeof(*self), size, shape);

		end_map(&self->end);
		self->tls = both[side] =
			wrap_socket(context, fds[side], session->contender->flags & GATHER_RECORDS);
		ends[side] = &self->end;
	}
	SSL_CTX_free(context);
	SSL_set_connect_state(both[CLIENT]);
	SSL_set_accept_state(both[SERVER]);
	for (int ready = 0; ready < SIDES;) {
		ready = 0;
		for (int side = 0; side < SIDES; side++)
			ready += is_done(both[side], SSL_do_handshake(both[side]), "shake hands");
	}
}

static void
tls_close(struct end **ends)
{
	for (int side = 0; side < SIDES; side++) {
		SSL_free(((struct tls_end *)ends[side])->tls);
		end_unmap(ends[side]);
		free(ends[side]);
	}
}

static unsigned int
tls_send(struct end *end, unsigned int count)
{
	SSL *tls = ((struct tls_end *)end)->tls;
	const int result = SSL_write(tls, end->source + end_offset(end, end->sent), (int)end->size);

	(void)count;
	return is_done(tls, result, "write");
}

/* A read gives one record, and so no more than one message's bytes. */
static unsigned int
tls_receive(struct end *end)
{
	struct tls_end *self = (struct tls_end *)end;
	uint8_t *message = end->sink + end_offset(end, end->received);

	while (self->read < end->size) {
		const int len =
			SSL_read(self->tls, message + self->read, (int)(end->size - self->read));

		if (!is_done(self->tls, len, "read"))
			return 0;
		self->read += len;
	}
	self->read = 0;
	if (end->checking)
		end_check(end, end->received, message, end->size);
	return 1;
}

static bool
tls_flush(struct end *end)
{
	BIO *out = SSL_get_wbio(((struct tls_end *)end)->tls);

	if (BIO_flush(out) > 0)
		return true;
	require(BIO_should_retry(out), "write");
	return false;
}

const struct kind tls_kind = {
	.needs_kernel = true,
	.open = tls_open,
	.close = tls_close,
	.send = tls_send,
	.receive = tls_receive,
	.flush = tls_flush,
};
