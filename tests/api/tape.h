/* Made-up perf records of cpu-clock with call chains, to play into an importer. */
#ifndef SPC_TESTS_TAPE_H
#define SPC_TESTS_TAPE_H

#include <spconvert/spconvert.h>

#include <linux/perf_event.h>

#define TAPE_PERIOD 1000000
#define TAPE_KERNEL_PID (-1)

/* All zeros is an empty tape. Running out of memory ends the program. */
typedef struct tape {
    uint8_t *data;
    size_t size;
    size_t capacity;
    uint64_t time; /* Of the last record. Each is a period after the one before. */
} tape;

typedef struct tape_range {
    uint64_t start;
    uint64_t size;
} tape_range;

void tape_exec(tape *t, int32_t pid, const char *name);
void tape_map(tape *t, int32_t pid, tape_range range, uint64_t offset, const char *path);

/* Maps this program's code where it is now, so that the addresses of its functions are valid. */
tape_range tape_map_self(tape *t, int32_t pid);

/* The chain starts with a PERF_CONTEXT value, and the leaf follows. */
void tape_sample(tape *t, int32_t pid, const uint64_t *chain, size_t length);

struct perf_event_attr tape_attr(void);
spc_error *tape_play(const tape *t, const spc_options *options, spc_spool **out);
void tape_free(tape *t);

#endif
