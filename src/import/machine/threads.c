#include "import/machine/threads.h"

#include "base/text.h"
#include "import/machine/mappings.h"
#include "import/machine/modules.h"
#include "import/sched/schedule.h"
#include "import/stacks/deferred.h"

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

static spc_error *intern_name(spc_import *import, spc_text name, const char **out)
{
    uint32_t id;
    SPC_TRY(spc_strings_intern(&import->names, name.start, SPC_MIN(name.length, MAX_NAME), &id));
    *out = import->names.list.items[id].text;
    return NULL;
}

/* Without a name, an id is called as perf calls it. */
static const char *name_or_id(const char *name, int32_t id, char fallback[static 16])
{
    if (name && *name)
        return name;
    if (id == 0)
        return "swapper";
    snprintf(fallback, 16, ":%" PRId32, id);
    return fallback;
}

static spc_error *write_process(spc_import *import, spc_process *process)
{
    char fallback[16];
    spc_process_def def = {process->pid, process->parent_pid,
                           name_or_id(process->name, process->pid, fallback), SPC_NONE};
    if (process->image->executable)
        SPC_TRY(spc_module_of(import, process->image->executable, process->image, &def.executable));
    return spc_write_process(import->writer, &def, &process->id);
}

static spc_error *write_thread(spc_import *import, spc_thread_state *thread)
{
    char fallback[16];
    uint64_t start = spc_import_recording(import)->start_time;
    spc_thread_def def = {thread->process->id,
                          thread->tid,
                          name_or_id(thread->name, thread->tid, fallback),
                          thread->flags,
                          SPC_MAX(thread->first_time, start),
                          SPC_MAX(thread->last_time, start)};
    return spc_write_thread(import->writer, &def, &thread->id);
}

spc_error *spc_thread_define_task(spc_import *import, spc_thread_state *thread)
{
    spc_process *process = thread->process;
    if (process->id == SPC_NONE)
        SPC_TRY(write_process(import, process));
    if (thread->id == SPC_NONE)
        SPC_TRY(write_thread(import, thread));
    char thread_fallback[16], process_fallback[16];
    spc_task_def def = {thread->id, name_or_id(thread->name, thread->tid, thread_fallback),
                        name_or_id(process->name, process->pid, process_fallback)};
    thread->task_process_name = process->name;
    return spc_write_task(import->writer, &def, &thread->task);
}

/* Closes a thread's accounts. One that was not seen to end lasts until `end`, if we know how. */
static spc_error *finish_thread(spc_import *import, spc_thread_state *thread, uint64_t end)
{
    if (thread->is_finished)
        return NULL;
    thread->is_finished = true;
    SPC_TRY(spc_schedule_finish(import, thread, end));
    SPC_TRY(spc_deferred_give_up(import, thread));
    return thread->id == SPC_NONE ? NULL : write_thread(import, thread);
}

/* The thread's id has gone to another, so it ended some time after it was last seen. */
static spc_error *retire_thread(spc_import *import, spc_thread_state *thread)
{
    if (import->last_thread == thread)
        import->last_thread = NULL;
    return finish_thread(import, thread, thread->last_time);
}

static spc_error *retire_threads(spc_import *import, spc_process *process,
                                 spc_thread_state *survivor)
{
    for (spc_thread_state *thread = process->threads; thread; thread = thread->sibling)
        if (thread != survivor)
            SPC_TRY(retire_thread(import, thread));
    return NULL;
}

static spc_process *find_process(const spc_import *import, int32_t pid)
{
    uint32_t index = spc_map_get(&import->process_index, (uint32_t)pid);
    return index == SPC_NONE ? NULL : import->processes.items[index];
}

static spc_error *create_process(spc_import *import, int32_t pid, const spc_process *parent,
                                 spc_process **out)
{
    spc_process *previous = find_process(import, pid);
    spc_process *process = spc_arena_alloc(&import->arena, 1, sizeof *process);
    if (!process)
        return spc_no_memory();
    *process = (spc_process){.pid = pid, .parent_pid = -1, .id = SPC_NONE};
    SPC_TRY(spc_image_create(import, pid, parent ? parent->image : NULL, &process->image));
    if (previous) {
        SPC_TRY(retire_threads(import, previous, NULL));
        spc_image_release(import, previous->image);
    }
    SPC_TRY(SPC_VEC_PUSH(&import->processes, process));
    *out = process;
    return spc_map_set(&import->process_index, (uint32_t)pid,
                       (uint32_t)import->processes.count - 1);
}

spc_error *spc_threads_get_process(spc_import *import, int32_t pid, spc_process **out)
{
    *out = find_process(import, pid);
    return *out ? NULL : create_process(import, pid, NULL, out);
}

static spc_thread_state *find_thread(const spc_import *import, uint64_t key)
{
    uint32_t index = spc_map_get(&import->thread_index, key);
    return index == SPC_NONE || import->threads.items[index]->is_finished
               ? NULL
               : import->threads.items[index];
}

spc_thread_state *spc_threads_find(const spc_import *import, int32_t tid)
{
    return tid > 0 ? find_thread(import, thread_key(tid, 0)) : NULL;
}

static spc_error *create_thread(spc_import *import, spc_process *process, int32_t tid, uint64_t key,
                                spc_thread_state **out)
{
    spc_thread_state *previous = find_thread(import, key);
    if (previous)
        SPC_TRY(retire_thread(import, previous));
    spc_thread_state *thread = spc_arena_alloc(&import->arena, 1, sizeof *thread);
    if (!thread)
        return spc_no_memory();
    *thread = (spc_thread_state){.tid = tid,
                                 .index = (uint32_t)import->threads.count,
                                 .process = process,
                                 .sibling = process->threads,
                                 .id = SPC_NONE,
                                 .task = SPC_NONE,
                                 .schedule = {.stack = {.node = SPC_NONE}}};
    SPC_TRY(SPC_VEC_PUSH(&import->threads, thread));
    process->threads = *out = thread;
    return spc_map_set(&import->thread_index, key, thread->index);
}

static spc_error *get_by_key(spc_import *import, int32_t pid, int32_t tid, uint64_t key,
                             spc_thread_state **out)
{
    spc_thread_state *thread = find_thread(import, key);
    if (!thread || (pid != -1 && thread->process->pid != pid)) {
        spc_process *process;
        SPC_TRY(spc_threads_get_process(import, pid, &process));
        SPC_TRY(create_thread(import, process, tid, key, &thread));
    }
    *out = thread;
    return NULL;
}

spc_error *spc_threads_get(spc_import *import, int32_t pid, int32_t tid, spc_thread_state **out)
{
    spc_thread_state *last = import->last_thread;
    if (!last || last->tid != tid || last->process->pid != pid)
        SPC_TRY(get_by_key(import, pid, tid, thread_key(tid, (uint32_t)pid), &import->last_thread));
    *out = import->last_thread;
    return NULL;
}

spc_error *spc_threads_get_idle(spc_import *import, uint32_t cpu, spc_thread_state **out)
{
    return get_by_key(import, 0, 0, thread_key(0, cpu + 1), out);
}

static bool happens_now(const spc_import *import, const spc_record *record)
{
    return import->is_timed && spc_time_is_real(record->time);
}

spc_error *spc_threads_on_fork(spc_import *import, const spc_record *record)
{
    const spc_perf_task *task = &record->task;
    if (task->pid <= 0 || task->tid <= 0)
        return NULL;
    /* perf describes tasks that were there before it as forks, and lists their mappings itself. */
    bool is_made_up =
        (record->header.misc & SPC_MISC_FORK_SYNTHESIZED) ||
        (record->time == 0 && spc_import_attr(import, record)->sample_id_all && import->is_timed);
    spc_thread_state *thread;
    if (is_made_up) {
        SPC_TRY(spc_threads_get(import, task->pid, task->tid, &thread));
        if (task->tid == task->pid)
            thread->process->parent_pid = task->parent_pid;
        return NULL;
    }
    const spc_thread_state *parent = spc_threads_find(import, task->parent_tid);
    const char *name = parent && parent->process->pid == task->parent_pid ? parent->name : NULL;
    spc_process *process;
    if (task->pid == task->parent_pid || task->tid != task->pid) {
        SPC_TRY(spc_threads_get_process(import, task->pid, &process));
    } else {
        SPC_TRY(
            create_process(import, task->pid, find_process(import, task->parent_pid), &process));
        process->parent_pid = task->parent_pid;
        process->name = name;
    }
    SPC_TRY(create_thread(import, process, task->tid, thread_key(task->tid, 0), &thread));
    thread->name = name;
    if (happens_now(import, record)) {
        thread->flags |= SPC_THREAD_FORKED;
        spc_thread_observe(import, thread);
    }
    return NULL;
}

/* An exec ends the other threads. If one of those made it, it goes on under the leader's id. */
static spc_error *exec(spc_import *import, const spc_record *record, spc_thread_state **thread)
{
    spc_process *process = (*thread)->process;
    if ((*thread)->flags & SPC_THREAD_EXITED)
        SPC_TRY(
            create_thread(import, process, (*thread)->tid, thread_key((*thread)->tid, 0), thread));
    SPC_TRY(retire_threads(import, process, *thread));
    process->threads = *thread;
    (*thread)->sibling = NULL;
    spc_image_release(import, process->image);
    SPC_TRY(spc_image_create(import, process->pid, NULL, &process->image));
    process->image->may_be_in_exec = true;
    if (!happens_now(import, record))
        return NULL;
    spc_thread_observe(import, *thread);
    return spc_schedule_on_activity(import, *thread, record->cpu);
}

spc_error *spc_threads_on_comm(spc_import *import, const spc_record *record)
{
    const spc_perf_comm *comm = &record->comm;
    if (comm->pid <= 0 || comm->tid <= 0)
        return NULL;
    spc_thread_state *thread;
    const char *name;
    SPC_TRY(spc_threads_get(import, comm->pid, comm->tid, &thread));
    SPC_TRY(intern_name(import, comm->name, &name));
    if (record->header.misc & SPC_MISC_COMM_EXEC)
        SPC_TRY(exec(import, record, &thread));
    if (name != thread->name)
        thread->task = SPC_NONE;
    thread->name = name;
    if (comm->tid == comm->pid)
        thread->process->name = name;
    return NULL;
}

spc_error *spc_threads_on_exit(spc_import *import, const spc_record *record)
{
    spc_thread_state *thread = spc_threads_find(import, record->task.tid);
    if (!thread || (thread->flags & SPC_THREAD_EXITED))
        return NULL;
    if (happens_now(import, record)) {
        spc_thread_observe(import, thread);
        SPC_TRY(spc_schedule_on_proof_of_running(import, thread, record->cpu));
    }
    /* It stays known, since a system-wide recording samples it on its way out. */
    thread->flags |= SPC_THREAD_EXITED;
    return spc_deferred_give_up(import, thread);
}

spc_error *spc_threads_finish(spc_import *import)
{
    SPC_VEC_EACH (thread, &import->threads)
        SPC_TRY(finish_thread(import, *thread, import->now));
    SPC_VEC_EACH (process, &import->processes)
        if ((*process)->id != SPC_NONE)
            SPC_TRY(write_process(import, *process));
    return NULL;
}

void spc_threads_free(spc_import *import)
{
    SPC_VEC_EACH (thread, &import->threads)
        spc_deferred_free(*thread);
    SPC_VEC_FREE(&import->threads);
    SPC_VEC_FREE(&import->processes);
    spc_map_free(&import->thread_index);
    spc_map_free(&import->process_index);
    spc_strings_free(&import->names);
}
