/* Encodes definitions. read_tables.c is its mirror. */
#include "spool/writer_state.h"

static void put(spc_writer *writer, uint64_t value)
{
    spc_buffer_varint(&writer->record, value);
}

static void put_signed(spc_writer *writer, int64_t value)
{
    put(writer, spc_zigzag(value));
}

static void put_optional(spc_writer *writer, uint32_t index)
{
    put(writer, (uint32_t)(index + 1));
}

static void put_text(spc_writer *writer, const char *text)
{
    spc_buffer_sized(&writer->record, text, text ? strnlen(text, SPC_MAX_TEXT) : 0);
}

static void put_build_id(spc_writer *writer, const spc_build_id *build_id)
{
    spc_buffer_sized(&writer->record, build_id->bytes, build_id->size);
    put(writer, build_id->is_padded);
}

/* Starts a record that names its index, so that a later one can supersede it. */
static spc_error *put_id(spc_writer *writer, unsigned table, uint32_t *id)
{
    if (*id == SPC_NONE)
        SPC_TRY(spc_writer_next_id(writer, table, id));
    put(writer, *id);
    return NULL;
}

static void put_recording(spc_writer *writer, const spc_recording_def *recording)
{
    put_text(writer, recording->command);
    put_text(writer, recording->workload);
    put_text(writer, recording->hostname);
    put_text(writer, recording->os_release);
    put_text(writer, recording->architecture);
    put_text(writer, recording->cpu_name);
    put_text(writer, recording->perf_version);
    put(writer, recording->cpu_count);
    put(writer, recording->flags);
    put_signed(writer, recording->clock);
    put(writer, recording->start_time);
    put(writer, recording->end_time);
    put(writer, recording->wall_time);
    put(writer, recording->wall_reference);
    put(writer, recording->lost_records);
    put(writer, recording->needed_copy_size);
}

spc_error *spc_write_recording(spc_writer *writer, const spc_recording_def *recording)
{
    put_recording(writer, recording);
    return spc_writer_end_record(writer, SPC_RECORD_RECORDING);
}

static void put_label(spc_writer *writer, const spc_label_def *label)
{
    put_text(writer, label->key);
    put_text(writer, label->value);
}

spc_error *spc_write_label(spc_writer *writer, const spc_label_def *label)
{
    put_label(writer, label);
    return spc_writer_end_record(writer, SPC_RECORD_LABEL);
}

spc_error *spc_write_run(spc_writer *writer, uint32_t index, const spc_run_def *run)
{
    put(writer, index);
    put_text(writer, run->name);
    put(writer, run->start_time);
    put(writer, run->kernel_address);
    put(writer, run->stack_method);
    put(writer, run->label_count);
    for (uint32_t i = 0; i < run->label_count; i++)
        put_label(writer, &run->labels[i]);
    put(writer, run->event_count);
    for (uint32_t i = 0; i < run->event_count; i++)
        put(writer, run->events[i]);
    put_recording(writer, &run->recording);
    return spc_writer_end_record(writer, SPC_RECORD_RUN);
}

spc_error *spc_write_event(spc_writer *writer, const spc_event_def *event, uint32_t *id)
{
    *id = SPC_NONE;
    SPC_TRY(put_id(writer, SPC_TABLE_EVENTS, id));
    put_text(writer, event->name);
    put(writer, event->kind);
    put(writer, event->flags);
    put(writer, event->frequency);
    put(writer, event->period);
    put(writer, event->stack_method);
    put(writer, event->stack_copy_size);
    put(writer, event->field_count);
    for (uint32_t i = 0; i < event->field_count; i++) {
        put_text(writer, event->fields[i].name);
        put(writer, event->fields[i].type);
    }
    return spc_writer_end_record(writer, SPC_RECORD_EVENT);
}

spc_error *spc_write_source(spc_writer *writer, const spc_source_def *source, uint32_t *id)
{
    *id = SPC_NONE;
    SPC_TRY(put_id(writer, SPC_TABLE_SOURCES, id));
    put(writer, source->event);
    put_text(writer, source->perf_name);
    return spc_writer_end_record(writer, SPC_RECORD_SOURCE);
}

spc_error *spc_write_module(spc_writer *writer, const spc_module_def *module, uint32_t *id)
{
    SPC_TRY(spc_writer_next_id(writer, SPC_TABLE_MODULES, id));
    put(writer, module->kind);
    put_text(writer, module->path);
    put_build_id(writer, &module->build_id);
    put(writer, module->device_major);
    put(writer, module->device_minor);
    put(writer, module->inode);
    put(writer, module->inode_generation);
    put(writer, module->map_start);
    put(writer, module->map_size);
    put(writer, module->map_offset);
    put_text(writer, module->reference_symbol);
    put(writer, module->word_size);
    put_signed(writer, module->pid);
    put(writer, module->image);
    put_optional(writer, module->kind == SPC_MODULE_ANONYMOUS ? module->inherited_from : SPC_NONE);
    return spc_writer_end_record(writer, SPC_RECORD_MODULE);
}

spc_error *spc_write_module_status(spc_writer *writer, uint32_t module,
                                   const spc_module_status *status)
{
    put(writer, module);
    put(writer, status->was_sought);
    put(writer, status->match);
    put_text(writer, status->file);
    put_build_id(writer, &status->build_id);
    put(writer, status->searched_count);
    for (uint32_t i = 0; i < status->searched_count; i++)
        put_text(writer, status->searched[i]);
    put_text(writer, status->warning_code);
    put_text(writer, status->cause);
    put_text(writer, status->advice);
    put(writer, status->holds_musl);
    return spc_writer_end_record(writer, SPC_RECORD_MODULE_STATUS);
}

spc_error *spc_write_process(spc_writer *writer, const spc_process_def *process, uint32_t *id)
{
    SPC_TRY(put_id(writer, SPC_TABLE_PROCESSES, id));
    put_signed(writer, process->pid);
    put_signed(writer, process->parent_pid);
    put_text(writer, process->name);
    put_optional(writer, process->executable);
    if (process->run)
        put(writer, process->run);
    return spc_writer_end_record(writer, SPC_RECORD_PROCESS);
}

spc_error *spc_write_thread(spc_writer *writer, const spc_thread_def *thread, uint32_t *id)
{
    SPC_TRY(put_id(writer, SPC_TABLE_THREADS, id));
    put(writer, thread->process);
    put_signed(writer, thread->tid);
    put_text(writer, thread->name);
    put(writer, thread->flags);
    put(writer, thread->start_time);
    put(writer, thread->end_time);
    return spc_writer_end_record(writer, SPC_RECORD_THREAD);
}

spc_error *spc_write_task(spc_writer *writer, const spc_task_def *task, uint32_t *id)
{
    SPC_TRY(spc_writer_next_id(writer, SPC_TABLE_TASKS, id));
    put(writer, task->thread);
    put_text(writer, task->thread_name);
    put_text(writer, task->process_name);
    put_text(writer, task->cgroup);
    return spc_writer_end_record(writer, SPC_RECORD_TASK);
}

static unsigned frame_bits(const spc_frame_def *frame)
{
    return frame->mode | (frame->is_return_address ? SPC_FRAME_BIT_RETURN : 0U) |
           (frame->is_marker ? SPC_FRAME_BIT_MARKER : 0U);
}

spc_error *spc_write_new_frame(spc_writer *writer, const spc_frame_def *frame, uint32_t *id)
{
    SPC_TRY(spc_writer_next_id(writer, SPC_TABLE_FRAMES, id));
    put(writer, frame_bits(frame));
    put_optional(writer, frame->module);
    put(writer, frame->offset);
    return spc_writer_end_record(writer, SPC_RECORD_FRAME);
}

static spc_error *intern_large_frame(spc_writer *writer, const spc_frame_def *frame, uint32_t *id)
{
    unsigned bits = frame_bits(frame);
    spc_map_probe probe =
        spc_map_probe_for(spc_hash_combine(spc_pair(frame->module, bits), frame->offset));
    for (uint32_t index; (index = spc_map_next(&writer->large_frame_index, &probe)) != SPC_NONE;) {
        const struct spc_large_frame *known = &writer->large_frames.items[index];
        *id = known->id;
        if (known->def.offset == frame->offset && known->def.module == frame->module &&
            frame_bits(&known->def) == bits)
            return NULL;
    }
    SPC_TRY(spc_write_new_frame(writer, frame, id));
    SPC_TRY(SPC_VEC_PUSH(&writer->large_frames, (struct spc_large_frame){*frame, *id}));
    return spc_map_add(&writer->large_frame_index, probe.key,
                       (uint32_t)writer->large_frames.count - 1);
}

static inline bool fits_key(const spc_frame_def *frame, uint64_t *key)
{
    enum {
        OFFSET_BITS = 47,
        MODULE_BITS = 12
    };
    uint64_t module = (uint32_t)(frame->module + 1);
    *key = ((uint64_t)frame_bits(frame) << MODULE_BITS | module) << OFFSET_BITS | frame->offset;
    return !(frame->offset >> OFFSET_BITS) && !(module >> MODULE_BITS);
}

spc_error *spc_write_frame(spc_writer *writer, const spc_frame_def *frame, uint32_t *id)
{
    uint64_t key;
    if (!fits_key(frame, &key))
        return intern_large_frame(writer, frame, id);
    *id = spc_map_get(&writer->frame_index, key);
    if (*id != SPC_NONE)
        return NULL;
    SPC_TRY(spc_write_new_frame(writer, frame, id));
    return spc_map_add(&writer->frame_index, key, *id);
}

spc_error *spc_write_marker(spc_writer *writer, spc_marker marker, uint32_t *frame)
{
    return spc_write_frame(
        writer, &(spc_frame_def){.offset = marker, .module = SPC_NONE, .is_marker = true}, frame);
}

spc_error *spc_write_string(spc_writer *writer, const char *text, uint32_t *id)
{
    *id = 0;
    if (!text || !*text)
        return NULL;
    size_t length = strnlen(text, SPC_MAX_TEXT), known = writer->strings.list.count;
    SPC_TRY(spc_strings_intern(&writer->strings, text, length, id));
    if (*id < known) {
        *id += writer->first_string;
        return NULL;
    }
    SPC_TRY(spc_writer_next_id(writer, SPC_TABLE_STRINGS, id));
    spc_buffer_sized(&writer->record, text, length);
    return spc_writer_end_record(writer, SPC_RECORD_STRING);
}

spc_error *spc_write_symbol(spc_writer *writer, uint32_t frame, const spc_symbol_def *symbol,
                            const spc_level_def *levels)
{
    put(writer, frame);
    put(writer, symbol->origin);
    put(writer, symbol->kind);
    put(writer, symbol->name);
    put(writer, (symbol->has_range ? SPC_SYMBOL_BIT_RANGE : 0U) |
                    (symbol->has_address ? SPC_SYMBOL_BIT_ADDRESS : 0U));
    if (symbol->has_range) {
        put(writer, symbol->start);
        put(writer, symbol->size);
    }
    if (symbol->has_address)
        put(writer, symbol->address);
    put(writer, symbol->level_count);
    for (unsigned i = 0; i < symbol->level_count; i++) {
        put(writer, levels[i].name);
        put(writer, levels[i].file);
        put(writer, levels[i].line);
        put(writer, levels[i].start_line);
    }
    return spc_writer_end_record(writer, SPC_RECORD_SYMBOL);
}

spc_error *spc_write_symbol_level(spc_writer *writer, spc_symbol_level level)
{
    put(writer, level);
    return spc_writer_end_record(writer, SPC_RECORD_SYMBOL_LEVEL);
}

spc_error *spc_write_warnings(spc_writer *writer, const spc_warnings *warnings)
{
    SPC_VEC_EACH (warning, &warnings->list) {
        put_text(writer, (*warning)->code);
        put_text(writer, (*warning)->message);
        SPC_TRY(spc_writer_end_record(writer, SPC_RECORD_WARNING));
    }
    return NULL;
}
