#include "import/machine/jit.h"

#include "base/text.h"
#include "import/machine/jit_tables.h"
#include "symbols/jit/find_dump.h"

#include <inttypes.h>

enum {
    CLOCK_ID_MONOTONIC = 1
};

struct placement {
    uint64_t time, address, size, file_offset;
    size_t order;
};

struct spc_jit {
    spc_object *object;
    spc_jitdump *dump; /* Kept open while the runtime may still be writing. */
    bool has_usable_times;
    uint64_t read_at; /* How far the recording had come when the file was last read. */
    SPC_VEC(struct placement) placements;
    size_t next;

    /* Until one of the copies that may be the dump has shown that it fits. */
    spc_jit_landmarks landmarks;
    uint64_t compared_version; /* Of the memory that they were last compared with. */
};

static int by_time(const void *left, const void *right)
{
    const struct placement *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->order < b->order ? -1 : a->order > b->order;
}

static spc_error *read_more(spc_replay *replay, struct spc_jit *jit)
{
    const spc_time_conversion *conversion = &replay->session.features.time_conversion;
    size_t known = jit->placements.count;
    jit->read_at = replay->session.released_time;
    for (;;) {
        spc_jit_placement read;
        bool found;
        SPC_TRY(spc_jitdump_next(jit->dump, &read, &found));
        if (!found)
            break;
        SPC_TRY(spc_jit_tables_add(jit->object->tables, jit->dump, &read));
        if (spc_jitdump_counts_cycles(jit->dump))
            read.time = spc_time_from_cycles(conversion, read.time);
        if (read.size)
            SPC_TRY(SPC_VEC_PUSH(&jit->placements,
                                 (struct placement){jit->has_usable_times ? read.time : 0,
                                                    read.address, read.size, read.file_offset,
                                                    jit->placements.count}));
    }
    if (jit->placements.count > known)
        qsort(jit->placements.items + jit->next, jit->placements.count - jit->next,
              sizeof *jit->placements.items, by_time);
    return NULL;
}

static spc_error *open_dump(spc_replay *replay, struct spc_jit *jit)
{
    spc_arena arena = {0};
    spc_module_status status;
    spc_error *error =
        spc_jitdump_find(replay->finder, &jit->object->def, &arena, &status, &jit->dump);
    spc_arena_free(&arena);
    SPC_TRY(spc_error_keep_fatal(error));
    if (!jit->dump) {
        spc_log(replay->options, SPC_LOG_DETAIL, "%s is missing, or is no jitdump",
                jit->object->def.path);
        return spc_jitdump_list_landmarks(replay->finder, &jit->object->def, &replay->arena,
                                          &jit->landmarks);
    }
    if (!jit->object->tables)
        SPC_TRY(spc_jit_tables_create(&jit->object->tables));
    jit->has_usable_times =
        replay->is_timed && (spc_jitdump_counts_cycles(jit->dump)
                                 ? replay->session.features.time_conversion.is_known
                                 : spc_replay_recording(replay)->clock == CLOCK_ID_MONOTONIC);
    SPC_TRY(spc_error_keep_fatal(read_more(replay, jit)));
    if (!replay->session.may_be_live) {
        spc_jit_tables_seal(jit->object->tables);
        spc_jitdump_close(jit->dump);
        jit->dump = NULL;
    }
    return NULL;
}

spc_error *spc_jit_announce(spc_mappings *mappings, spc_image *image, const spc_module_def *mapped,
                            const char *path)
{
    if (image->jit && image->jit->object->def.inode == mapped->inode &&
        strcmp(image->jit->object->def.path, path) == 0)
        return NULL;
    spc_object *object;
    spc_module_def def = *mapped;
    def.kind = SPC_MODULE_JITDUMP;
    SPC_TRY(spc_objects_intern(&mappings->objects, &def, path, true, &object));
    SPC_TRY(spc_jit_catch_up(mappings, image));
    spc_jit_release(image->jit);
    image->jit = spc_arena_alloc(&mappings->replay->arena, 1, sizeof *image->jit);
    if (!image->jit)
        return spc_no_memory();
    image->jit->object = object;
    SPC_TRY(SPC_VEC_PUSH(&mappings->jits, image->jit));
    return open_dump(mappings->replay, image->jit);
}

static bool is_generated_code(const spc_image *image, uint64_t address)
{
    const spc_mapping *mapping = spc_space_find(image->memory.space, address);
    return mapping && mapping->is_executable && mapping->object &&
           mapping->object->def.kind == SPC_MODULE_ANONYMOUS;
}

static spc_error *open_copy(spc_mappings *mappings, struct spc_jit *jit, spc_jit_landmark landmark)
{
    spc_module_def def = jit->object->def;
    spc_jitdump_choose_copy(&def, &landmark);
    SPC_VEC_FREE(&jit->landmarks);
    SPC_TRY(spc_objects_intern(&mappings->objects, &def, def.path, true, &jit->object));
    return open_dump(mappings->replay, jit);
}

/* A runtime may announce its dump before it maps any memory for code, so this is tried again. */
static spc_error *choose_copy(spc_mappings *mappings, const spc_image *image)
{
    struct spc_jit *jit = image->jit;
    const spc_jit_landmark *fit = NULL;
    jit->compared_version = image->memory.version;
    SPC_VEC_EACH (landmark, &jit->landmarks) {
        if ((fit && fit->path == landmark->path) || !is_generated_code(image, landmark->address))
            continue;
        if (!fit) {
            fit = landmark;
            continue;
        }
        const char *one = fit->path, *other = landmark->path;
        SPC_VEC_FREE(&jit->landmarks);
        return spc_warn(&mappings->replay->session.warnings, SPC_WARN_MISSING_JIT_SYMBOLS,
                        "both %s and %s fit the addresses of pid %" PRId32 "; rename the one that "
                        "this process wrote to jit-%" PRId32 ".dump",
                        one, other, image->pid, image->pid);
    }
    return fit ? open_copy(mappings, jit, *fit) : NULL;
}

/* Without times there is no telling which of two pieces at one address ran: name neither. */
static spc_error *place_untimed(spc_mappings *mappings, spc_image *image, spc_mapping mapping)
{
    const char *path = mapping.object->def.path;
    if (spc_space_overlap(image->memory.jit_space, mapping.start, mapping.last))
        mapping.object = NULL;
    SPC_TRY(spc_image_map(mappings, image, &image->memory.jit_space, &mapping));
    if (mapping.object)
        return NULL;
    return spc_warn(&mappings->replay->session.warnings, SPC_WARN_JIT_CLOCK,
                    "the times in %s cannot be matched with the recording's, so code at addresses "
                    "that it reuses has no name; record with -k 1",
                    spc_base_name(path));
}

spc_error *spc_jit_catch_up(spc_mappings *mappings, spc_image *image)
{
    struct spc_jit *jit = image->jit;
    if (!jit)
        return NULL;
    if (jit->landmarks.count && jit->compared_version != image->memory.version)
        SPC_TRY(choose_copy(mappings, image));
    if (jit->dump && jit->read_at != mappings->replay->session.released_time)
        SPC_TRY(spc_error_keep_fatal(read_more(mappings->replay, jit)));
    for (; jit->next < jit->placements.count; jit->next++) {
        const struct placement *code = &jit->placements.items[jit->next];
        if (code->time > mappings->replay->now)
            break;
        spc_mapping mapping = {code->address, spc_last_byte(code->address, code->size),
                               code->file_offset, jit->object, true};
        SPC_TRY(jit->has_usable_times
                    ? spc_image_map(mappings, image, &image->memory.jit_space, &mapping)
                    : place_untimed(mappings, image, mapping));
    }
    return NULL;
}

void spc_jit_release(struct spc_jit *jit)
{
    if (!jit)
        return;
    spc_jitdump_close(jit->dump);
    jit->dump = NULL;
    SPC_VEC_FREE(&jit->landmarks);
    SPC_VEC_FREE(&jit->placements);
    jit->next = 0;
}
