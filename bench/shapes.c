#include "shapes.h"

#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_PID = 5000001,
    MAX_PROCESSES = 3,
    MAX_DEPTH = 128,
    FUNCTION_SIZE = 256,
    KERNEL_FUNCTIONS = 65536,
    PYTHON_FUNCTIONS = 4096,
    KERNEL_DEPTH = 8
};

static const tape_range kernel = {0xffffffff81000000, (KERNEL_FUNCTIONS - 1) * FUNCTION_SIZE};
static const tape_range python = {0x7e0000000000, (uint64_t)PYTHON_FUNCTIONS *FUNCTION_SIZE};

static void finish(FILE *file)
{
    if (!file || fclose(file)) {
        perror("micro: cannot write a symbol file");
        exit(1);
    }
}

void shapes_write_symbol_files(void)
{
    FILE *file = fopen(KALLSYMS_FILE, "w");
    for (uint64_t i = 0; file && i < KERNEL_FUNCTIONS; i++) {
        fprintf(file, "%" PRIx64 " T ", kernel.start + i * FUNCTION_SIZE);
        if (i == 0 || i == KERNEL_FUNCTIONS - 1)
            fputs(i ? "_etext\n" : "_text\n", file);
        else
            fprintf(file, "kernel_function_%" PRIu64 "\n", i);
    }
    finish(file);
    for (int pid = FIRST_PID; pid < FIRST_PID + MAX_PROCESSES; pid++) {
        char name[32];
        snprintf(name, sizeof name, "perf-%d.map", pid);
        file = fopen(name, "w");
        for (uint64_t i = 0; file && i < PYTHON_FUNCTIONS; i++)
            fprintf(file, "%" PRIx64 " %x py::function_%" PRIu64 ":/srv/module_%" PRIu64 ".py\n",
                    python.start + i * FUNCTION_SIZE, FUNCTION_SIZE, i, i / 32);
        finish(file);
    }
}

static code_source source_at(code_source source, unsigned level)
{
    if (source != CODE_MIXED)
        return source;
    return level < KERNEL_DEPTH ? CODE_KERNEL : level % 2 ? CODE_ELF : CODE_PERF_MAP;
}

/* All stacks share the quarter nearest the root, and no more. Level 0 is the leaf. */
static size_t make_chain(const shape *s, code_source source, const tape_range *ranges,
                         unsigned stack, uint64_t *chain)
{
    size_t length = 0;
    uint64_t context = 0;
    for (unsigned level = 0; level < s->depth; level++) {
        code_source from = source_at(source, level);
        uint64_t wanted = from == CODE_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        if (context != wanted)
            chain[length++] = context = wanted;
        uint64_t seed = spc_pair(level < s->depth / 4 * 3 ? stack + 1 : 0, level);
        chain[length++] = ranges[from].start + 1 + spc_hash_u64(seed) % (ranges[from].size - 1);
    }
    return length;
}

tape shape_record(const shape *s, code_source source)
{
    tape t = {0};
    tape_range ranges[] = {[CODE_PERF_MAP] = python, [CODE_KERNEL] = kernel};
    tape_map(&t, TAPE_KERNEL_PID, kernel, kernel.start, "[kernel.kallsyms]_text");
    for (int32_t pid = FIRST_PID; pid < FIRST_PID + (int32_t)s->processes; pid++) {
        tape_exec(&t, pid, "micro");
        ranges[CODE_ELF] = tape_map_self(&t, pid);
        tape_map(&t, pid, python, python.start, "//anon");
    }
    for (unsigned i = 0; i < s->samples; i++) {
        uint64_t chain[MAX_DEPTH + 2];
        unsigned stack = i % s->stacks;
        size_t length = make_chain(s, source, ranges, stack, chain);
        tape_sample(&t, FIRST_PID + (int32_t)(stack % s->processes), chain, length);
    }
    return t;
}
