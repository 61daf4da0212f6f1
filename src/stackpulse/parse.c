/* The records of a stackpulse spool. They have no lengths, so nothing can be skipped. */
#include "base/text.h"
#include "stackpulse/file.h"
#include "stackpulse/format.h"
#include "stackpulse/read.h"

#include <inttypes.h>

enum {
    BLOCK_SIZE = 64 * 1024,
    LARGEST_RECORD = 128 /* A module's path aside. */
};

typedef struct parser {
    spc_pulse_file *file;
    spc_stream *stream;
    spc_buffer window;
    spc_cursor in; /* On the window. An overrun means that the file ends within the record. */
    bool at_end;
    bool has_bad_number;
    unsigned version;
    uint64_t record_offset;
    uint64_t time;
    spc_map image_of_pid, thread_index;
    SPC_VEC(uint32_t) thread_of_id;
} parser;

static uint64_t position(const parser *p)
{
    return spc_stream_position(p->stream) - spc_cursor_left(&p->in);
}

/* Makes the cursor hold `size` bytes, or all that remain. */
static spc_error *fill(parser *p, size_t size)
{
    size_t left = spc_cursor_left(&p->in), got;
    if (left >= size || p->at_end)
        return NULL;
    if (left)
        memmove(p->window.data, p->in.at, left);
    p->window.size = left;
    size_t wanted = SPC_MAX(size, BLOCK_SIZE);
    uint8_t *room = spc_buffer_room(&p->window, wanted);
    if (!room)
        return spc_no_memory();
    SPC_TRY(spc_stream_read(p->stream, room, wanted, &got));
    p->at_end = got < wanted;
    p->in = spc_cursor_make(p->window.data, left + got, false);
    return spc_stream_progress(p->stream);
}

static SPC_RETURNS_ERROR spc_error *damaged(const parser *p, const char *what, uint64_t value)
{
    return spc_fail(SPC_ERROR_CORRUPT,
                    "the stackpulse spool is damaged at offset %" PRIu64 ": %s %" PRIu64
                    "; copy or record it again",
                    p->record_offset, what, value);
}

static uint64_t number(parser *p)
{
    bool has_room = spc_cursor_left(&p->in) >= SPC_VARINT_MAX;
    uint64_t value = spc_cursor_varint(&p->in);
    p->has_bad_number |= has_room && p->in.overrun;
    return value;
}

static int64_t signed_number(parser *p)
{
    uint64_t value = number(p);
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* The next three pass what was cut off, which the caller learns from the overrun. */

static spc_error *read_new_id(parser *p, size_t count, const char *complaint)
{
    uint64_t id = number(p);
    return p->in.overrun || (id == count && id < SPC_NONE - 1) ? NULL : damaged(p, complaint, id);
}

static spc_error *read_reference(parser *p, size_t count, const char *complaint, uint32_t *out)
{
    uint64_t id = number(p);
    *out = (uint32_t)id;
    return p->in.overrun || id < count ? NULL : damaged(p, complaint, id);
}

static spc_error *read_pid(parser *p, int32_t *out)
{
    int64_t pid = signed_number(p);
    *out = (int32_t)pid;
    return pid == *out ? NULL : damaged(p, "a pid exceeds 32 bits:", (uint64_t)pid);
}

static spc_error *new_image(parser *p, int32_t pid, uint32_t image_number, uint32_t *id)
{
    *id = (uint32_t)p->file->images.count;
    SPC_TRY(SPC_VEC_PUSH(&p->file->images,
                         (spc_pulse_image){pid, image_number, SPC_NONE, SPC_NONE, false}));
    return spc_map_set(&p->image_of_pid, (uint32_t)pid, *id);
}

static spc_error *current_image(parser *p, int32_t pid, uint32_t *id)
{
    *id = spc_map_get(&p->image_of_pid, (uint32_t)pid);
    return *id == SPC_NONE ? new_image(p, pid, 0, id) : NULL;
}

/* An exit deactivates modules as an exec does, so it takes a new module to begin an image. */
static spc_error *join_image(parser *p, int32_t pid, spc_pulse_module *module)
{
    SPC_TRY(current_image(p, pid, &module->image));
    spc_pulse_image *image = &p->file->images.items[module->image];
    if (image->has_ended) {
        SPC_TRY(new_image(p, pid, image->number + 1, &module->image));
        image = &p->file->images.items[module->image];
    }
    module->previous = image->last_module;
    image->last_module = (uint32_t)p->file->modules.count;
    if (image->first_module == SPC_NONE)
        image->first_module = image->last_module;
    return NULL;
}

/* A length that runs past the end looks like a cut, however large it is. */
static spc_error *refuse_long_path(parser *p, uint64_t length)
{
    uint64_t end = position(p) + SPC_MIN(length, (uint64_t)INT64_MAX / 2);
    if (end > spc_stream_position(p->stream))
        SPC_TRY(spc_stream_seek(p->stream, end));
    spc_cursor_fail(&p->in);
    if (spc_stream_position(p->stream) < end)
        return NULL;
    return spc_fail(SPC_ERROR_LIMIT,
                    "the path at offset %" PRIu64 " exceeds the limit of %d bytes for a string; "
                    "the file is probably damaged, so copy or record it again",
                    p->record_offset, SPC_MAX_TEXT);
}

static spc_error *read_path(parser *p, const char **path)
{
    uint64_t length = number(p);
    if (p->in.overrun)
        return NULL;
    if (length > SPC_MAX_TEXT)
        return refuse_long_path(p, length);
    SPC_TRY(fill(p, (size_t)length));
    const char *text = (const char *)spc_cursor_bytes(&p->in, length);
    if (p->in.overrun)
        return NULL;
    if (memchr(text, 0, (size_t)length) || !spc_text_is_utf8(text, (size_t)length))
        return damaged(p, "a path is not UTF-8 text, in module", p->file->modules.count);
    *path = spc_arena_text(&p->file->arena, text, (size_t)length);
    return *path ? NULL : spc_no_memory();
}

static spc_error *read_module(parser *p)
{
    spc_pulse_module module = {.image = SPC_NONE, .previous = SPC_NONE, .active_until = SPC_NONE};
    int32_t pid;
    SPC_TRY(read_new_id(p, p->file->modules.count, "a module is out of sequence, with id"));
    SPC_TRY(read_pid(p, &pid));
    module.start = number(p);
    module.end = number(p);
    module.file_offset = number(p);
    module.inode = number(p);
    if (p->version >= 3) {
        uint64_t major = number(p), minor = number(p);
        if (SPC_MAX(major, minor) > UINT32_MAX)
            return damaged(p, "a device number exceeds 32 bits:", SPC_MAX(major, minor));
        module.device_major = (uint32_t)major;
        module.device_minor = (uint32_t)minor;
        module.inode_generation = number(p);
    }
    bool is_kernel = spc_cursor_u8(&p->in);
    SPC_TRY(read_path(p, &module.path));
    if (p->in.overrun)
        return NULL;
    if (!is_kernel)
        SPC_TRY(join_image(p, pid, &module));
    return SPC_VEC_PUSH(&p->file->modules, module);
}

/* Turns the file offset in frame->address into an address. */
static spc_error *pin_frame(parser *p, uint64_t id, spc_pulse_frame *frame)
{
    if (id >= p->file->modules.count)
        return damaged(p, "a frame refers to the undefined module", id);
    const spc_pulse_module *module = &p->file->modules.items[id];
    if (module->end < module->start || frame->address < module->file_offset ||
        frame->address - module->file_offset >= module->end - module->start)
        return damaged(p, "a frame lies outside its module", id);
    frame->address += module->start - module->file_offset;
    frame->module = (uint32_t)id;
    frame->is_kernel = module->image == SPC_NONE;
    return NULL;
}

static spc_error *read_frame(parser *p)
{
    SPC_TRY(read_new_id(p, p->file->frames.count, "a frame is out of sequence, with id"));
    uint64_t tag = number(p);
    spc_pulse_frame frame = {.address = number(p),
                             .module = SPC_NONE,
                             .module_count = (uint32_t)p->file->modules.count,
                             .is_kernel = tag & SPC_PULSE_IN_KERNEL,
                             .is_marker = tag == SPC_PULSE_TRUNCATED};
    if (p->in.overrun)
        return NULL;
    if (frame.is_marker && frame.address)
        return damaged(p, "a truncation marker has the address", frame.address);
    if (!(tag & SPC_PULSE_UNPINNED))
        SPC_TRY(pin_frame(p, tag / 2, &frame));
    return SPC_VEC_PUSH(&p->file->frames, frame);
}

static spc_error *read_stack(parser *p)
{
    spc_pulse_file *file = p->file;
    SPC_TRY(read_new_id(p, file->stacks.count, "a stack is out of sequence, with id"));
    uint64_t prefix = number(p);
    uint32_t frame_id;
    SPC_TRY(
        read_reference(p, file->frames.count, "a stack refers to the undefined frame", &frame_id));
    if (p->in.overrun)
        return NULL;
    bool is_root = prefix == SPC_PULSE_NO_PREFIX;
    if (!is_root && prefix >= file->stacks.count)
        return damaged(p, "a stack refers to the undefined prefix", prefix);
    const spc_pulse_frame *frame = &file->frames.items[frame_id];
    spc_pulse_stack stack = is_root ? (spc_pulse_stack){0} : file->stacks.items[prefix];
    stack.prefix = is_root ? SPC_NONE : (uint32_t)prefix;
    stack.frame = frame_id;
    stack.depth += !(is_root && frame->is_marker);
    stack.needs_image |= frame->module == SPC_NONE && !frame->is_kernel && !frame->is_marker;
    stack.is_truncated |= frame->is_marker;
    return SPC_VEC_PUSH(&file->stacks, stack);
}

static spc_error *read_thread(parser *p)
{
    spc_pulse_thread thread = {.image = SPC_NONE, .start_time = UINT64_MAX};
    SPC_TRY(read_new_id(p, p->thread_of_id.count, "a thread is out of sequence, with id"));
    SPC_TRY(read_pid(p, &thread.pid));
    uint64_t tid = number(p);
    if (p->in.overrun)
        return NULL;
    thread.tid = tid <= INT32_MAX ? (int32_t)tid : -1;
    uint64_t key = spc_pair((uint32_t)thread.pid, (uint32_t)thread.tid);
    uint32_t id = thread.tid < 0 ? SPC_NONE : spc_map_get(&p->thread_index, key);
    if (id == SPC_NONE) {
        id = (uint32_t)p->file->threads.count;
        SPC_TRY(SPC_VEC_PUSH(&p->file->threads, thread));
        SPC_TRY(spc_map_set(&p->thread_index, key, id));
    }
    return SPC_VEC_PUSH(&p->thread_of_id, id);
}

static spc_error *advance_time(parser *p, int64_t delta)
{
    if (delta < 0 && 0 - (uint64_t)delta > p->time)
        return damaged(p, "a sample's time falls below zero, from", p->time);
    p->time += (uint64_t)delta;
    if (p->time >= SPC_TIME_LIMIT)
        return spc_fail(SPC_ERROR_LIMIT,
                        "the sample at offset %" PRIu64 " exceeds the limit of 292 years for a "
                        "time; the file is probably damaged, so copy or record it again",
                        p->record_offset);
    if (!spc_store_size(&p->file->samples))
        p->file->first_time = p->time;
    return NULL;
}

/* The format does not say why a walk failed, nor that any other reached the outermost frame. */
static spc_unwind outcome_of(const spc_pulse_stack *stack)
{
    if (stack->depth > SPC_MAX_FRAMES)
        return SPC_UNWIND_TOO_DEEP;
    return stack->is_truncated ? SPC_UNWIND_NO_UNWIND_INFO : SPC_UNWIND_UNVERIFIED;
}

static spc_error *add_sample(parser *p, uint32_t thread_id, uint32_t stack_id)
{
    spc_pulse_file *file = p->file;
    spc_pulse_thread *thread = &file->threads.items[thread_id];
    uint32_t image;
    SPC_TRY(current_image(p, thread->pid, &image));
    if (thread->image != image) {
        thread->image = image;
        thread->task = (uint32_t)file->tasks.count;
        SPC_TRY(SPC_VEC_PUSH(&file->tasks, (spc_pulse_task){thread_id, image}));
    }
    thread->start_time = SPC_MIN(thread->start_time, p->time);
    thread->end_time = SPC_MAX(thread->end_time, p->time);

    const spc_pulse_stack *stack = &file->stacks.items[stack_id];
    spc_pulse_sample sample = {.time = p->time,
                               .task = thread->task,
                               .mode = file->frames.items[stack->frame].is_kernel ? SPC_MODE_KERNEL
                                                                                  : SPC_MODE_USER,
                               .unwind = outcome_of(stack)};
    SPC_TRY(spc_pulse_bind(file, image, stack_id, &sample.node));
    return spc_store_append(&file->samples, &sample, sizeof sample);
}

static spc_error *read_sample(parser *p)
{
    int64_t delta = signed_number(p);
    uint32_t thread, stack;
    SPC_TRY(read_reference(p, p->thread_of_id.count, "a sample refers to the undefined thread",
                           &thread));
    SPC_TRY(
        read_reference(p, p->file->stacks.count, "a sample refers to the undefined stack", &stack));
    if (p->in.overrun)
        return NULL;
    SPC_TRY(advance_time(p, delta));
    return add_sample(p, p->thread_of_id.items[thread], stack);
}

/* The perf map tells Python frames from others, so this record adds nothing. */
static spc_error *skip_python_runtime(parser *p)
{
    int32_t pid;
    number(p);
    SPC_TRY(read_pid(p, &pid));
    spc_cursor_u8(&p->in);
    return NULL;
}

static void deactivate(spc_pulse_file *file, uint32_t id)
{
    spc_pulse_module *module = &file->modules.items[id];
    module->active_until = SPC_MIN(module->active_until, (uint32_t)file->frames.count);
}

static spc_error *deactivate_process(parser *p)
{
    int32_t pid;
    SPC_TRY(read_pid(p, &pid));
    uint32_t id = spc_map_get(&p->image_of_pid, (uint32_t)pid);
    if (p->in.overrun || id == SPC_NONE || p->file->images.items[id].has_ended)
        return NULL;
    spc_pulse_image *image = &p->file->images.items[id];
    image->has_ended = true;
    for (uint32_t at = image->last_module; at != SPC_NONE; at = p->file->modules.items[at].previous)
        deactivate(p->file, at);
    return NULL;
}

static spc_error *deactivate_module(parser *p)
{
    if (p->version < 2)
        return damaged(p, "version 1 has no record of type", SPC_PULSE_DEACTIVATE_MODULE);
    uint32_t id;
    SPC_TRY(read_reference(p, p->file->modules.count,
                           "a deactivation refers to the undefined module", &id));
    if (!p->in.overrun)
        deactivate(p->file, id);
    return NULL;
}

static spc_error *read_record(parser *p)
{
    static spc_error *(*const readers[])(parser *) = {
        [SPC_PULSE_MODULE] = read_module,
        [SPC_PULSE_FRAME] = read_frame,
        [SPC_PULSE_STACK] = read_stack,
        [SPC_PULSE_THREAD] = read_thread,
        [SPC_PULSE_SAMPLE] = read_sample,
        [SPC_PULSE_PYTHON_RUNTIME] = skip_python_runtime,
        [SPC_PULSE_DEACTIVATE_PROCESS] = deactivate_process,
        [SPC_PULSE_DEACTIVATE_MODULE] = deactivate_module};
    uint8_t tag = spc_cursor_u8(&p->in);
    if (tag >= SPC_COUNT(readers) || !readers[tag])
        return damaged(p, "a record has the unknown type", tag);
    SPC_TRY(readers[tag](p));
    return p->has_bad_number ? damaged(p, "a number exceeds 64 bits in a record of type", tag)
                             : NULL;
}

static spc_error *read_header(parser *p)
{
    SPC_TRY(fill(p, LARGEST_RECORD));
    spc_cursor_bytes(&p->in, strlen(SPC_STACKPULSE_MAGIC));
    p->version = spc_cursor_u8(&p->in) - (unsigned)'0';
    bool is_terminated = spc_cursor_u8(&p->in) == 0;
    if (!p->in.overrun && (!is_terminated || p->version < 1 || p->version > 3))
        return spc_fail(SPC_ERROR_UNSUPPORTED,
                        "it is a stackpulse spool of a version other than 1, 2 or 3; "
                        "try a newer spconvert");
    p->file->start_us = number(p);
    p->file->interval_us = number(p);
    if (p->in.overrun)
        return spc_fail(SPC_ERROR_CORRUPT, "the stackpulse spool's header is cut or damaged; "
                                           "copy or record it again");
    if (p->file->interval_us > SPC_PULSE_MAX_INTERVAL_US)
        return damaged(p, "the sampling interval in microseconds is", p->file->interval_us);
    return NULL;
}

static spc_error *read_records(parser *p)
{
    SPC_TRY(read_header(p));
    while (!p->in.overrun) {
        SPC_TRY(fill(p, LARGEST_RECORD));
        p->record_offset = position(p);
        if (!spc_cursor_left(&p->in))
            break;
        SPC_TRY(read_record(p));
    }
    bool is_cut = p->in.overrun || spc_stream_is_broken(p->stream);
    if (!spc_store_size(&p->file->samples))
        return spc_fail(SPC_ERROR_EMPTY, "%s",
                        is_cut ? "the stackpulse spool is cut before its first sample; copy or "
                                 "record it again"
                               : "the stackpulse spool has no samples; record for longer");
    if (!is_cut)
        return NULL;
    return spc_warn(&p->file->warnings, SPC_WARN_TRUNCATED_INPUT,
                    "the stackpulse spool is cut at offset %" PRIu64 ", and the records before "
                    "that were converted; copy it again, or let the recorder finish",
                    p->record_offset);
}

spc_error *spc_pulse_parse(spc_stream *stream, spc_pulse_file *file)
{
    parser p = {.file = file, .stream = stream, .in = spc_cursor_make(NULL, 0, false)};
    spc_error *error = read_records(&p);
    spc_buffer_free(&p.window);
    spc_map_free(&p.image_of_pid);
    spc_map_free(&p.thread_index);
    SPC_VEC_FREE(&p.thread_of_id);
    return error;
}
