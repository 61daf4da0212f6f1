#include "import/samples.h"

#include "import/machine/threads.h"
#include "import/sched/schedule.h"
#include "import/sched/switches.h"
#include "import/stacks/chains.h"
#include "import/stacks/deferred.h"
#include "import/stacks/stacks.h"
#include "import/tracepoints.h"

/* Id 0 is the idle task, or else one that lies outside perf's pid namespace. */
static spc_error *find_thread(spc_import *import, const spc_record *record, spc_thread_state **out)
{
    if (record->tid != 0)
        return spc_threads_get(import, record->pid, record->tid, out);
    if (spc_sample_has_user_part(record))
        return spc_threads_get(import, -1, -1, out);
    return spc_threads_get_idle(import, record->cpu, out);
}

static spc_error *begin_stack(spc_import *import, const spc_record *record,
                              const spc_thread_state *thread)
{
    spc_image *image = thread->process->image;
    if (!(spc_import_attr(import, record)->sample_type & SPC_SAMPLE_TID) && import->only_image)
        image = import->only_image;
    return spc_stack_begin(import, image);
}

/* Ends the stack that has been built, and remembers it in `place` if that is not NULL. */
static spc_error *end_stack(spc_import *import, const spc_record *record, spc_thread_state *thread,
                            spc_stack_ref *place, spc_stack_ref *out)
{
    if (import->stacks->is_deferred)
        return spc_deferred_keep(import, thread, record, out);
    SPC_TRY(spc_stack_end(import, thread, out));
    if (place)
        *place = *out;
    return NULL;
}

/* Inherited counters share an id, but each thread's counts for itself. */
static spc_error *take_difference(spc_import *import, uint64_t id, int32_t tid, uint64_t value,
                                  uint64_t *difference)
{
    spc_map_probe probe = spc_map_probe_for(spc_hash_combine((uint32_t)tid, id));
    for (uint32_t index; (index = spc_map_next(&import->counter_index, &probe)) != SPC_NONE;) {
        struct spc_counter *counter = &import->counters.items[index];
        if (counter->id != id || counter->tid != tid)
            continue;
        /* A smaller value is from a new thread with the same id, or a counter that was reset. */
        *difference = value >= counter->value ? value - counter->value : value;
        counter->value = value;
        return NULL;
    }
    *difference = value;
    SPC_TRY(SPC_VEC_PUSH(&import->counters, (struct spc_counter){id, tid, value}));
    return spc_map_add(&import->counter_index, probe.key, (uint32_t)import->counters.count - 1);
}

static spc_error *emit(spc_import *import, spc_thread_state *thread, spc_entry *entry,
                       const spc_stack_ref *stack)
{
    import->sample_count++;
    return spc_thread_emit(import, thread, entry, stack);
}

/* Leader sampling: each counter that has moved since its last sample gets one here. */
static spc_error *emit_counters(spc_import *import, const spc_record *record,
                                spc_thread_state *thread, const spc_entry *sample,
                                const spc_stack_ref *stack)
{
    const spc_attr *attr = spc_import_attr(import, record);
    spc_cursor counters = record->sample.counters;
    for (uint64_t id, value; spc_counters_next(attr, &counters, &id, &value);) {
        uint32_t member = spc_map_get(&import->session.attrs.by_id, id);
        if (member == SPC_NONE && import->sources.count == 1)
            member = 0;
        if (member == SPC_NONE || import->sources.items[member].id == SPC_NONE ||
            import->sources.items[member].role == SPC_ROLE_BPF_OFF_CPU)
            continue;
        spc_entry entry = *sample;
        entry.source = import->sources.items[member].id;
        if (member != record->attr)
            entry.fields_size = 0;
        SPC_TRY(
            take_difference(import, id, attr->inherit ? record->tid : -1, value, &entry.weight));
        if (entry.weight)
            SPC_TRY(emit(import, thread, &entry, stack));
    }
    return NULL;
}

static spc_error *encode_fields(spc_import *import, const spc_record *record,
                                const spc_tracepoint *tracepoint, spc_entry *entry)
{
    import->fields.size = 0;
    spc_tracepoint_encode(tracepoint, record->sample.raw, &import->fields);
    entry->fields = import->fields.data;
    entry->fields_size = import->fields.size;
    return spc_buffer_check(&import->fields);
}

static bool reads_counters(const spc_import *import, const spc_record *record)
{
    return spc_cursor_left(&record->sample.counters) &&
           (spc_import_attr(import, record)->read_format & SPC_READ_ID);
}

/* A sample whose stack nothing else needs is written here, and then the node is SPC_NONE. */
static spc_error *find_stack(spc_import *import, const spc_record *record, spc_thread_state *thread,
                             spc_entry *entry, spc_stack_ref *out)
{
    const bool is_tracepoint =
        import->sources.items[record->attr].role != SPC_ROLE_PLAIN || entry->fields_size;
    spc_stack_ref *known = NULL;
    SPC_TRY(begin_stack(import, record, thread));
    if (is_tracepoint)
        SPC_TRY(spc_chains_find(import, record, import->stacks->image, &known));
    *out = known ? *known : (spc_stack_ref){.node = SPC_NONE};
    if (out->node != SPC_NONE)
        return NULL;
    SPC_TRY(spc_stack_add_sample(import, record));
    if (is_tracepoint || reads_counters(import, record) || import->stacks->is_deferred ||
        thread->deferral)
        return end_stack(import, record, thread, known, out);
    import->sample_count++;
    SPC_TRY(spc_thread_task(import, thread, &entry->task));
    return spc_stack_end_in_sample(import, thread, entry);
}

spc_error *spc_samples_on_record(spc_import *import, const spc_record *record)
{
    const spc_source *source = &import->sources.items[record->attr];
    if (SPC_UNLIKELY(source->role == SPC_ROLE_BPF_OFF_CPU))
        return spc_samples_on_bpf_off_cpu(import, record);
    if (SPC_UNLIKELY(source->role == SPC_ROLE_NONE))
        return NULL;
    spc_thread_state *thread;
    SPC_TRY(find_thread(import, record, &thread));

    spc_entry entry = spc_entry_at(SPC_ENTRY_SAMPLE, import->is_timed ? record->time : import->now);
    entry.source = source->id;
    entry.weight = record->sample.period;
    entry.cpu = record->cpu;
    entry.mode = (uint8_t)spc_record_mode(record);
    const bool has_time = spc_time_is_real(entry.time);
    if (has_time) {
        spc_thread_observe(import, thread);
        if (import->switch_source != SPC_SWITCHES_NONE)
            SPC_TRY(spc_schedule_on_activity(import, thread, record->cpu));
    } else {
        entry.time = 0;
        entry.flags = SPC_ENTRY_UNTIMED;
    }
    if (source->tracepoint)
        SPC_TRY(encode_fields(import, record, source->tracepoint, &entry));

    spc_stack_ref stack;
    SPC_TRY(find_stack(import, record, thread, &entry, &stack));
    if (stack.node == SPC_NONE)
        return NULL;
    SPC_TRY(reads_counters(import, record) ? emit_counters(import, record, thread, &entry, &stack)
                                           : emit(import, thread, &entry, &stack));
    return source->role != SPC_ROLE_PLAIN && has_time
               ? spc_switches_on_sample(import, record, thread, &stack)
               : NULL;
}
