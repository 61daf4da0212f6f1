#include "base/crc.h"

#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#else
#include <zlib.h>
#endif

uint32_t spc_crc32(uint32_t crc, const void *data, size_t size)
{
    if (size == 0)
        return crc;
#ifdef HAVE_ISAL
    return crc32_gzip_refl(crc, data, size);
#else
    return (uint32_t)crc32_z(crc, data, size);
#endif
}
