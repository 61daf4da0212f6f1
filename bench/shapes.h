/* The made-up profiles that the library is timed on. */
#ifndef SPC_BENCH_SHAPES_H
#define SPC_BENCH_SHAPES_H

#include "../tests/api/tape.h"

#define KALLSYMS_FILE "kallsyms"

/* Where a profile's frames lie. */
typedef enum code_source {
    CODE_ELF, /* This program, which holds the whole library and its debug information. */
    CODE_PERF_MAP,
    CODE_KERNEL,
    CODE_MIXED /* Native frames, Python frames among them, and the kernel at the leaf. */
} code_source;

typedef struct shape {
    const char *name;
    unsigned samples, stacks, depth, processes;
    code_source source;
} shape;

/* Writes a kallsyms of 65,536 entries and the perf maps into the current folder. */
void shapes_write_symbol_files(void);

tape shape_record(const shape *s, code_source source);

#endif
