/* Any bytes are a spool. Checksums are made right first, or no mutation would get past them. */
#include "convert.h"

#include "spool/format.h"

static void repair_checksums(uint8_t *data, size_t size)
{
    for (size_t at = SPC_SPOOL_HEADER_SIZE; at + SPC_CHUNK_HEADER_SIZE <= size; at++) {
        spc_chunk_header header;
        if (memcmp(data + at, SPC_CHUNK_MAGIC, SPC_CHUNK_MAGIC_SIZE) != 0)
            continue;
        spc_chunk_header_decode(data + at, &header);
        if (header.stored_size > size - at - SPC_CHUNK_HEADER_SIZE)
            continue;
        header.checksum = spc_chunk_checksum(data + at + SPC_CHUNK_HEADER_SIZE, header.stored_size);
        spc_chunk_header_encode(&header, data + at);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *copy = malloc(size + 1);
    if (!copy)
        abort();
    memcpy(copy, data, size);
    repair_checksums(copy, size);
    convert(copy, size);
    free(copy);
    return 0;
}
