/*
 * A gzip stream whose blocks are compressed in parallel while the caller makes the next ones.
 * It is one member, since browsers read no more, and its bytes do not depend on the threads.
 */
#ifndef SPC_EXPORT_ENCODE_GZIP_H
#define SPC_EXPORT_ENCODE_GZIP_H

#include "spool/reader.h"

typedef struct spc_gzip spc_gzip;

/* `write` is called only from within the calls below, on their thread. */
spc_error *spc_gzip_create(unsigned jobs, spc_write_fn *write, void *context, spc_gzip **out);

/* Takes the bytes of `block`, and leaves it empty. */
spc_error *spc_gzip_add(spc_gzip *gzip, spc_buffer *block);

/* Likewise for the last block, which may be empty, and ends the stream. */
spc_error *spc_gzip_finish(spc_gzip *gzip, spc_buffer *block);

/* Accepts NULL. */
void spc_gzip_destroy(spc_gzip *gzip);

#endif
