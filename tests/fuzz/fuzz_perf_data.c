/* Any bytes are a recording, in any container. */
#include "convert.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    convert(data, size);
    return 0;
}
