#include "import/sched/losses.h"

#include "import/timeline/timeline.h"

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

spc_error *spc_losses_foresee(spc_losses *losses, spc_loss loss)
{
    losses->are_sorted = false;
    return SPC_VEC_PUSH(&losses->foreseen, loss);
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

static spc_error *add_loss(spc_losses *losses, const spc_loss *loss)
{
    uint64_t start = SPC_MAX(loss->start, spc_replay_recording(losses->replay)->start_time);
    spc_entry entry = spc_entry_at(SPC_ENTRY_LOSS, SPC_MIN(start, loss->end));
    entry.duration = loss->end - entry.time;
    entry.weight = loss->count;
    entry.cpu = loss->cpu;
    return spc_timeline_add(losses->timeline, &entry);
}

spc_error *spc_losses_catch_up(spc_losses *losses)
{
    const uint64_t now = losses->replay->now;
    spc_loss *list = losses->foreseen.items;
    if (!losses->are_sorted)
        qsort(list + losses->next, losses->foreseen.count - losses->next, sizeof *list, by_start);
    losses->are_sorted = true;
    for (; losses->next < losses->foreseen.count; losses->next++) {
        const spc_loss *loss = &list[losses->next];
        if (loss->start >= now && loss->end > now)
            return NULL;
        losses->scheduler->uncertain_until = SPC_MAX(losses->scheduler->uncertain_until, loss->end);
        losses->mappings->loss_count++;
        SPC_TRY(add_loss(losses, loss));
    }
    losses->foreseen.count = losses->next = 0;
    return NULL;
}

spc_error *spc_losses_on_record(spc_losses *losses, const spc_record *record)
{
    uint64_t *total = &losses->in_buffers;
    /* An image that began during the loss may lack mappings too. */
    losses->mappings->loss_count += record->header.type == SPC_PERF_LOST;
    if (record->header.type == SPC_PERF_LOST_SAMPLES) {
        if (record->header.misc & SPC_MISC_LOST_BY_FILTER)
            return NULL;
        /* Without a time, it is perf's closing count of what the LOST records told of. */
        total = spc_time_is_real(record->time) ? &losses->in_hardware : &losses->recounted;
    }
    *total = saturating_sum(*total, record->lost_count);
    if (total != &losses->in_hardware)
        return NULL;
    return add_loss(losses,
                    &(spc_loss){record->time, record->time, record->lost_count, record->cpu});
}

spc_error *spc_losses_on_throttle(spc_losses *losses, const spc_record *record,
                                  const spc_source *source)
{
    if (source->role == SPC_ROLE_NONE || source->role == SPC_ROLE_BPF_OFF_CPU)
        return NULL;
    uint32_t index = spc_map_get(&losses->throttle_index, record->stream_id);
    if (index == SPC_NONE) {
        index = (uint32_t)losses->throttles.count;
        SPC_TRY(SPC_VEC_PUSH(&losses->throttles, spc_entry_at(SPC_ENTRY_THROTTLE, 0)));
        SPC_TRY(spc_map_add(&losses->throttle_index, record->stream_id, index));
    }
    spc_entry *open = &losses->throttles.items[index];
    bool begins = record->header.type == SPC_PERF_THROTTLE;
    if (open->source != SPC_NONE) {
        open->duration = begins ? 0 : losses->replay->now - open->time;
        SPC_TRY(spc_timeline_add(losses->timeline, open));
    }
    *open = spc_entry_at(SPC_ENTRY_THROTTLE, losses->replay->now);
    open->source = begins ? source->id : SPC_NONE;
    open->cpu = record->cpu;
    return NULL;
}

spc_error *spc_losses_finish(spc_losses *losses)
{
    SPC_VEC_EACH (open, &losses->throttles)
        if (open->source != SPC_NONE)
            SPC_TRY(spc_timeline_add(losses->timeline, open));
    /* What a buffer lost after its last record has no LOST record, and may have been switches. */
    if (losses->recounted > losses->in_buffers)
        losses->scheduler->uncertain_until = UINT64_MAX;
    spc_replay_recording(losses->replay)->lost_records =
        saturating_sum(SPC_MAX(losses->in_buffers, losses->recounted), losses->in_hardware);
    return NULL;
}

void spc_losses_free(spc_losses *losses)
{
    SPC_VEC_FREE(&losses->foreseen);
    SPC_VEC_FREE(&losses->throttles);
    spc_map_free(&losses->throttle_index);
}
