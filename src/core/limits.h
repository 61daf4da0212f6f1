/* The limits that doc/limits.md states, for those that several parts enforce. */
#ifndef SPC_CORE_LIMITS_H
#define SPC_CORE_LIMITS_H

#include <stdint.h>

#define SPC_MAX_EVENTS 4096
#define SPC_MAX_FIELDS 256
#define SPC_MAX_CPUS 65536
#define SPC_MAX_FRAMES 8192
#define SPC_MAX_INLINE_DEPTH 255
#define SPC_MAX_TEXT (1024 * 1024)
#define SPC_MAX_BUILD_ID 64
#define SPC_TIME_LIMIT ((uint64_t)INT64_MAX)

#endif
