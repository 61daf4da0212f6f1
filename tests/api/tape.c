#include "tape.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECORDS_PER_ROUND 1024

static uint64_t ids(int32_t pid)
{
    return (uint32_t)pid * UINT64_C(0x100000001);
}

static size_t padded_size(const char *text)
{
    return (strlen(text) + 8) & ~(size_t)7;
}

static void put(tape *t, const void *data, size_t size, size_t room)
{
    if (!t->data || t->size + room > t->capacity) {
        t->capacity = 2 * (t->size + room);
        uint8_t *larger = realloc(t->data, t->capacity);
        if (!larger)
            abort();
        t->data = larger;
    }
    memset(t->data + t->size, 0, room);
    memcpy(t->data + t->size, data, size);
    t->size += room;
}

static void put_named(tape *t, struct perf_event_header header, const uint64_t *fields,
                      size_t fields_size, const char *name)
{
    const uint64_t trailer[] = {fields[0], t->time += TAPE_PERIOD};
    header.size = (uint16_t)(sizeof header + fields_size + padded_size(name) + sizeof trailer);
    put(t, &header, sizeof header, sizeof header);
    put(t, fields, fields_size, fields_size);
    put(t, name, strlen(name), padded_size(name));
    put(t, trailer, sizeof trailer, sizeof trailer);
}

void tape_exec(tape *t, int32_t pid, const char *name)
{
    const uint64_t fields[] = {ids(pid)};
    put_named(t, (struct perf_event_header){PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC}, fields,
              sizeof fields, name);
}

void tape_map(tape *t, int32_t pid, tape_range range, uint64_t offset, const char *path)
{
    const uint64_t fields[] = {ids(pid), range.start, range.size, offset};
    uint16_t mode = pid == TAPE_KERNEL_PID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    put_named(t, (struct perf_event_header){PERF_RECORD_MMAP, mode}, fields, sizeof fields, path);
}

struct code {
    tape_range range;
    uint64_t offset;
};

/* The program comes first. */
static int find_code(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            *(struct code *)data = (struct code){
                {object->dlpi_addr + segment->p_vaddr, segment->p_filesz}, segment->p_offset};
    }
    return 1;
}

tape_range tape_map_self(tape *t, int32_t pid)
{
    char path[PATH_MAX] = "";
    struct code code = {0};
    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        abort();
    dl_iterate_phdr(find_code, &code);
    tape_map(t, pid, code.range, code.offset, path);
    return code.range;
}

void tape_sample(tape *t, int32_t pid, const uint64_t *chain, size_t length)
{
    const uint64_t fields[] = {chain[1], ids(pid), t->time += TAPE_PERIOD, TAPE_PERIOD, length};
    struct perf_event_header header = {
        PERF_RECORD_SAMPLE,
        chain[0] == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        (uint16_t)(sizeof header + sizeof fields + length * sizeof *chain)};
    put(t, &header, sizeof header, sizeof header);
    put(t, fields, sizeof fields, sizeof fields);
    put(t, chain, length * sizeof *chain, length * sizeof *chain);
}

struct perf_event_attr tape_attr(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = TAPE_PERIOD,
                                    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                   PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                                                   PERF_SAMPLE_CALLCHAIN,
                                    .sample_id_all = 1,
                                    .comm_exec = 1};
}

spc_error *tape_play(const tape *t, const spc_options *options, spc_spool **out)
{
    struct perf_event_attr attr = tape_attr();
    struct perf_event_header header;
    spc_importer *importer = NULL;
    spc_error *error = spc_importer_create(options, &importer);
    if (!error)
        error = spc_importer_add_event(importer, &attr, sizeof attr, NULL, NULL, 0);
    for (size_t at = 0, count = 1; !error && at < t->size; at += header.size, count++) {
        memcpy(&header, t->data + at, sizeof header);
        error = spc_importer_add_record(importer, t->data + at, header.size);
        if (!error && count % RECORDS_PER_ROUND == 0)
            error = spc_importer_end_round(importer);
    }
    if (!error)
        error = spc_importer_finish(importer, out);
    spc_importer_destroy(importer);
    return error;
}

void tape_free(tape *t)
{
    free(t->data);
    *t = (tape){0};
}
