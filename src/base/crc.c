#include "base/crc.h"

#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>
#else
#include <zlib.h>
#endif

uint32_t spc_crc32(uint32_t crc, const void *data, size_t size)
{
    if (size == 0)
        return crc;
#ifdef HAVE_LIBDEFLATE
    return libdeflate_crc32(crc, data, size);
#else
    return (uint32_t)crc32_z(crc, data, size);
#endif
}
