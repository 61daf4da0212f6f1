/* The constants of stackpulse's spool, which its reader and its writer share. */
#ifndef SPC_STACKPULSE_FORMAT_H
#define SPC_STACKPULSE_FORMAT_H

#include <stdint.h>

enum {
    SPC_PULSE_MODULE = 1,
    SPC_PULSE_FRAME = 2,
    SPC_PULSE_STACK = 3,
    SPC_PULSE_THREAD = 4,
    SPC_PULSE_SAMPLE = 5,
    SPC_PULSE_PYTHON_RUNTIME = 6,
    SPC_PULSE_DEACTIVATE_PROCESS = 7,
    SPC_PULSE_DEACTIVATE_MODULE = 8
};

/* A frame's tag. An even one pins the frame to the module whose id is half of it. */
enum {
    SPC_PULSE_UNPINNED = 1,
    SPC_PULSE_IN_KERNEL = 2,
    SPC_PULSE_TRUNCATED = 5
};

#define SPC_PULSE_NO_PREFIX UINT32_MAX
#define SPC_PULSE_MAX_INTERVAL_US UINT32_MAX

#endif
