#include "import/machine/threads.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_NAME = 256
};

/* A thread without an id of its own is told from others by its process or CPU. */
static uint64_t thread_key(int32_t tid, uint32_t qualifier)
{
    return spc_pair(tid > 0 ? 0 : qualifier, (uint32_t)tid);
}

static spc_error *intern_text(spc_threads *threads, spc_text text, size_t limit, const char **out)
{
    uint32_t id;
    SPC_TRY(spc_strings_intern(&threads->names, text.start, SPC_MIN(text.length, limit), &id));
    *out = threads->names.list.items[id].text;
    return NULL;
}

/* Without a name, an id is called as perf calls it. */
static spc_error *name_or_id(spc_threads *threads, const char *name, int32_t id, const char **out)
{
    *out = name && *name ? name : id == 0 ? "swapper" : NULL;
    if (*out)
        return NULL;
    char text[16];
    size_t length = (size_t)snprintf(text, sizeof text, ":%" PRId32, id);
    return intern_text(threads, (spc_text){text, length}, MAX_NAME, out);
}

static spc_error *define_process(spc_threads *threads, spc_process *process)
{
    spc_process_def def = {.pid = process->pid, .parent_pid = process->parent_pid};
    SPC_TRY(name_or_id(threads, process->name, process->pid, &def.name));
    return spc_timeline_define_process(threads->timeline, &def, process->image->executable,
                                       &process->id);
}

static spc_error *define_thread(spc_threads *threads, spc_thread_state *thread)
{
    uint64_t start = spc_replay_recording(threads->replay)->start_time;
    spc_thread_def def = {.process = thread->process->id,
                          .tid = thread->tid,
                          .flags = thread->flags,
                          .start_time = SPC_MAX(thread->first_time, start),
                          .end_time = SPC_MAX(thread->last_time, start)};
    SPC_TRY(name_or_id(threads, thread->name, thread->tid, &def.name));
    return spc_timeline_define_thread(threads->timeline, &def, &thread->id);
}

spc_error *spc_thread_define_task(spc_threads *threads, spc_thread_state *thread)
{
    spc_process *process = thread->process;
    if (process->id == SPC_NONE)
        SPC_TRY(define_process(threads, process));
    if (thread->id == SPC_NONE)
        SPC_TRY(define_thread(threads, thread));
    spc_task_def def = {.thread = thread->id, .cgroup = thread->cgroup};
    SPC_TRY(name_or_id(threads, thread->name, thread->tid, &def.thread_name));
    SPC_TRY(name_or_id(threads, process->name, process->pid, &def.process_name));
    thread->task_process_name = process->name;
    return spc_timeline_define_task(threads->timeline, &def, &thread->task);
}

/* Closes a thread's accounts. One that was not seen to end lasts until `end`, if we know how. */
static spc_error *finish_thread(spc_threads *threads, spc_thread_state *thread, uint64_t end)
{
    if (thread->is_finished)
        return NULL;
    thread->is_finished = true;
    SPC_TRY(spc_schedule_finish(threads->scheduler, thread, end));
    SPC_TRY(spc_lane_give_up(&thread->lane, threads->timeline));
    return thread->id == SPC_NONE ? NULL : define_thread(threads, thread);
}

/* The thread's id has gone to another, so it ended some time after it was last seen. */
static spc_error *retire_thread(spc_threads *threads, spc_thread_state *thread)
{
    threads->recent[(uint32_t)thread->tid % SPC_RECENT_THREADS] = NULL;
    return finish_thread(threads, thread, thread->last_time);
}

static spc_error *retire_threads(spc_threads *threads, spc_process *process,
                                 spc_thread_state *survivor)
{
    for (spc_thread_state *thread = process->threads; thread; thread = thread->sibling)
        if (thread != survivor)
            SPC_TRY(retire_thread(threads, thread));
    return NULL;
}

static spc_process *find_process(const spc_threads *threads, int32_t pid)
{
    uint32_t index = spc_map_get(&threads->process_index, (uint32_t)pid);
    return index == SPC_NONE ? NULL : threads->processes.items[index];
}

static spc_error *create_process(spc_threads *threads, int32_t pid, const spc_process *parent,
                                 spc_process **out)
{
    spc_process *previous = find_process(threads, pid);
    spc_process *process = spc_arena_alloc(&threads->replay->arena, 1, sizeof *process);
    if (!process)
        return spc_no_memory();
    *process = (spc_process){.pid = pid, .parent_pid = -1, .id = SPC_NONE};
    SPC_TRY(
        spc_image_create(threads->mappings, pid, parent ? parent->image : NULL, &process->image));
    if (previous) {
        SPC_TRY(retire_threads(threads, previous, NULL));
        spc_image_release(threads->mappings, previous->image);
    }
    SPC_TRY(SPC_VEC_PUSH(&threads->processes, process));
    *out = process;
    return spc_map_set(&threads->process_index, (uint32_t)pid,
                       (uint32_t)threads->processes.count - 1);
}

spc_error *spc_threads_get_process(spc_threads *threads, int32_t pid, spc_process **out)
{
    *out = find_process(threads, pid);
    return *out ? NULL : create_process(threads, pid, NULL, out);
}

static spc_thread_state *find_thread(const spc_threads *threads, uint64_t key)
{
    uint32_t index = spc_map_get(&threads->thread_index, key);
    return index == SPC_NONE || threads->list.items[index]->is_finished
               ? NULL
               : threads->list.items[index];
}

spc_thread_state *spc_threads_find(const spc_threads *threads, int32_t tid)
{
    return tid > 0 ? find_thread(threads, thread_key(tid, 0)) : NULL;
}

static spc_error *create_thread(spc_threads *threads, spc_process *process, int32_t tid,
                                uint64_t key, spc_thread_state **out)
{
    spc_thread_state *previous = find_thread(threads, key);
    if (previous)
        SPC_TRY(retire_thread(threads, previous));
    spc_thread_state *thread = spc_arena_alloc(&threads->replay->arena, 1, sizeof *thread);
    if (!thread)
        return spc_no_memory();
    *thread = (spc_thread_state){.tid = tid,
                                 .index = (uint32_t)threads->list.count,
                                 .process = process,
                                 .sibling = process->threads,
                                 .id = SPC_NONE,
                                 .task = SPC_NONE};
    SPC_TRY(SPC_VEC_PUSH(&threads->list, thread));
    process->threads = *out = thread;
    return spc_map_set(&threads->thread_index, key, thread->index);
}

static spc_error *get_by_key(spc_threads *threads, int32_t pid, int32_t tid, uint64_t key,
                             spc_thread_state **out)
{
    spc_thread_state *thread = find_thread(threads, key);
    if (!thread || (pid != -1 && thread->process->pid != pid)) {
        spc_process *process;
        SPC_TRY(spc_threads_get_process(threads, pid, &process));
        SPC_TRY(create_thread(threads, process, tid, key, &thread));
    }
    *out = thread;
    return NULL;
}

spc_error *spc_threads_look_up(spc_threads *threads, int32_t pid, int32_t tid,
                               spc_thread_state **out)
{
    return get_by_key(threads, pid, tid, thread_key(tid, (uint32_t)pid), out);
}

spc_error *spc_threads_get_idle(spc_threads *threads, uint32_t cpu, spc_thread_state **out)
{
    return get_by_key(threads, 0, 0, thread_key(0, cpu + 1), out);
}

/* perf describes the tasks that were there before it in records that have no time. */
static bool is_made_up(const spc_replay *replay, const spc_record *record)
{
    return record->time == 0 && replay->is_timed &&
           replay->session.attrs.list.items[record->attr].sample_id_all;
}

spc_error *spc_threads_on_fork(spc_threads *threads, const spc_record *record)
{
    const spc_perf_task *task = &record->task;
    if (task->pid <= 0 || task->tid <= 0)
        return NULL;
    spc_thread_state *thread;
    /* Such a task inherits nothing: perf lists its mappings itself. */
    if ((record->header.misc & SPC_MISC_FORK_SYNTHESIZED) || is_made_up(threads->replay, record)) {
        SPC_TRY(spc_threads_get(threads, task->pid, task->tid, &thread));
        if (task->tid == task->pid)
            thread->process->parent_pid = task->parent_pid;
        return NULL;
    }
    const spc_thread_state *parent = spc_threads_find(threads, task->parent_tid);
    const char *name = parent && parent->process->pid == task->parent_pid ? parent->name : NULL;
    spc_process *process;
    if (task->pid == task->parent_pid || task->tid != task->pid) {
        SPC_TRY(spc_threads_get_process(threads, task->pid, &process));
    } else {
        SPC_TRY(
            create_process(threads, task->pid, find_process(threads, task->parent_pid), &process));
        process->parent_pid = task->parent_pid;
        process->name = name;
    }
    SPC_TRY(create_thread(threads, process, task->tid, thread_key(task->tid, 0), &thread));
    thread->name = name;
    if (parent) {
        thread->cgroup = parent->cgroup;
        thread->cgroup_id = parent->cgroup_id;
    }
    if (spc_happens_now(threads->replay, record)) {
        thread->flags |= SPC_THREAD_FORKED;
        spc_thread_observe(thread, threads->replay->now);
    }
    return NULL;
}

/* An exec ends the other threads. If one of those made it, it goes on under the leader's id. */
static spc_error *exec(spc_threads *threads, const spc_record *record, spc_thread_state **thread)
{
    spc_process *process = (*thread)->process;
    if ((*thread)->flags & SPC_THREAD_EXITED)
        SPC_TRY(
            create_thread(threads, process, (*thread)->tid, thread_key((*thread)->tid, 0), thread));
    SPC_TRY(retire_threads(threads, process, *thread));
    process->threads = *thread;
    (*thread)->sibling = NULL;
    SPC_TRY(spc_lane_give_up(&(*thread)->lane, threads->timeline));
    spc_image_release(threads->mappings, process->image);
    SPC_TRY(spc_image_create(threads->mappings, process->pid, NULL, &process->image));
    process->image->may_be_in_exec = true;
    process->image->whole_at_loss_count = threads->mappings->loss_count;
    if (!spc_happens_now(threads->replay, record))
        return NULL;
    spc_thread_observe(*thread, threads->replay->now);
    return spc_schedule_on_activity(threads->scheduler, *thread, record->cpu);
}

spc_error *spc_threads_on_comm(spc_threads *threads, const spc_record *record)
{
    const spc_perf_comm *comm = &record->comm;
    if (comm->pid <= 0 || comm->tid <= 0)
        return NULL;
    spc_thread_state *thread;
    const char *name;
    SPC_TRY(spc_threads_get(threads, comm->pid, comm->tid, &thread));
    SPC_TRY(intern_text(threads, comm->name, MAX_NAME, &name));
    thread->was_listed |= is_made_up(threads->replay, record);
    if (record->header.misc & SPC_MISC_COMM_EXEC)
        SPC_TRY(exec(threads, record, &thread));
    if (name != thread->name)
        thread->task = SPC_NONE;
    thread->name = name;
    if (comm->tid == comm->pid)
        thread->process->name = name;
    return NULL;
}

spc_error *spc_threads_on_exit(spc_threads *threads, const spc_record *record)
{
    spc_thread_state *thread = spc_threads_find(threads, record->task.tid);
    if (!thread || (thread->flags & SPC_THREAD_EXITED))
        return NULL;
    if (spc_happens_now(threads->replay, record)) {
        spc_thread_observe(thread, threads->replay->now);
        SPC_TRY(spc_schedule_on_proof_of_running(threads->scheduler, thread, record->cpu));
    }
    /* It stays known, since a system-wide recording samples it on its way out. */
    thread->flags |= SPC_THREAD_EXITED;
    return spc_lane_give_up(&thread->lane, threads->timeline);
}

spc_error *spc_threads_on_cgroup(spc_threads *threads, const spc_record *record)
{
    const spc_text path = record->cgroup.path;
    uint32_t name;
    SPC_TRY(spc_strings_intern(&threads->names, path.start, path.length, &name));
    return spc_map_set(&threads->cgroups, record->cgroup.id, name);
}

spc_error *spc_thread_set_cgroup(spc_threads *threads, spc_thread_state *thread, uint64_t id)
{
    uint32_t name = spc_map_get(&threads->cgroups, id);
    const char *path = name == SPC_NONE ? NULL : threads->names.list.items[name].text;
    /* perf lists no cgroup that lies outside its own cgroup namespace. */
    if (!path && id) {
        char text[32];
        size_t length = (size_t)snprintf(text, sizeof text, "[cgroup %" PRIu64 "]", id);
        SPC_TRY(intern_text(threads, (spc_text){text, length}, MAX_NAME, &path));
    }
    if (path != thread->cgroup)
        thread->task = SPC_NONE;
    thread->cgroup = path;
    thread->cgroup_id = id;
    return NULL;
}

spc_error *spc_threads_finish(spc_threads *threads)
{
    SPC_VEC_EACH (thread, &threads->list)
        SPC_TRY(finish_thread(threads, *thread, threads->replay->now));
    SPC_VEC_EACH (process, &threads->processes)
        if ((*process)->id != SPC_NONE)
            SPC_TRY(define_process(threads, *process));
    return NULL;
}

void spc_threads_free(spc_threads *threads)
{
    SPC_VEC_EACH (thread, &threads->list)
        spc_lane_free(&(*thread)->lane);
    SPC_VEC_FREE(&threads->list);
    SPC_VEC_FREE(&threads->processes);
    spc_map_free(&threads->thread_index);
    spc_map_free(&threads->process_index);
    spc_map_free(&threads->cgroups);
    spc_strings_free(&threads->names);
}
