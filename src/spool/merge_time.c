/*
 * Lays the runs of a merge on one timeline. Where they belong is known only once the last has
 * arrived, so entries are first written with the times of their inputs, and again if any must move.
 */
#include "spool/format.h"
#include "spool/merge_state.h"

static uint64_t length_of(const spc_run_def *run)
{
    return run->recording.end_time - run->recording.start_time;
}

/* perf.data does not say which boot it is from, but the kernel's address is drawn anew for each. */
static bool are_of_one_boot(const spc_merge *merge)
{
    const spc_recording_def *first = &merge->runs.items[0].recording;
    uint64_t kernel_address = 0;
    SPC_VEC_EACH (run, &merge->runs) {
        const spc_recording_def *recording = &run->recording;
        if (!(recording->flags & SPC_RECORDING_TIMED) || recording->clock != first->clock ||
            !*recording->hostname || strcmp(recording->hostname, first->hostname) != 0 ||
            strcmp(recording->os_release, first->os_release) != 0 ||
            (kernel_address && run->kernel_address && kernel_address != run->kernel_address))
            return false;
        kernel_address = kernel_address ? kernel_address : run->kernel_address;
    }
    return true;
}

/* The Unix time of a run's start, or 0 when unknown. */
static uint64_t wall_start(const spc_run_def *run)
{
    const spc_recording_def *recording = &run->recording;
    uint64_t time = recording->wall_time + recording->start_time - recording->wall_reference;
    bool is_known = recording->wall_time && recording->flags & SPC_RECORDING_TIMED;
    return is_known && time < SPC_TIME_LIMIT ? time : 0;
}

/* Continues the clock of the run that began first. Returns that run, or NULL if it cannot. */
static const spc_run_def *place_by_wall_time(const spc_merge *merge, uint64_t *starts)
{
    const spc_run_def *first = merge->runs.items;
    SPC_VEC_EACH (run, &merge->runs) {
        if (!wall_start(run))
            return NULL;
        first = wall_start(run) < wall_start(first) ? run : first;
    }
    for (size_t i = 0; i < merge->runs.count; i++) {
        const spc_run_def *run = &merge->runs.items[i];
        starts[i] = first->recording.start_time + (wall_start(run) - wall_start(first));
        if (starts[i] >= SPC_TIME_LIMIT - length_of(run))
            return NULL;
    }
    return first;
}

/* Gives each run's start. Returns the run whose clock they are on, or NULL when all are zero. */
static const spc_run_def *place(const spc_merge *merge, bool at_zero, uint64_t *starts)
{
    const spc_run_def *reference = at_zero ? NULL : place_by_wall_time(merge, starts);
    if (reference)
        return reference;
    bool is_related = !at_zero && (merge->runs.count == 1 || are_of_one_boot(merge));
    for (size_t i = 0; i < merge->runs.count; i++)
        starts[i] = is_related ? merge->runs.items[i].recording.start_time : 0;
    return is_related ? merge->runs.items : NULL;
}

static uint64_t moved(const spc_merge *merge, const uint64_t *starts, uint32_t run, uint64_t time)
{
    uint64_t old_start = merge->runs.items[run].start_time, sum = time + starts[run];
    return sum < old_start ? 0 : SPC_MIN(sum - old_start, SPC_TIME_LIMIT - 1);
}

static spc_error *move_entries(spc_merge *merge, const uint64_t *starts, spc_scan *scan)
{
    for (uint32_t run = 0;;) {
        spc_entry *entry;
        SPC_TRY(spc_scan_next(scan, &entry));
        if (!entry)
            return NULL;
        if (entry->task != SPC_NONE)
            run = spc_task_run(&merge->into->model, entry->task);
        entry->time = moved(merge, starts, run, entry->time);
        SPC_TRY(spc_write_entry(merge->writer, entry));
    }
}

static void forget_timeline(spc_reader *reader)
{
    size_t kept = 0;
    SPC_VEC_EACH (chunk, &reader->chunks)
        if (chunk->kind != SPC_CHUNK_TIMELINE)
            reader->chunks.items[kept++] = *chunk;
    reader->chunks.count = kept;
}

static spc_error *move_runs(spc_merge *merge, const uint64_t *starts)
{
    const spc_model *model = &merge->into->model;
    for (uint32_t i = 0; i < model->threads.count; i++) {
        spc_thread_def thread = model->threads.items[i];
        uint32_t run = model->processes.items[thread.process].run, id = i;
        thread.start_time = moved(merge, starts, run, thread.start_time);
        thread.end_time = moved(merge, starts, run, thread.end_time);
        SPC_TRY(spc_write_thread(merge->writer, &thread, &id));
    }
    spc_scan *scan;
    SPC_TRY(spc_scan_create(merge->into, merge->options, "merging", &scan));
    spc_error *error = move_entries(merge, starts, scan);
    spc_scan_destroy(scan);
    forget_timeline(merge->into);
    return error;
}

static void describe_timeline(const spc_merge *merge, const spc_run_def *reference,
                              spc_recording_def *timeline)
{
    if (reference) {
        timeline->clock = reference->recording.clock;
        timeline->wall_time = reference->recording.wall_time;
        timeline->wall_reference = reference->recording.wall_reference;
    } else {
        timeline->flags |= SPC_RECORDING_RUNS_AT_ZERO;
    }
    timeline->start_time = merge->runs.items[0].start_time;
    SPC_VEC_EACH (run, &merge->runs) {
        timeline->start_time = SPC_MIN(timeline->start_time, run->start_time);
        timeline->end_time = SPC_MAX(timeline->end_time, run->start_time + length_of(run));
    }
}

spc_error *spc_merge_align(spc_merge *merge, bool at_zero, spc_recording_def *timeline)
{
    uint64_t *starts = spc_arena_alloc(&merge->arena, merge->runs.count, sizeof *starts);
    if (!starts)
        return spc_no_memory();
    const spc_run_def *reference = place(merge, at_zero, starts);
    bool must_move = false;
    for (size_t i = 0; i < merge->runs.count; i++)
        must_move |= starts[i] != merge->runs.items[i].start_time;
    if (must_move)
        SPC_TRY(move_runs(merge, starts));
    for (size_t i = 0; i < merge->runs.count; i++)
        merge->runs.items[i].start_time = starts[i];
    describe_timeline(merge, reference, timeline);
    return NULL;
}
