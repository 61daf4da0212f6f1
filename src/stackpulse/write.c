/*
 * stackpulse's spool, version 3. Its modules belong to processes, so each process gets its own
 * modules, frames and stacks, defined as its samples come to need them.
 *
 * Only a file's first mapping is known, so every process is shown to have it at that address. A
 * bare address could fall into such a range by chance; defining all bare frames before any module
 * keeps readers from placing them there.
 */
#include "base/print.h"
#include "base/text.h"
#include "export/writers.h"
#include "stackpulse/format.h"
#include "stackpulse/read.h"

/* Real offsets and user addresses lie far below this, and sums of two cannot wrap. */
#define OFFSET_LIMIT (UINT64_C(1) << 62)
#define PAGE_MASK UINT64_C(4095)

/* A mapping that holds all of a module's frames. */
struct extent {
    uint64_t start, size, file_offset;
};

struct first_use {
    uint32_t process_plus_one; /* 0 while it has none. */
    uint32_t id;
};

struct exporter {
    const spc_view *view;
    const spc_model *model;
    spc_sink *sink;
    struct extent *extents;
    /* Ids, by the pair of a process (SPC_NONE for what all share) and the model's index. */
    spc_map modules, frames, stacks;
    /* Most stacks belong to one process, so only those of further ones are in `stacks`. */
    struct first_use *first_uses; /* For each node. */
    uint32_t stack_count;
    spc_map threads;        /* By pid and tid. */
    spc_map process_of_pid; /* Whose modules are active. */
    SPC_VEC(uint32_t) path;
    spc_buffer text;
    uint64_t time;
    bool has_header;
};

static void put_numbers(struct exporter *e, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        spc_buffer_varint(&e->sink->buffer, numbers[i]);
}

/* Tags and booleans are bytes, which small varints are too. */
#define PUT(e, ...)                                                                                \
    put_numbers(e, (const uint64_t[]){__VA_ARGS__},                                                \
                sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static spc_error *check_id(uint32_t id)
{
    return id < SPC_NONE - 1 ? NULL
                             : spc_fail(SPC_ERROR_LIMIT,
                                        "stackpulse's format holds 4 billion stacks; select less");
}

static spc_error *new_id(spc_map *map, uint64_t key, uint32_t *id)
{
    *id = (uint32_t)map->count;
    SPC_TRY(check_id(*id));
    return spc_map_add(map, key, *id);
}

static const spc_module_def *module_of(const struct exporter *e, const spc_frame_def *frame)
{
    return frame->module == SPC_NONE ? NULL : &e->model->modules.items[frame->module];
}

static bool is_pinned(const struct exporter *e, const spc_frame_def *frame)
{
    const spc_module_def *module = module_of(e, frame);
    if (frame->is_marker || !module || module->kind == SPC_MODULE_ANONYMOUS)
        return false;
    return spc_frame_lookup_offset(frame) <
           (spc_module_is_kernel(module) ? e->extents[frame->module].size : OFFSET_LIMIT);
}

static struct extent recorded_extent(const spc_module_def *module)
{
    if (!spc_module_is_kernel(module))
        return (struct extent){SPC_MIN(module->map_start, OFFSET_LIMIT),
                               SPC_MIN(module->map_size, OFFSET_LIMIT),
                               SPC_MIN(module->map_offset, OFFSET_LIMIT)};
    /* As perf does, give the address of the kernel's reference symbol for its offset. */
    return (struct extent){module->map_start,
                           SPC_MIN(module->map_size, UINT64_MAX - module->map_start),
                           module->kind == SPC_MODULE_KERNEL ? module->map_start : 0};
}

static void widen(struct extent *extent, uint64_t offset)
{
    if (offset < extent->file_offset) {
        uint64_t more = extent->file_offset - (offset & ~PAGE_MASK);
        extent->start -= SPC_MIN(more, extent->start);
        extent->file_offset -= more;
        extent->size += more;
    }
    if (offset - extent->file_offset >= extent->size)
        extent->size = (offset | PAGE_MASK) + 1 - extent->file_offset;
}

static spc_error *measure_modules(struct exporter *e)
{
    e->extents = calloc(e->model->modules.count + 1, sizeof *e->extents);
    if (!e->extents)
        return spc_no_memory();
    for (size_t i = 0; i < e->model->modules.count; i++)
        e->extents[i] = recorded_extent(&e->model->modules.items[i]);
    SPC_VEC_EACH (frame, &e->model->frames)
        if (is_pinned(e, frame) && !spc_module_is_kernel(module_of(e, frame)))
            widen(&e->extents[frame->module], spc_frame_lookup_offset(frame));
    return NULL;
}

static spc_error *write_module(struct exporter *e, uint32_t process, uint32_t index, uint32_t *id)
{
    *id = spc_map_get(&e->modules, spc_pair(process, index));
    if (*id != SPC_NONE)
        return NULL;
    SPC_TRY(new_id(&e->modules, spc_pair(process, index), id));
    const spc_module_def *module = &e->model->modules.items[index];
    const struct extent *extent = &e->extents[index];
    int32_t pid = process == SPC_NONE ? -1 : e->model->processes.items[process].pid;
    PUT(e, SPC_PULSE_MODULE, *id, spc_zigzag(pid), extent->start, extent->start + extent->size,
        extent->file_offset, module->inode, module->device_major, module->device_minor,
        module->inode_generation, spc_module_is_kernel(module));

    size_t length = strlen(module->path);
    e->text.size = 0;
    if (spc_text_is_utf8(module->path, length))
        spc_buffer_text(&e->text, module->path);
    else
        spc_buffer_clean_text(&e->text, module->path, length);
    if (module->kind == SPC_MODULE_KERNEL)
        spc_buffer_text(&e->text, module->reference_symbol);
    spc_buffer_sized(&e->sink->buffer, e->text.data, e->text.size);
    return spc_buffer_check(&e->text);
}

static spc_error *write_bare_frame(struct exporter *e, uint32_t index)
{
    const spc_frame_def *frame = &e->model->frames.items[index];
    const spc_module_def *module = module_of(e, frame);
    uint64_t address = spc_frame_lookup_offset(frame), tag = SPC_PULSE_UNPINNED;
    if (module && spc_module_is_kernel(module))
        address += module->map_start;
    /* A guest's kernel does not count: the host's symbols would be applied to it. */
    if (frame->mode == SPC_MODE_KERNEL)
        tag |= SPC_PULSE_IN_KERNEL;
    uint32_t id;
    SPC_TRY(new_id(&e->frames, spc_pair(SPC_NONE, index), &id));
    if (frame->is_marker)
        PUT(e, SPC_PULSE_FRAME, id, SPC_PULSE_TRUNCATED, 0);
    else
        PUT(e, SPC_PULSE_FRAME, id, tag, address);
    return spc_sink_poll(e->sink);
}

static spc_error *write_frame(struct exporter *e, uint32_t process, uint32_t index, uint32_t *id)
{
    const spc_frame_def *frame = &e->model->frames.items[index];
    bool is_shared = !is_pinned(e, frame) || spc_module_is_kernel(module_of(e, frame));
    uint32_t owner = is_shared ? SPC_NONE : process, module;
    *id = spc_map_get(&e->frames, spc_pair(owner, index));
    if (*id != SPC_NONE)
        return NULL;
    SPC_TRY(write_module(e, owner, frame->module, &module));
    SPC_TRY(new_id(&e->frames, spc_pair(owner, index), id));
    uint64_t offset = spc_frame_lookup_offset(frame);
    PUT(e, SPC_PULSE_FRAME, *id, 2 * (uint64_t)module,
        is_shared ? e->extents[frame->module].file_offset + offset : offset);
    return NULL;
}

static uint32_t find_stack(const struct exporter *e, uint32_t process, uint32_t node)
{
    const struct first_use first = e->first_uses[node];
    return first.process_plus_one == process + 1 ? first.id
                                                 : spc_map_get(&e->stacks, spc_pair(process, node));
}

static spc_error *add_stack(struct exporter *e, uint32_t process, uint32_t node, uint32_t *id)
{
    SPC_TRY(check_id(e->stack_count));
    *id = e->stack_count++;
    if (e->first_uses[node].process_plus_one)
        return spc_map_add(&e->stacks, spc_pair(process, node), *id);
    e->first_uses[node] = (struct first_use){process + 1, *id};
    return NULL;
}

/* The format has one marker, for the root end. It stands for "[no stack]" too. */
static spc_error *write_stack(struct exporter *e, uint32_t process, uint32_t node, uint32_t *id)
{
    const spc_node *nodes = e->view->nodes;
    if (nodes[node].parent != SPC_NONE && e->model->frames.items[nodes[node].frame].is_marker)
        node = nodes[node].parent;
    for (*id = SPC_NONE; node != SPC_NONE; node = nodes[node].parent) {
        *id = find_stack(e, process, node);
        if (*id != SPC_NONE)
            break;
        SPC_TRY(SPC_VEC_PUSH(&e->path, node));
    }
    while (e->path.count) {
        uint32_t prefix = *id == SPC_NONE ? SPC_PULSE_NO_PREFIX : *id, frame;
        node = e->path.items[--e->path.count];
        SPC_TRY(write_frame(e, process, nodes[node].frame, &frame));
        SPC_TRY(add_stack(e, process, node, id));
        PUT(e, SPC_PULSE_STACK, *id, prefix, frame);
    }
    return NULL;
}

/* The program comes first, as it does in a real process, since readers have no other name. */
static spc_error *enter_process(struct exporter *e, uint32_t index)
{
    const spc_process_def *process = &e->model->processes.items[index];
    uint32_t previous = spc_map_get(&e->process_of_pid, (uint32_t)process->pid), id;
    if (previous == index)
        return NULL;
    if (previous != SPC_NONE)
        PUT(e, SPC_PULSE_DEACTIVATE_PROCESS, spc_zigzag(process->pid));
    if (process->executable != SPC_NONE &&
        e->model->modules.items[process->executable].kind == SPC_MODULE_FILE)
        SPC_TRY(write_module(e, index, process->executable, &id));
    return spc_map_set(&e->process_of_pid, (uint32_t)process->pid, index);
}

static spc_error *write_thread(struct exporter *e, const spc_thread_def *thread, uint32_t *id)
{
    int32_t pid = e->model->processes.items[thread->process].pid;
    uint64_t key = spc_pair((uint32_t)pid, (uint32_t)thread->tid);
    *id = spc_map_get(&e->threads, key);
    if (*id != SPC_NONE)
        return NULL;
    SPC_TRY(new_id(&e->threads, key, id));
    PUT(e, SPC_PULSE_THREAD, *id, spc_zigzag(pid), (uint32_t)thread->tid);
    return NULL;
}

/* The mean time that a sample stands for, or 0 when samples do not measure time. */
static uint64_t interval_us(const spc_view *view)
{
    const spc_event_def *event = &view->model->events.items[view->main_event];
    const spc_view_event *totals = &view->events[view->main_event];
    if (!(event->flags & SPC_EVENT_BY_TIME))
        return 0;
    uint64_t interval = event->flags & SPC_EVENT_IN_NANOSECONDS ? totals->weight / totals->samples
                                                                : spc_event_interval(event);
    uint64_t rounded = interval / 1000 + (interval % 1000 >= 500);
    return SPC_MIN(SPC_MAX(rounded, 1), SPC_PULSE_MAX_INTERVAL_US);
}

static spc_error *write_header(struct exporter *e, uint64_t first_time)
{
    uint64_t wall_time = spc_view_wall_time(e->view, first_time);
    spc_buffer_append(&e->sink->buffer, SPC_STACKPULSE_MAGIC "3", sizeof SPC_STACKPULSE_MAGIC "3");
    PUT(e, wall_time / 1000, interval_us(e->view));
    for (uint32_t i = 0; i < e->model->frames.count; i++)
        if (e->view->frames[i].line_count && !is_pinned(e, &e->model->frames.items[i]))
            SPC_TRY(write_bare_frame(e, i));
    e->has_header = true;
    return NULL;
}

static spc_error *write_sample(void *context, const spc_entry *entry)
{
    struct exporter *e = context;
    if (!spc_entry_has_stack(entry) || entry->event != e->view->main_event)
        return NULL;
    if (!e->has_header)
        SPC_TRY(write_header(e, entry->time));
    const spc_thread_def *thread =
        &e->model->threads.items[e->model->tasks.items[entry->task].thread];
    uint32_t thread_id, stack_id;
    SPC_TRY(enter_process(e, thread->process));
    SPC_TRY(write_thread(e, thread, &thread_id));
    SPC_TRY(write_stack(e, thread->process, entry->stack, &stack_id));
    PUT(e, SPC_PULSE_SAMPLE, spc_zigzag((int64_t)entry->time - (int64_t)e->time), thread_id,
        stack_id);
    e->time = entry->time;
    return spc_sink_poll(e->sink);
}

spc_error *spc_export_stackpulse(const spc_view *view, spc_sink *sink)
{
    struct exporter e = {.view = view, .model = view->model, .sink = sink};
    e.first_uses = calloc(view->node_count + 1, sizeof *e.first_uses);
    spc_error *error = e.first_uses ? measure_modules(&e) : spc_no_memory();
    if (!error)
        error = spc_view_each(view, write_sample, &e);
    if (!error)
        spc_log(view->options, SPC_LOG_NOTE,
                "the stackpulse format holds the stacks and times of %s, but no weights, other "
                "events, CPUs, names or build ids; to keep those, use the spool format",
                view->model->events.items[view->main_event].name);
    free(e.extents);
    free(e.first_uses);
    spc_map_free(&e.modules);
    spc_map_free(&e.frames);
    spc_map_free(&e.stacks);
    spc_map_free(&e.threads);
    spc_map_free(&e.process_of_pid);
    SPC_VEC_FREE(&e.path);
    spc_buffer_free(&e.text);
    return error;
}
