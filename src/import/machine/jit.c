#include "import/machine/jit.h"

#include "base/text.h"
#include "symbols/jit/jitdump.h"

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

static spc_error *open_dump(spc_replay *replay, struct spc_jit *jit, const char *path)
{
    int fd;
    SPC_TRY(spc_finder_open_jitdump(replay->finder, path, &fd));
    if (fd >= 0)
        SPC_TRY(spc_error_keep_fatal(spc_jitdump_open(fd, &jit->dump)));
    if (!jit->dump) {
        spc_log(replay->options, SPC_LOG_DETAIL, "%s is missing, or is no jitdump", path);
        return NULL;
    }
    jit->has_usable_times =
        replay->is_timed && (spc_jitdump_counts_cycles(jit->dump)
                                 ? replay->session.features.time_conversion.is_known
                                 : spc_replay_recording(replay)->clock == CLOCK_ID_MONOTONIC);
    SPC_TRY(spc_error_keep_fatal(read_more(replay, jit)));
    if (!replay->session.may_be_live) {
        spc_jitdump_close(jit->dump);
        jit->dump = NULL;
    }
    return NULL;
}

spc_error *spc_jit_announce(spc_mappings *mappings, spc_image *image, const char *path)
{
    spc_object *object;
    SPC_TRY(spc_objects_intern(&mappings->objects, &(spc_module_def){.kind = SPC_MODULE_JITDUMP},
                               path, true, &object));
    if (image->jit && image->jit->object == object)
        return NULL;
    SPC_TRY(spc_jit_catch_up(mappings, image));
    spc_jit_release(image->jit);
    image->jit = spc_arena_alloc(&mappings->replay->arena, 1, sizeof *image->jit);
    if (!image->jit)
        return spc_no_memory();
    image->jit->object = object;
    SPC_TRY(SPC_VEC_PUSH(&mappings->jits, image->jit));
    return open_dump(mappings->replay, image->jit, path);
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
    SPC_VEC_FREE(&jit->placements);
    jit->next = 0;
}
