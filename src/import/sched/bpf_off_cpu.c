#include "import/sched/bpf_off_cpu.h"

struct wait {
    int32_t pid, tid;
    uint64_t length;
    spc_cursor chain;
};

static bool is_known(const spc_threads *threads, int32_t pid, int32_t tid)
{
    const spc_thread_state *thread = spc_threads_find(threads, tid);
    return thread && thread->process->pid == pid;
}

static bool read_raw(const spc_threads *threads, spc_cursor raw, struct wait *wait)
{
    int32_t first = (int32_t)spc_cursor_u32(&raw), second = (int32_t)spc_cursor_u32(&raw);
    /* Some versions exchange the two in the samples of single waits. */
    bool is_exchanged = !is_known(threads, first, second) && is_known(threads, second, first);
    wait->pid = SPC_MAX(is_exchanged ? second : first, -1);
    wait->tid = SPC_MAX(is_exchanged ? first : second, -1);
    wait->length = spc_cursor_u64(&raw);
    wait->chain = spc_cursor_take_array(&raw, spc_cursor_u64(&raw), 8);
    return !raw.overrun;
}

spc_error *spc_bpf_off_cpu_on_sample(spc_threads *threads, const spc_events *events,
                                     const spc_record *record)
{
    const spc_perf_sample *sample = &record->sample;
    struct wait wait = {record->pid, record->tid, sample->period, sample->chain};
    if ((spc_cursor_left(&sample->raw) && !read_raw(threads, sample->raw, &wait)) ||
        wait.length >= SPC_TIME_LIMIT / 2) {
        threads->replay->session.malformed_records++;
        return NULL;
    }
    spc_thread_state *thread;
    SPC_TRY(spc_threads_get(threads, wait.pid, wait.tid, &thread));
    const spc_source *source = events->sources.items[record->attr];
    spc_raw_sample raw = {
        .entry = spc_entry_at(
            source->id == events->off_cpu_source ? SPC_ENTRY_GAP : SPC_ENTRY_SAMPLE, 0),
        .bytes = record->bytes.at,
        .block = record->block,
        .size = record->header.size,
        .absent_size = record->absent_size,
        .misc = record->header.misc,
        .thread = thread->index,
        .user_chain = &wait.chain,
        .source = source,
        .image = thread->process->image};
    raw.entry.source = source->id;
    raw.entry.weight = wait.length;
    raw.entry.mode = SPC_MODE_USER;
    if (spc_time_is_real(record->time) && record->time > wait.length) {
        raw.entry.time = record->time - wait.length;
        spc_thread_observe(thread, threads->replay->now);
    } else {
        raw.entry.flags = SPC_ENTRY_UNTIMED;
    }
    SPC_TRY(spc_thread_task(threads, thread, &raw.entry.task));
    return spc_timeline_add_sample(threads->timeline, &raw);
}
