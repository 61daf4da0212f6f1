/* Streaming decompression, with the limits that keep a crafted input in bounds. */
#ifndef SPC_BASE_UNPACK_H
#define SPC_BASE_UNPACK_H

#include "base/cursor.h"

typedef enum spc_packing {
    SPC_PACKING_NONE,
    SPC_PACKING_GZIP,
    SPC_PACKING_ZSTD
} spc_packing;

spc_packing spc_packing_of(const uint8_t *head, size_t size);

typedef struct spc_unpacker spc_unpacker;

spc_error *spc_unpacker_create(spc_packing packing, spc_unpacker **out);

/* Accepts NULL. */
void spc_unpacker_destroy(spc_unpacker *unpacker);

/*
 * Consumes input until it is used up or `size` bytes are made. Members and frames may follow one
 * another. Bad data is not an error: the unpacker makes nothing more, and is then damaged.
 */
spc_error *spc_unpack(spc_unpacker *unpacker, spc_cursor *input, void *output, size_t size,
                      size_t *made);

/* Returns why the data is bad, or NULL. */
const char *spc_unpacker_damage(const spc_unpacker *unpacker);

/* Whether the input so far ends with a whole member or frame. */
bool spc_unpacker_at_end(const spc_unpacker *unpacker);

/* Refuses `unpacked` bytes from `packed` ones if that is more than any real recording gives. */
spc_error *spc_check_expansion(uint64_t packed, uint64_t unpacked);

#endif
