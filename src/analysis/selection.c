#include "analysis/selection.h"

#include "base/buffer.h"

/* The kernel cuts a thread's name to this many bytes. */
#define COMM_LENGTH 15

static spc_error *unknown_event(const spc_model *model, const char *name)
{
    spc_buffer list = {0};
    SPC_VEC_EACH (event, &model->events) {
        spc_buffer_text(&list, list.size ? ", " : "");
        spc_buffer_text(&list, event->name);
    }
    if (strcmp(name, "off-cpu") == 0 && !(model->recording.flags & SPC_RECORDING_SWITCHES))
        spc_buffer_text(&list, ", or record with --switch-events -e sched:sched_switch");
    spc_buffer_byte(&list, 0);
    spc_error *error = spc_buffer_check(&list);
    if (!error)
        error = spc_fail(SPC_ERROR_EMPTY, "there is no event '%s'; choose from %s", name,
                         (const char *)list.data);
    spc_buffer_free(&list);
    return error;
}

static spc_error *select_named_event(spc_selection *selection, const spc_model *model,
                                     const char *name)
{
    bool is_known = false;
    for (size_t i = 0; i < model->sources.count; i++) {
        const spc_source_def *source = &model->sources.items[i];
        if (strcmp(name, source->perf_name) == 0 ||
            strcmp(name, model->events.items[source->event].name) == 0)
            is_known = selection->sources[i] = true;
    }
    return is_known ? NULL : unknown_event(model, name);
}

static spc_error *select_events(spc_selection *selection, const spc_model *model)
{
    const spc_options *options = selection->options;
    SPC_VEC_EACH (name, &options->events)
        SPC_TRY(select_named_event(selection, model, *name));
    selection->has_off_cpu = !options->events.count && !options->no_off_cpu;
    for (size_t i = 0; i < model->sources.count; i++) {
        uint32_t event = model->sources.items[i].event;
        bool is_off_cpu = model->events.items[event].kind == SPC_EVENT_OFF_CPU;
        selection->sources[i] = (selection->sources[i] || !options->events.count) &&
                                !(is_off_cpu && options->no_off_cpu);
        selection->events[event] |= selection->sources[i];
        selection->has_off_cpu |= is_off_cpu && selection->sources[i];
    }
    return NULL;
}

static bool is_named(const char *comm, const char *wanted)
{
    return strlen(comm) == COMM_LENGTH ? strncmp(comm, wanted, COMM_LENGTH) == 0
                                       : strcmp(comm, wanted) == 0;
}

/* Slashes at either end of `wanted` do not matter. */
static bool is_within(const char *cgroup, const char *wanted)
{
    wanted += strspn(wanted, "/");
    size_t length = strlen(wanted);
    while (length && wanted[length - 1] == '/')
        length--;
    const char *path = cgroup + strspn(cgroup, "/");
    return *cgroup && strncmp(path, wanted, length) == 0 &&
           (!length || !path[length] || path[length] == '/');
}

static bool selects_cgroup(const spc_options *options, const char *cgroup)
{
    SPC_VEC_EACH (wanted, &options->cgroups)
        if (is_within(cgroup, *wanted))
            return true;
    return !options->cgroups.count;
}

static spc_error *check_cgroups(const spc_options *options, const spc_model *model)
{
    bool has_cgroups = false;
    SPC_VEC_EACH (task, &model->tasks) {
        if (selects_cgroup(options, task->cgroup))
            return NULL;
        has_cgroups |= *task->cgroup != '\0';
    }
    if (!has_cgroups)
        return spc_fail(SPC_ERROR_EMPTY, "the recording has no cgroups for --cgroup to select by; "
                                         "record with --all-cgroups");
    return spc_fail(SPC_ERROR_EMPTY,
                    "--cgroup selects no samples; --info without it lists the cgroups");
}

static bool selects_task(const spc_options *options, const spc_model *model,
                         const spc_task_def *task)
{
    const spc_thread_def *thread = &model->threads.items[task->thread];
    if (!selects_cgroup(options, task->cgroup) ||
        !spc_id_list_selects(&options->tids, (uint32_t)thread->tid) ||
        !spc_id_list_selects(&options->pids, (uint32_t)model->processes.items[thread->process].pid))
        return false;
    SPC_VEC_EACH (name, &options->comms)
        if (is_named(task->thread_name, *name) || is_named(task->process_name, *name))
            return true;
    return !options->comms.count;
}

static uint64_t resolve_bound(const spc_time_bound *bound, const spc_model *model, uint64_t absent)
{
    if (!bound->is_set)
        return absent;
    return bound->nanoseconds + (bound->is_relative ? model->recording.start_time : 0);
}

spc_error *spc_selection_init(spc_selection *selection, const spc_model *model,
                              const spc_options *options)
{
    *selection = (spc_selection){
        .options = options,
        .is_everything = !spc_options_have_filters(options) && !options->no_off_cpu,
        .has_window = options->from.is_set || options->to.is_set,
        .from = resolve_bound(&options->from, model, 0),
        .to = resolve_bound(&options->to, model, UINT64_MAX),
        .events = calloc(model->events.count + 1, sizeof(bool)),
        .sources = calloc(model->sources.count + 1, sizeof(bool)),
        .tasks = calloc(model->tasks.count + 1, sizeof(bool)),
    };
    if (!selection->events || !selection->sources || !selection->tasks)
        return spc_no_memory();
    if (selection->has_window && !(model->recording.flags & SPC_RECORDING_TIMED))
        return spc_fail(SPC_ERROR_EMPTY, "the recording has no timestamps for --time to select "
                                         "by; record with --timestamp");
    if (options->cgroups.count)
        SPC_TRY(check_cgroups(options, model));
    for (size_t i = 0; i < model->tasks.count; i++)
        selection->tasks[i] = selects_task(options, model, &model->tasks.items[i]);
    return select_events(selection, model);
}

void spc_selection_free(spc_selection *selection)
{
    free(selection->events);
    free(selection->sources);
    free(selection->tasks);
    *selection = (spc_selection){0};
}

static bool clip(const spc_selection *selection, spc_entry *entry)
{
    uint64_t whole_end = spc_entry_end(entry);
    uint64_t start = SPC_MAX(entry->time, selection->from), end = SPC_MIN(whole_end, selection->to);
    if (entry->flags & SPC_ENTRY_UNTIMED || start > end ||
        (start == end && whole_end != entry->time))
        return false;
    if (entry->kind >= SPC_ENTRY_LOSS) {
        entry->duration = end - start;
    } else if (entry->kind != SPC_ENTRY_SAMPLE) {
        /* A wake-up before the window moves to its first nanosecond, since 0 means none. */
        uint64_t skipped = start - entry->time;
        if (entry->duration)
            entry->duration = entry->duration > skipped ? entry->duration - skipped : 1;
        entry->weight = end - start;
    }
    entry->time = start;
    return true;
}

bool spc_selection_apply(const spc_selection *selection, spc_entry *entry)
{
    if (entry->source != SPC_NONE && !selection->sources[entry->source])
        return false;
    if ((entry->kind == SPC_ENTRY_RUN || entry->kind == SPC_ENTRY_UNKNOWN) &&
        !selection->has_off_cpu)
        return false;
    bool has_task = entry->task != SPC_NONE;
    if (has_task && !selection->tasks[entry->task])
        return false;
    /* A loss on an unknown CPU may concern any of them. */
    if ((has_task || entry->cpu != SPC_NONE) &&
        !spc_id_list_selects(&selection->options->cpus, entry->cpu))
        return false;
    return !selection->has_window || clip(selection, entry);
}
