/* The GNU build id of a binary, as a recording or the file itself gives it. */
#ifndef SPC_CORE_BUILD_ID_H
#define SPC_CORE_BUILD_ID_H

#include "core/limits.h"

#include <stdbool.h>

typedef struct spc_build_id {
    uint8_t size;   /* 0 when unknown. */
    bool is_padded; /* Old perf gave 20 bytes always: a shorter id matches, padded with zeros. */
    uint8_t bytes[SPC_MAX_BUILD_ID];
} spc_build_id;

#endif
