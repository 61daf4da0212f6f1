/* `perf record --threads`: each recording thread has a file of bare records, without rounds. */
#include "perfdata/container.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_PARTS = 4096,
    /* More than these would not fit a common limit on descriptors, and are read in turn. */
    MAX_OPEN_PARTS = 512
};

struct part {
    char name[sizeof "data.4294967295"];
    int fd;
    spc_stream *stream;
    spc_framer framer;
    /* The newest times of its last two blocks. The older allows for stragglers. */
    uint64_t newest_time, settled_time;
};

struct parts {
    spc_session *session;
    const char *directory;
    struct part *items;
    size_t count;
    uint64_t total_size, done_size;
    spc_arena arena;
};

static spc_error *count_parts(struct parts *parts)
{
    DIR *listing = opendir(parts->directory);
    if (!listing)
        return spc_fail_errno(errno, "cannot list the directory");
    unsigned long count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (!spc_starts_with(entry->d_name, "data."))
            continue;
        const char *digits = entry->d_name + strlen("data.");
        if (!*digits || digits[strspn(digits, "0123456789")] || strlen(digits) > 9)
            continue;
        unsigned long number = strtoul(digits, NULL, 10);
        count = SPC_MAX(count, number + 1);
        if (fstatat(dirfd(listing), entry->d_name, &status, 0) == 0)
            parts->total_size += (uint64_t)status.st_size;
    }
    closedir(listing);
    if (count > MAX_PARTS)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of %d data files", MAX_PARTS);
    parts->count = count;
    parts->items = spc_arena_alloc(&parts->arena, count, sizeof *parts->items);
    return parts->items ? NULL : spc_no_memory();
}

static spc_error *open_part(struct parts *parts, size_t index)
{
    spc_session *session = parts->session;
    struct part *part = &parts->items[index];
    snprintf(part->name, sizeof part->name, "data.%u", (unsigned)index);
    const char *path = spc_arena_printf(&parts->arena, "%s/%s", parts->directory, part->name);
    if (!path)
        return spc_no_memory();
    struct stat status;
    part->fd = spc_file_open_regular(path, &status);
    if (part->fd < 0 && errno == ENOENT)
        return spc_warn(&session->warnings, SPC_WARN_TRUNCATED_INPUT,
                        "%s is missing, and so are its records; copy the whole directory again",
                        part->name);
    if (part->fd < 0)
        return spc_fail_errno(errno, "cannot open %s", part->name);
    spc_error *error = spc_stream_open(part->fd, session->options, &part->stream);
    if (error) {
        close(part->fd);
        return error;
    }
    spc_framer_init(&part->framer, part->stream, &session->pool, session->big_endian,
                    SPC_TO_THE_END);
    return NULL;
}

static void close_part(struct part *part)
{
    if (!part->stream)
        return;
    spc_framer_free(&part->framer);
    spc_stream_close(part->stream);
    close(part->fd);
    part->stream = NULL;
}

/* Reads one block, and closes the part at its end. */
static spc_error *step(struct parts *parts, struct part *part)
{
    spc_session *session = parts->session;
    spc_block *block;
    uint64_t position = spc_stream_packed_position(part->stream);
    SPC_TRY(spc_progress(session->options, "reading", parts->done_size, parts->total_size));
    SPC_TRY(spc_framer_next(&part->framer, &block));
    parts->done_size += spc_stream_packed_position(part->stream) - position;
    if (!block) {
        SPC_TRY(spc_container_check_ending(session, &part->framer, part->name));
        close_part(part);
        return NULL;
    }
    session->previous_time = part->settled_time = part->newest_time;
    SPC_TRY(spc_container_add_block(session, block));
    part->newest_time = session->previous_time;
    return NULL;
}

/* Always reads on in the file that is furthest behind, and releases what all have passed. */
static spc_error *read_side_by_side(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        SPC_TRY(open_part(parts, i));
    for (size_t steps = 1;; steps++) {
        struct part *behind = NULL;
        for (struct part *part = parts->items; part < parts->items + parts->count; part++)
            if (part->stream && (!behind || part->settled_time < behind->settled_time))
                behind = part;
        if (!behind)
            return NULL;
        if (steps % parts->count == 0)
            SPC_TRY(spc_session_release(parts->session, behind->settled_time));
        SPC_TRY(step(parts, behind));
    }
}

static spc_error *read_in_turn(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        SPC_TRY(open_part(parts, i));
        while (parts->items[i].stream)
            SPC_TRY(step(parts, &parts->items[i]));
    }
    return NULL;
}

static spc_error *read_parts(struct parts *parts)
{
    SPC_TRY(count_parts(parts));
    /* A file for each CPU is a sorted one. Any other layout is left to the sorter. */
    uint32_t cpus = parts->session->features.recording.cpu_count;
    bool are_sorted = cpus && parts->count >= cpus;
    return are_sorted && parts->count <= MAX_OPEN_PARTS ? read_side_by_side(parts)
                                                        : read_in_turn(parts);
}

spc_error *spc_directory_read(spc_session *session, const char *directory)
{
    struct parts parts = {.session = session, .directory = directory};
    spc_error *error = read_parts(&parts);
    for (size_t i = 0; parts.items && i < parts.count; i++)
        close_part(&parts.items[i]);
    spc_arena_free(&parts.arena);
    return error;
}
