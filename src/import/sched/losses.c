#include "import/sched/losses.h"

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

spc_error *spc_losses_foresee(void *context, uint64_t start, uint64_t end, uint32_t cpu,
                              uint64_t count)
{
    spc_import *import = context;
    import->losses_are_sorted = false;
    return SPC_VEC_PUSH(&import->losses, (spc_loss){start, end, count, cpu});
}

static int by_start(const void *left, const void *right)
{
    const spc_loss *a = left, *b = right;
    const uint64_t keys[][2] = {
        {a->start, b->start}, {a->end, b->end}, {a->cpu, b->cpu}, {a->count, b->count}};
    for (size_t i = 0; i < SPC_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static spc_error *write_loss(spc_import *import, const spc_loss *loss)
{
    uint64_t start = SPC_MAX(loss->start, spc_import_recording(import)->start_time);
    spc_entry entry = spc_entry_at(SPC_ENTRY_LOSS, SPC_MIN(start, loss->end));
    entry.duration = loss->end - entry.time;
    entry.weight = loss->count;
    entry.cpu = loss->cpu;
    return spc_write_entry(import->writer, &entry);
}

spc_error *spc_losses_catch_up(spc_import *import)
{
    spc_loss *losses = import->losses.items;
    if (!import->losses_are_sorted)
        qsort(losses + import->next_loss, import->losses.count - import->next_loss, sizeof *losses,
              by_start);
    import->losses_are_sorted = true;
    for (; import->next_loss < import->losses.count; import->next_loss++) {
        const spc_loss *loss = &losses[import->next_loss];
        if (loss->start >= import->now && loss->end > import->now)
            return NULL;
        import->uncertain_until = SPC_MAX(import->uncertain_until, loss->end);
        SPC_TRY(write_loss(import, loss));
    }
    import->losses.count = import->next_loss = 0;
    return NULL;
}

spc_error *spc_losses_on_record(spc_import *import, const spc_record *record)
{
    uint64_t *total = &import->lost_in_buffers;
    if (record->header.type == SPC_PERF_LOST_SAMPLES) {
        if (record->header.misc & SPC_MISC_LOST_BY_FILTER)
            return NULL;
        /* Without a time, it is perf's closing count of what the LOST records told of. */
        total =
            spc_time_is_real(record->time) ? &import->lost_in_hardware : &import->lost_recounted;
    }
    *total = saturating_sum(*total, record->lost_count);
    if (total != &import->lost_in_hardware)
        return NULL;
    return write_loss(import,
                      &(spc_loss){record->time, record->time, record->lost_count, record->cpu});
}

spc_error *spc_losses_on_throttle(spc_import *import, const spc_record *record)
{
    const spc_source *source = &import->sources.items[record->attr];
    if (source->role == SPC_ROLE_NONE || source->role == SPC_ROLE_BPF_OFF_CPU)
        return NULL;
    uint32_t index = spc_map_get(&import->throttle_index, record->stream_id);
    if (index == SPC_NONE) {
        index = (uint32_t)import->throttles.count;
        SPC_TRY(SPC_VEC_PUSH(&import->throttles, spc_entry_at(SPC_ENTRY_THROTTLE, 0)));
        SPC_TRY(spc_map_add(&import->throttle_index, record->stream_id, index));
    }
    spc_entry *open = &import->throttles.items[index];
    bool begins = record->header.type == SPC_PERF_THROTTLE;
    if (open->source != SPC_NONE) {
        open->duration = begins ? 0 : import->now - open->time;
        SPC_TRY(spc_write_entry(import->writer, open));
    }
    *open = spc_entry_at(SPC_ENTRY_THROTTLE, import->now);
    open->source = begins ? source->id : SPC_NONE;
    open->cpu = record->cpu;
    return NULL;
}

spc_error *spc_losses_finish(spc_import *import)
{
    SPC_VEC_EACH (open, &import->throttles)
        if (open->source != SPC_NONE)
            SPC_TRY(spc_write_entry(import->writer, open));
    /* What a buffer lost after its last record has no LOST record, and may have been switches. */
    if (import->lost_recounted > import->lost_in_buffers)
        import->uncertain_until = UINT64_MAX;
    spc_import_recording(import)->lost_records = saturating_sum(
        SPC_MAX(import->lost_in_buffers, import->lost_recounted), import->lost_in_hardware);
    return NULL;
}
