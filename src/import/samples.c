#include "import/samples.h"

#include "import/sched/bpf_off_cpu.h"
#include "import/sched/switches.h"
#include "import/stacks/builder.h"
#include "import/stacks/chain.h"

struct spc_counter {
    uint64_t id;
    int32_t tid;
    uint64_t value;
};

/* Inherited counters share an id, but each thread's counts for itself. */
static spc_error *take_difference(spc_sampling *sampling, uint64_t id, int32_t tid, uint64_t value,
                                  uint64_t *difference)
{
    spc_map_probe probe = spc_map_probe_for(spc_hash_combine((uint32_t)tid, id));
    for (uint32_t index; (index = spc_map_next(&sampling->counter_index, &probe)) != SPC_NONE;) {
        struct spc_counter *counter = &sampling->counters.items[index];
        if (counter->id != id || counter->tid != tid)
            continue;
        /* A smaller value is from a new thread with the same id, or a counter that was reset. */
        *difference = value >= counter->value ? value - counter->value : value;
        counter->value = value;
        return NULL;
    }
    *difference = value;
    SPC_TRY(SPC_VEC_PUSH(&sampling->counters, (struct spc_counter){id, tid, value}));
    return spc_map_add(&sampling->counter_index, probe.key, (uint32_t)sampling->counters.count - 1);
}

/* Leader sampling: each counter that has moved since its last sample gets a share of this one. */
static spc_error *share_out(spc_sampling *sampling, const spc_record *record,
                            spc_raw_sample *sample)
{
    const spc_events *events = sampling->events;
    const spc_attr *attr = &sample->source->attr;
    spc_cursor counters = record->sample.counters;
    sampling->shares.count = 0;
    SPC_TRY(SPC_VEC_RESERVE(&sampling->shares, 1));
    for (uint64_t id, value; spc_counters_next(attr, &counters, &id, &value);) {
        uint32_t index = spc_map_get(&events->replay->session.attrs.by_id, id);
        if (index == SPC_NONE && events->sources.count == 1)
            index = 0;
        const spc_source *member = index == SPC_NONE ? NULL : events->sources.items[index];
        if (!member || member->id == SPC_NONE || member->role == SPC_ROLE_BPF_OFF_CPU)
            continue;
        spc_counter_share share = {member->id};
        SPC_TRY(
            take_difference(sampling, id, attr->inherit ? record->tid : -1, value, &share.weight));
        if (share.weight)
            SPC_TRY(SPC_VEC_PUSH(&sampling->shares, share));
    }
    sample->shares = sampling->shares.items;
    sample->share_count = sampling->shares.count;
    return NULL;
}

static size_t chain_limit(const spc_sampling *sampling, const spc_source *source)
{
    if (source->stack_method != SPC_STACKS_FRAME_POINTERS)
        return SIZE_MAX;
    if (source->attr.max_stack)
        return source->attr.max_stack;
    return sampling->has_long_chains ? SIZE_MAX : SPC_DEFAULT_MAX_CHAIN;
}

/* Until an exec returns, the registers are those of a program whose code and stack are gone. */
static bool is_in_exec(spc_image *image, const spc_source *source, const spc_record *record)
{
    const spc_perf_sample *sample = &record->sample;
    const spc_arch *arch = spc_sample_arch(source, record);
    if (source->stack_method != SPC_STACKS_DWARF || sample->register_abi == SPC_REGS_ABI_NONE ||
        !arch)
        return false;
    spc_machine machine;
    spc_machine_load(&machine, arch, source->attr.user_register_mask, sample->registers,
                     sample->stack);
    image->may_be_in_exec = spc_record_mode(record) == SPC_MODE_KERNEL &&
                            spc_machine_knows(&machine, arch->pc) &&
                            !spc_space_find(image->memory.space, machine.registers[arch->pc]);
    return image->may_be_in_exec;
}

/* Begins a sample with what its header says. */
static inline spc_error *begin_sample(spc_threads *threads, const spc_record *record,
                                      const spc_source *source, spc_thread_state *thread,
                                      spc_raw_sample *sample)
{
    const spc_replay *replay = threads->replay;
    /* Member by member, since a compiler clears a struct of this size by a slow instruction. */
    sample->entry = spc_entry_at(SPC_ENTRY_SAMPLE, replay->is_timed ? record->time : replay->now);
    sample->bytes = record->bytes.at;
    sample->block = record->block;
    sample->size = record->header.size;
    sample->absent_size = record->absent_size;
    sample->misc = record->header.misc;
    sample->flags = 0;
    sample->thread = thread->index;
    sample->user_chain = NULL;
    sample->source = source;
    sample->image = thread->process->image;
    sample->keeper = NULL;
    sample->shares = NULL;
    sample->share_count = 0;
    sample->entry.source = source->id;
    sample->entry.cpu = record->cpu;
    sample->entry.mode = (uint8_t)spc_record_mode(record);
    if (SPC_UNLIKELY(!(source->attr.sample_type & SPC_SAMPLE_TID)) && threads->mappings->only_image)
        sample->image = threads->mappings->only_image;
    if (SPC_UNLIKELY(!spc_time_is_real(sample->entry.time))) {
        sample->entry.time = 0;
        sample->entry.flags = SPC_ENTRY_UNTIMED;
    } else {
        spc_thread_observe(thread, replay->now);
        if (threads->scheduler->source != SPC_SWITCHES_NONE)
            SPC_TRY(spc_schedule_on_activity(threads->scheduler, thread, record->cpu));
    }
    return spc_thread_task(threads, thread, &sample->entry.task);
}

/* Id 0 is the idle task, or else one that lies outside perf's pid namespace. */
static spc_error *find_thread(spc_threads *threads, const spc_record *record,
                              spc_thread_state **out)
{
    if (record->tid != 0)
        return spc_threads_get(threads, record->pid, record->tid, out);
    if (spc_sample_has_user_part(record))
        return spc_threads_get(threads, -1, -1, out);
    return spc_threads_get_idle(threads, record->cpu, out);
}

static spc_error *add_decoded(spc_sampling *sampling, const spc_record *record,
                              const spc_source *source)
{
    spc_threads *threads = sampling->threads;
    spc_thread_state *thread;
    SPC_TRY(find_thread(threads, record, &thread));
    if ((source->attr.sample_type & SPC_SAMPLE_CGROUP) &&
        record->sample.cgroup != thread->cgroup_id)
        SPC_TRY(spc_thread_set_cgroup(threads, thread, record->sample.cgroup));
    spc_raw_sample sample;
    SPC_TRY(begin_sample(threads, record, source, thread, &sample));
    if (sample.image->may_be_in_exec && is_in_exec(sample.image, source, record))
        sample.flags |= SPC_SAMPLE_IN_EXEC;
    if (spc_cursor_left(&record->sample.counters) && (source->attr.read_format & SPC_READ_ID))
        SPC_TRY(share_out(sampling, record, &sample));

    /* The kernel stops a chain at its limit without a sign. */
    const size_t limit = chain_limit(sampling, source);
    spc_chain_reader chain = {0};
    if (source->attr.defers_chains || spc_cursor_left(&record->sample.chain) / 8 >= limit)
        chain = spc_chain_survey(record->sample.chain);
    sample.flags |= chain.length == limit ? SPC_SAMPLE_CHAIN_FULL : 0;
    sampling->has_long_chains |= chain.length > limit && !source->attr.max_stack;

    const bool tells_of_switches =
        source->role != SPC_ROLE_PLAIN && !(sample.entry.flags & SPC_ENTRY_UNTIMED);
    if (tells_of_switches && source->role != SPC_ROLE_SCHED_WAKING &&
        source->stack_method != SPC_STACKS_NONE)
        sample.keeper = &thread->lane.kept;
    SPC_TRY(spc_lane_add_sample(&thread->lane, threads->timeline, &sample,
                                chain.is_deferred ? &chain.cookie : NULL));
    return tells_of_switches ? spc_switches_on_sample(threads->scheduler, record, thread) : NULL;
}

static spc_error *decode_and_add(spc_sampling *sampling, const spc_record *undecoded,
                                 const spc_source *source)
{
    if (source->role == SPC_ROLE_NONE)
        return NULL;
    spc_record record;
    memcpy(&record, undecoded, offsetof(spc_record, sample));
    if (SPC_UNLIKELY(!spc_sample_decode(&source->attr, &record))) {
        sampling->events->replay->session.malformed_records++;
        return NULL;
    }
    return source->role == SPC_ROLE_BPF_OFF_CPU
               ? spc_bpf_off_cpu_on_sample(sampling->threads, sampling->events, &record)
               : add_decoded(sampling, &record, source);
}

spc_error *spc_sampling_on_sample(spc_sampling *sampling, const spc_record *record)
{
    const spc_source *source = sampling->events->sources.items[record->attr];
    if (source->role != SPC_ROLE_PLAIN || record->tid == 0 || source->attr.defers_chains ||
        (source->attr.sample_type & (SPC_SAMPLE_READ | SPC_SAMPLE_CGROUP)) ||
        record->header.size / 8U > chain_limit(sampling, source))
        return decode_and_add(sampling, record, source);
    spc_threads *threads = sampling->threads;
    spc_thread_state *thread;
    SPC_TRY(spc_threads_get(threads, record->pid, record->tid, &thread));
    if (SPC_UNLIKELY(thread->process->image->may_be_in_exec) &&
        source->stack_method == SPC_STACKS_DWARF)
        return decode_and_add(sampling, record, source);
    spc_raw_sample sample;
    SPC_TRY(begin_sample(threads, record, source, thread, &sample));
    return spc_lane_add_sample(&thread->lane, threads->timeline, &sample, NULL);
}

spc_error *spc_sampling_on_deferred_chain(spc_sampling *sampling, const spc_record *record)
{
    if (record->tid == 0)
        return NULL;
    spc_thread_state *thread;
    SPC_TRY(spc_threads_get(sampling->threads, record->pid, record->tid, &thread));
    return spc_lane_on_chain(&thread->lane, sampling->threads->timeline, &record->deferred,
                             thread->process->image);
}

void spc_sampling_free(spc_sampling *sampling)
{
    SPC_VEC_FREE(&sampling->counters);
    spc_map_free(&sampling->counter_index);
    SPC_VEC_FREE(&sampling->shares);
}
