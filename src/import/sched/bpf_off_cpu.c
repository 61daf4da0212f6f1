/*
 * `perf record --off-cpu`. Totals for each thread and stack come last, with made-up times. Newer
 * versions also record each long wait as it ends, and put the real fields in the raw data.
 */
#include "import/samples.h"

#include "import/machine/threads.h"
#include "import/stacks/deferred.h"
#include "import/stacks/stacks.h"

struct wait {
    int32_t pid, tid;
    uint64_t length;
    spc_cursor chain;
};

static bool is_known(const spc_import *import, int32_t pid, int32_t tid)
{
    const spc_thread_state *thread = spc_threads_find(import, tid);
    return thread && thread->process->pid == pid;
}

static bool read_raw(const spc_import *import, spc_cursor raw, struct wait *wait)
{
    int32_t first = (int32_t)spc_cursor_u32(&raw), second = (int32_t)spc_cursor_u32(&raw);
    /* Some versions exchange the two in the samples of single waits. */
    bool is_exchanged = !is_known(import, first, second) && is_known(import, second, first);
    wait->pid = SPC_MAX(is_exchanged ? second : first, -1);
    wait->tid = SPC_MAX(is_exchanged ? first : second, -1);
    wait->length = spc_cursor_u64(&raw);
    wait->chain = spc_cursor_take_array(&raw, spc_cursor_u64(&raw), 8);
    return !raw.overrun;
}

spc_error *spc_samples_on_bpf_off_cpu(spc_import *import, const spc_record *record)
{
    const spc_perf_sample *sample = &record->sample;
    struct wait wait = {record->pid, record->tid, sample->period, sample->chain};
    if ((spc_cursor_left(&sample->raw) && !read_raw(import, sample->raw, &wait)) ||
        wait.length >= SPC_TIME_LIMIT / 2) {
        import->session.malformed_records++;
        return NULL;
    }
    spc_thread_state *thread;
    SPC_TRY(spc_threads_get(import, wait.pid, wait.tid, &thread));
    spc_stack_ref stack;
    SPC_TRY(spc_stack_begin(import, thread->process->image));
    SPC_TRY(spc_stack_add_chain(import, wait.chain, SPC_MODE_USER));
    if (import->stacks->count == 0 && !spc_cursor_left(&sample->raw))
        SPC_TRY(spc_stack_add_sample(import, record));
    SPC_TRY(spc_stack_end(import, thread, &stack));

    uint32_t source = import->sources.items[record->attr].id;
    spc_entry entry =
        spc_entry_at(source == import->off_cpu_source ? SPC_ENTRY_GAP : SPC_ENTRY_SAMPLE, 0);
    entry.source = source;
    entry.weight = wait.length;
    entry.mode = SPC_MODE_USER;
    if (spc_time_is_real(record->time) && record->time > wait.length) {
        entry.time = record->time - wait.length;
        spc_thread_observe(import, thread);
    } else {
        entry.flags = SPC_ENTRY_UNTIMED;
    }
    import->sample_count++;
    return spc_thread_emit(import, thread, &entry, &stack);
}
