#include "symbols/dwarf/sections.h"

#include "base/file.h"
#include "base/pipeline.h"

#include <errno.h>
#include <unistd.h>

/* The largest sections that are kept in memory. */
#define SMALL_PLAIN_SIZE ((size_t)64 << 10)
#define SMALL_UNPACKED_SIZE ((size_t)16 << 20)

#define CHUNK_SIZE ((size_t)1 << 20)
#define CHUNKS_UNDER_WAY 7

static const struct {
    const char *whole, *split;
} names[SPC_DEBUG_SECTION_COUNT] = {
    [SPC_DEBUG_INFO] = {".debug_info", ".debug_info.dwo"},
    [SPC_DEBUG_ABBREV] = {".debug_abbrev", ".debug_abbrev.dwo"},
    [SPC_DEBUG_STR] = {".debug_str", ".debug_str.dwo"},
    [SPC_DEBUG_STR_OFFSETS] = {".debug_str_offsets", ".debug_str_offsets.dwo"},
    [SPC_DEBUG_RNGLISTS] = {".debug_rnglists", ".debug_rnglists.dwo"},
    [SPC_DEBUG_RANGES] = {".debug_ranges", NULL},
    [SPC_DEBUG_ADDR] = {".debug_addr", NULL},
    [SPC_DEBUG_LINE] = {".debug_line", NULL},
    [SPC_DEBUG_LINE_STR] = {".debug_line_str", NULL},
    [SPC_DEBUG_CU_INDEX] = {NULL, ".debug_cu_index"},
};

struct slot {
    pthread_mutex_t lock;
    bool is_loaded;
    spc_error *damage; /* Kept, so that a broken section is unpacked once. */
    spc_dwarf_section section;
    spc_buffer memory;
};

/* Cached with the file. */
struct slots {
    struct slot of[SPC_DEBUG_SECTION_COUNT];
};

static const char *name_in(const spc_binary *binary, spc_dwarf_section_id id)
{
    return spc_binary_section(binary, names[SPC_DEBUG_INFO].split) ? names[id].split
                                                                   : names[id].whole;
}

static const spc_section *find(const spc_binary *binary, spc_dwarf_section_id id)
{
    const char *name = name_in(binary, id);
    return name ? spc_binary_section(binary, name) : NULL;
}

uint64_t spc_dwarf_section_packed_size(const spc_binary *binary, spc_dwarf_section_id id)
{
    const spc_section *section = find(binary, id);
    return section && spc_section_is_packed(section) ? section->size : 0;
}

/* Sections of one name are joined, as a linker would: gcc gives each type unit in a .dwo its own.
 */
static spc_error *load_into_memory(struct slot *slot, const spc_section *part, const char *name)
{
    const spc_binary *binary = slot->section.binary;
    for (uint64_t stored = 0; part; part = spc_binary_next_section(binary, name, part)) {
        SPC_TRY(spc_section_read(binary, part, &slot->memory));
        if ((stored += part->size) > (uint64_t)binary->file->status.st_size)
            return spc_fail(SPC_ERROR_CORRUPT, "its %s sections overlap", name);
    }
    slot->section.bytes = slot->memory.data;
    slot->section.size = slot->memory.size;
    return NULL;
}

struct chunk {
    uint64_t offset;
    size_t size;
    uint8_t bytes[CHUNK_SIZE];
};

/* One thread unpacks while another writes. */
struct spill {
    spc_dwarf_section *section;
    spc_section_stream *stream;
    spc_pipeline *pipeline;
    struct chunk *chunks;
};

static spc_error *write_chunk(void *context, void *item, unsigned worker)
{
    (void)worker;
    const spc_dwarf_section *section = context;
    const struct chunk *chunk = item;
    for (size_t done = 0; done < chunk->size;) {
        ssize_t count = pwrite(section->fd, chunk->bytes + done, chunk->size - done,
                               (off_t)(chunk->offset + done));
        if (count < 0 && errno != EINTR)
            return spc_fail_errno(errno, "cannot write a temporary file");
        done += (size_t)SPC_MAX(count, 0);
    }
    return NULL;
}

static spc_error *run_spill(struct spill *spill, const spc_section *stored, unsigned jobs)
{
    spc_dwarf_section *section = spill->section;
    SPC_TRY(spc_section_stream_create(section->binary, stored, &spill->stream));
    if (!(spill->chunks = malloc((CHUNKS_UNDER_WAY + 1) * sizeof *spill->chunks)))
        return spc_no_memory();
    SPC_TRY(spc_pipeline_create(SPC_MIN(jobs, 2), CHUNKS_UNDER_WAY,
                                (spc_pipeline_steps){write_chunk, NULL, section},
                                &spill->pipeline));
    for (uint64_t offset = 0; offset < section->size; offset += CHUNK_SIZE) {
        struct chunk *chunk = &spill->chunks[offset / CHUNK_SIZE % (CHUNKS_UNDER_WAY + 1)];
        chunk->offset = offset;
        chunk->size = (size_t)SPC_MIN(CHUNK_SIZE, section->size - offset);
        SPC_TRY(spc_section_stream_read(spill->stream, chunk->bytes, chunk->size));
        SPC_TRY(spc_pipeline_submit(spill->pipeline, chunk));
    }
    return spc_pipeline_drain(spill->pipeline);
}

static spc_error *load_into_temporary_file(spc_dwarf_section *section, const spc_section *stored,
                                           unsigned jobs)
{
    SPC_TRY(spc_file_temporary(&section->fd));
    struct spill spill = {section};
    spc_error *error = run_spill(&spill, stored, jobs);
    spc_pipeline_destroy(spill.pipeline);
    spc_section_stream_destroy(spill.stream);
    free(spill.chunks);
    section->is_in_temporary_file = !error;
    if (error)
        close(section->fd);
    return error;
}

static spc_error *load(struct slot *slot, spc_dwarf_section_id id, unsigned jobs)
{
    const spc_binary *binary = slot->section.binary;
    const spc_section *stored = find(binary, id);
    if (!stored)
        return NULL;
    const char *name = name_in(binary, id);
    size_t size;
    SPC_TRY(spc_section_size(binary, stored, &size));
    bool is_packed = spc_section_is_packed(stored);
    if (size <= (is_packed ? SMALL_UNPACKED_SIZE : SMALL_PLAIN_SIZE) || id == SPC_DEBUG_CU_INDEX ||
        spc_binary_next_section(binary, name, stored))
        return load_into_memory(slot, stored, name);
    slot->section.size = size;
    slot->section.offset = stored->offset;
    spc_error *error = is_packed ? load_into_temporary_file(&slot->section, stored, jobs) : NULL;
    if (spc_error_code(error) != SPC_ERROR_IO)
        return error;
    /* The result must not depend on the room under TMPDIR. */
    spc_error_destroy(error);
    return load_into_memory(slot, stored, name);
}

static spc_error *load_once(struct slot *slot, spc_dwarf_section_id id, unsigned jobs)
{
    if (!slot->is_loaded) {
        spc_error *error = load(slot, id, jobs);
        if (error)
            spc_buffer_free(&slot->memory);
        if (error && spc_error_code(error) != SPC_ERROR_CORRUPT)
            return error;
        slot->damage = error;
        slot->is_loaded = true;
        if (!error && (slot->section.bytes || slot->section.is_in_temporary_file))
            spc_cached_file_charge(slot->section.binary->file, SPC_INDEX_DWARF_IMAGE,
                                   (size_t)slot->section.size);
    }
    return slot->damage ? spc_fail(SPC_ERROR_CORRUPT, "%s", spc_error_message(slot->damage)) : NULL;
}

static spc_error *build_slots(void *index, void *binary, size_t *size)
{
    struct slots *slots = index;
    for (size_t i = 0; i < SPC_DEBUG_SECTION_COUNT; i++) {
        pthread_mutex_init(&slots->of[i].lock, NULL);
        slots->of[i].section = (spc_dwarf_section){binary, (spc_dwarf_section_id)i};
    }
    *size = sizeof *slots;
    return NULL;
}

static void destroy_slots(void *index)
{
    struct slots *slots = index;
    for (struct slot *slot = slots->of; slot < slots->of + SPC_DEBUG_SECTION_COUNT; slot++) {
        if (slot->section.is_in_temporary_file)
            close(slot->section.fd);
        spc_buffer_free(&slot->memory);
        spc_error_destroy(slot->damage);
        pthread_mutex_destroy(&slot->lock);
    }
    free(slots);
}

spc_error *spc_dwarf_section_load(spc_binary *binary, spc_dwarf_section_id id, unsigned jobs,
                                  const spc_dwarf_section **out)
{
    static const spc_index_type type = {SPC_INDEX_DWARF_IMAGE, sizeof(struct slots), build_slots,
                                        destroy_slots};
    void *index;
    SPC_TRY(spc_cached_file_index(binary->file, &type, binary, &index));
    struct slot *slot = &((struct slots *)index)->of[id];
    pthread_mutex_lock(&slot->lock);
    spc_error *error = load_once(slot, id, jobs);
    pthread_mutex_unlock(&slot->lock);
    *out = &slot->section;
    return error;
}

spc_error *spc_dwarf_sections_load(spc_binary *binary, spc_dwarf_sections *out)
{
    for (spc_dwarf_section_id id = 0; id < SPC_DEBUG_SECTION_COUNT; id++)
        SPC_TRY(spc_dwarf_section_load(binary, id, 1, &out->of[id]));
    return NULL;
}

spc_error *spc_dwarf_section_read(const spc_dwarf_section *section, uint64_t offset, void *data,
                                  size_t size)
{
    return section->is_in_temporary_file
               ? spc_file_read_at(section->fd, offset, data, size)
               : spc_cached_file_read(section->binary->file, section->offset + offset, data, size);
}
