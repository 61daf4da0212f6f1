/* The CRC-32 of zlib, gzip and debug links. */
#ifndef SPC_BASE_CRC_H
#define SPC_BASE_CRC_H

#include <stddef.h>
#include <stdint.h>

/* Continues a checksum, which starts as 0. */
uint32_t spc_crc32(uint32_t crc, const void *data, size_t size);

#endif
