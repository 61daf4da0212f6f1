/*
 * `perf record --threads`: each recording thread has a file of bare records, without rounds.
 *
 * The files are read side by side, always going on in the one that is furthest behind, and what
 * all have passed is released. A file with one CPU's records is in time order, so its progress
 * shows what has passed. A file with several CPUs' is not, and is surveyed first.
 */
#include "perfdata/container.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/pipeline.h"
#include "base/text.h"
#include "perfdata/read_ahead.h"

#include <dirent.h>
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_PARTS = 4096,
    /* Each part that is being read takes a few blocks. More than these are read in groups. */
    MAX_SIDE_BY_SIDE = 512,
    /* Files are open only while a thread reads them, and take at most this part of the limit. */
    DESCRIPTOR_SHARE = 8
};

struct part {
    const char *path;
    struct stat status;
    /* A worker owns these while `is_being_read`. */
    spc_stream *stream;
    spc_framer framer;
    spc_block *next_block;

    bool is_being_read, is_finished;
    uint64_t done_size;
    size_t block_count;
    /* From the survey: for each block, the oldest time in it or in a later one. */
    SPC_VEC(uint64_t) oldest_times;
    SPC_VEC(uint64_t) cpu_times; /* Of each CPU's last record so far, during the survey. */
    uint64_t newest_time;        /* Of its last block. */
    uint64_t settled_time;       /* All its records up to this time have been added. */
};

struct parts {
    spc_session *session;
    struct part *items;
    size_t count;
    unsigned jobs;
    bool are_sorted;
    spc_pipeline *pipeline;
    uint64_t total_size, done_size;
    spc_arena arena;
};

static spc_error *count_parts(const char *directory, size_t *count)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return spc_fail_errno(errno, "cannot list the directory");
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!spc_starts_with(entry->d_name, "data."))
            continue;
        const char *digits = entry->d_name + strlen("data.");
        if (!*digits || digits[strspn(digits, "0123456789")] || strlen(digits) > 9)
            continue;
        size_t number = strtoul(digits, NULL, 10);
        *count = SPC_MAX(*count, number + 1);
    }
    closedir(listing);
    if (*count > MAX_PARTS)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of %d data files", MAX_PARTS);
    return NULL;
}

static const char *name_of(const struct part *part)
{
    return spc_base_name(part->path);
}

static spc_error *find_part(struct parts *parts, struct part *part)
{
    if (stat(part->path, &part->status) == 0) {
        parts->total_size += (uint64_t)part->status.st_size;
        return NULL;
    }
    if (errno != ENOENT)
        return spc_fail_errno(errno, "cannot open %s", name_of(part));
    part->is_finished = true;
    return spc_warn(&parts->session->warnings, SPC_WARN_TRUNCATED_INPUT,
                    "%s is missing, and so are its records; copy the whole directory again",
                    name_of(part));
}

static spc_error *list_parts(struct parts *parts, const char *directory)
{
    size_t count = 0;
    SPC_TRY(count_parts(directory, &count));
    if (!(parts->items = spc_arena_alloc(&parts->arena, count, sizeof *parts->items)))
        return spc_no_memory();
    parts->count = count;
    for (size_t i = 0; i < count; i++) {
        if (!(parts->items[i].path = spc_arena_printf(&parts->arena, "%s/data.%zu", directory, i)))
            return spc_no_memory();
        SPC_TRY(find_part(parts, &parts->items[i]));
    }
    return NULL;
}

static spc_error *read_from(spc_session *session, struct part *part, int fd)
{
    if (!part->stream) {
        SPC_TRY(spc_stream_open(fd, session->options, &part->stream));
        spc_framer_init(&part->framer, part->stream, &session->pool, session->big_endian,
                        SPC_TO_THE_END);
    }
    spc_stream_set_descriptor(part->stream, fd);
    return spc_next_indexed(session, &part->framer, &part->next_block);
}

/* Sets a part's next block, which stays NULL at its end. */
static spc_error *read_block(void *context, void *item, unsigned worker)
{
    (void)worker;
    const struct parts *parts = context;
    struct part *part = item;
    struct stat status;
    int fd = spc_file_open_regular(part->path, &status);
    if (fd < 0)
        return spc_fail_errno(errno, "cannot open %s", name_of(part));
    spc_error *error = status.st_dev == part->status.st_dev && status.st_ino == part->status.st_ino
                           ? read_from(parts->session, part, fd)
                           : spc_fail(SPC_ERROR_IO,
                                      "%s was replaced while it was being read; convert it again "
                                      "once nothing is writing to it",
                                      name_of(part));
    close(fd);
    return error;
}

static spc_error *collect_block(void *context, void *item)
{
    (void)context;
    ((struct part *)item)->is_being_read = false;
    return NULL;
}

static void close_part(struct part *part)
{
    spc_block_release(part->next_block);
    spc_framer_free(&part->framer);
    spc_stream_close(part->stream);
    part->next_block = NULL;
    part->stream = NULL;
}

static spc_error *note_cpu_time(struct part *part, uint32_t cpu, uint64_t time)
{
    if (cpu >= SPC_MAX_CPUS)
        return NULL;
    if (cpu >= part->cpu_times.count)
        SPC_TRY(SPC_VEC_RESIZE(&part->cpu_times, cpu + 1));
    part->cpu_times.items[cpu] = time;
    return NULL;
}

/* A loss began after its CPU's last record, and must be known before any later time is released. */
static uint64_t oldest_loss_in(const spc_session *session, const struct part *part,
                               spc_cursor records)
{
    uint64_t oldest = SPC_TIME_LIMIT;
    while (spc_cursor_left(&records) >= SPC_PERF_HEADER_SIZE) {
        spc_record record;
        spc_cursor bytes = spc_cursor_take(&records, spc_record_extent(records, &record.header));
        if (record.header.size < SPC_PERF_HEADER_SIZE)
            break;
        if (record.header.type == SPC_PERF_LOST &&
            spc_record_identify(&session->attrs, bytes, &record))
            oldest = SPC_MIN(
                oldest, record.cpu < part->cpu_times.count ? part->cpu_times.items[record.cpu] : 0);
    }
    return SPC_MAX(oldest, 1);
}

static spc_error *survey_block(const spc_session *session, struct part *part,
                               const spc_block *block)
{
    uint64_t oldest = SPC_TIME_LIMIT;
    SPC_VEC_EACH (stretch, &block->stretches) {
        if (!stretch->count) {
            spc_cursor records =
                spc_cursor_make(block->bytes.data + stretch->start, stretch->end - stretch->start,
                                session->big_endian);
            const uint64_t loss = oldest_loss_in(session, part, records);
            oldest = SPC_MIN(oldest, loss);
            continue;
        }
        const spc_queued *run = &block->entries.items[stretch->first];
        oldest = SPC_MIN(oldest, run->time);
        for (uint32_t i = stretch->has_many_cpus ? 0 : stretch->count - 1; i < stretch->count; i++)
            SPC_TRY(note_cpu_time(part, run[i].cpu, run[i].time));
    }
    return SPC_VEC_PUSH(&part->oldest_times, oldest);
}

static spc_error *survey_part(void *context, size_t index, unsigned worker)
{
    struct parts *parts = context;
    struct part *part = &parts->items[index];
    while (!part->is_finished) {
        SPC_TRY(spc_check_cancel(parts->session->options));
        SPC_TRY(read_block(parts, part, worker));
        if (!part->next_block)
            break;
        SPC_TRY(survey_block(parts->session, part, part->next_block));
        spc_block_release(part->next_block);
        part->next_block = NULL;
    }
    close_part(part);
    uint64_t *times = part->oldest_times.items;
    for (size_t i = part->oldest_times.count; i-- > 1;)
        times[i - 1] = SPC_MIN(times[i - 1], times[i]);
    part->settled_time = part->oldest_times.count ? times[0] - 1 : 0;
    return NULL;
}

static spc_error *read_ahead(struct parts *parts, struct part *part)
{
    part->is_being_read = true;
    return spc_pipeline_submit(parts->pipeline, part);
}

static spc_error *add_block(struct parts *parts, struct part *part, spc_block *block)
{
    spc_session *session = parts->session;
    part->block_count++;
    if (parts->are_sorted) /* One block's lag allows for stragglers. */
        part->settled_time = part->newest_time;
    else if (part->block_count < part->oldest_times.count)
        part->settled_time = part->oldest_times.items[part->block_count] - 1;
    session->previous_time = part->newest_time;
    SPC_TRY(spc_container_add_block(session, block));
    part->newest_time = session->previous_time;
    return NULL;
}

/* Adds a part's next block, or closes the part at its end. */
static spc_error *step(struct parts *parts, struct part *part)
{
    SPC_TRY(spc_progress(parts->session->options, "reading", parts->done_size, parts->total_size));
    while (part->is_being_read)
        SPC_TRY(spc_pipeline_collect(parts->pipeline));
    parts->done_size += spc_stream_packed_position(part->stream) - part->done_size;
    part->done_size = spc_stream_packed_position(part->stream);
    spc_block *block = part->next_block;
    if (!block) {
        SPC_TRY(spc_container_check_ending(parts->session, &part->framer, name_of(part)));
        close_part(part);
        part->is_finished = true;
        return NULL;
    }
    part->next_block = NULL;
    spc_error *error = read_ahead(parts, part);
    if (!error)
        return add_block(parts, part, block);
    spc_block_release(block);
    return error;
}

static struct part *furthest_behind(struct part *group, size_t count)
{
    struct part *behind = NULL;
    for (struct part *part = group; part < group + count; part++)
        if (!part->is_finished && (!behind || part->settled_time < behind->settled_time))
            behind = part;
    return behind;
}

/* Nothing can be released while a later group has not been looked at. */
static spc_error *read_group(struct parts *parts, struct part *group, size_t count)
{
    const bool is_last = group + count == parts->items + parts->count;
    for (struct part *part = group; part < group + count; part++)
        if (!part->is_finished)
            SPC_TRY(read_ahead(parts, part));
    for (struct part *behind; (behind = furthest_behind(group, count));) {
        if (is_last)
            SPC_TRY(spc_session_release(parts->session, behind->settled_time));
        SPC_TRY(step(parts, behind));
    }
    return NULL;
}

static unsigned count_readers(const spc_options *options)
{
    struct rlimit files;
    rlim_t readers = options->jobs;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        readers = SPC_MIN(readers, files.rlim_cur / DESCRIPTOR_SHARE);
    return (unsigned)SPC_MAX(readers, 1);
}

static spc_error *read_parts(struct parts *parts, const char *directory)
{
    SPC_TRY(list_parts(parts, directory));
    const uint32_t cpus = parts->session->features.recording.cpu_count;
    parts->are_sorted = cpus && parts->count >= cpus;
    if (!parts->are_sorted)
        SPC_TRY(spc_parallel_for(parts->jobs, parts->count, survey_part, parts));
    SPC_TRY(spc_pipeline_create(parts->jobs, MAX_SIDE_BY_SIDE,
                                (spc_pipeline_steps){read_block, collect_block, parts},
                                &parts->pipeline));
    for (size_t first = 0; first < parts->count; first += MAX_SIDE_BY_SIDE)
        SPC_TRY(read_group(parts, parts->items + first,
                           SPC_MIN(parts->count - first, MAX_SIDE_BY_SIDE)));
    return NULL;
}

spc_error *spc_directory_read(spc_session *session, const char *directory)
{
    struct parts parts = {.session = session, .jobs = count_readers(session->options)};
    spc_error *error = read_parts(&parts, directory);
    spc_pipeline_destroy(parts.pipeline);
    for (size_t i = 0; i < parts.count; i++) {
        close_part(&parts.items[i]);
        SPC_VEC_FREE(&parts.items[i].oldest_times);
        SPC_VEC_FREE(&parts.items[i].cpu_times);
    }
    spc_arena_free(&parts.arena);
    return error;
}
