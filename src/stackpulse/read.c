/* Writes a parsed stackpulse spool as one of ours. */
#include "stackpulse/read.h"

#include "base/intern.h"
#include "base/text.h"
#include "spool/paths.h"
#include "stackpulse/file.h"

#include <time.h>

#define YEAR_2000_US UINT64_C(946684800000000)

typedef struct copier {
    spc_pulse_file file;
    const spc_options *options;
    spc_writer *writer;
    spc_strings module_keys; /* Numbered as the writer numbers the modules. */
    spc_buffer key;
    spc_map process_of_pid;
    /* The writer's indexes, or SPC_NONE for what has not been written. */
    SPC_VEC(uint32_t) frame_of_use;
    SPC_VEC(uint32_t) nodes;
    SPC_VEC(uint32_t) threads;
} copier;

void spc_pulse_file_free(spc_pulse_file *file)
{
    SPC_VEC_FREE(&file->modules);
    SPC_VEC_FREE(&file->images);
    SPC_VEC_FREE(&file->frames);
    SPC_VEC_FREE(&file->stacks);
    SPC_VEC_FREE(&file->threads);
    SPC_VEC_FREE(&file->tasks);
    SPC_VEC_FREE(&file->uses);
    SPC_VEC_FREE(&file->nodes);
    SPC_VEC_FREE(&file->unbound);
    spc_store_free(&file->samples);
    spc_warnings_free(&file->warnings);
    spc_arena_free(&file->arena);
    spc_map_free(&file->use_index);
    spc_map_free(&file->node_index);
    spc_map_free(&file->bound_stacks);
}

static spc_module_kind user_module_kind(const char *path)
{
    if (strcmp(path, "[vdso]") == 0)
        return SPC_MODULE_VDSO;
    return spc_path_is_anonymous(path, false) ? SPC_MODULE_ANONYMOUS : SPC_MODULE_FILE;
}

/* stackpulse defines a module for each mapping; here, the mappings of one file share one. */
static spc_error *intern_module(copier *c, const spc_module_def *def, uint32_t *id)
{
    bool is_kernel = def->kind == SPC_MODULE_KERNEL || def->kind == SPC_MODULE_KERNEL_MODULE;
    const uint64_t identity[] = {def->kind,
                                 spc_pair(def->device_major, def->device_minor),
                                 def->inode,
                                 def->inode_generation,
                                 spc_pair((uint32_t)def->pid, def->image),
                                 is_kernel ? def->map_start : 0};
    c->key.size = 0;
    spc_buffer_append(&c->key, identity, sizeof identity);
    spc_buffer_text(&c->key, def->path);
    SPC_TRY(spc_buffer_check(&c->key));
    size_t known = c->module_keys.list.count;
    SPC_TRY(spc_strings_intern(&c->module_keys, (const char *)c->key.data, c->key.size, id));
    return *id < known ? NULL : spc_write_module(c->writer, def, id);
}

/* perf calls the kernel's mapping "[kernel.kallsyms]SYMBOL", with its address for an offset. */
static void describe_kernel(const spc_pulse_module *module, spc_module_def *def)
{
    bool is_image = !module || spc_starts_with(module->path, "[kernel") ||
                    spc_starts_with(spc_base_name(module->path), "vmlinux");
    def->kind = is_image ? SPC_MODULE_KERNEL : SPC_MODULE_KERNEL_MODULE;
    def->path = is_image ? SPC_KERNEL_PATH : module->path;
    def->map_offset = 0;
    if (module && spc_starts_with(module->path, SPC_KERNEL_PATH)) {
        def->reference_symbol = module->path + strlen(SPC_KERNEL_PATH);
        if (def->reference_symbol[0] && module->file_offset)
            def->map_start = module->file_offset;
    }
}

/* Like stackpulse, takes user code outside any module to be anonymous, for a perf map to name. */
static void describe_user(const spc_pulse_module *module, const spc_pulse_image *image,
                          spc_module_def *def)
{
    def->kind = module ? user_module_kind(module->path) : SPC_MODULE_ANONYMOUS;
    if (!module || def->kind == SPC_MODULE_ANONYMOUS) {
        def->path = "//anon";
        def->pid = image->pid;
        def->image = image->number;
        return;
    }
    def->path = module->path;
    def->device_major = module->device_major;
    def->device_minor = module->device_minor;
    def->inode = module->inode;
    def->inode_generation = module->inode_generation;
}

static spc_error *write_frame(copier *c, const spc_pulse_use *use, uint32_t *id)
{
    const spc_pulse_file *file = &c->file;
    if (use->frame == SPC_NONE || file->frames.items[use->frame].is_marker)
        return spc_write_marker(c->writer, SPC_MARKER_TRUNCATED, id);
    const spc_pulse_frame *from = &file->frames.items[use->frame];
    const spc_pulse_module *module =
        use->module == SPC_NONE ? NULL : &file->modules.items[use->module];
    spc_module_def def = {.inherited_from = SPC_NONE};
    if (module) {
        def.map_start = module->start;
        def.map_size = module->end - module->start;
        def.map_offset = module->file_offset;
    }
    if (from->is_kernel)
        describe_kernel(module, &def);
    else
        describe_user(module, &file->images.items[module ? module->image : use->image], &def);

    /* stackpulse has already moved each return address back into its call. */
    spc_frame_def frame = {.offset = from->address,
                           .mode = from->is_kernel ? SPC_MODE_KERNEL : SPC_MODE_USER};
    if (def.kind != SPC_MODULE_ANONYMOUS)
        frame.offset += def.map_offset - def.map_start;
    SPC_TRY(intern_module(c, &def, &frame.module));
    return spc_write_frame(c->writer, &frame, id);
}

static spc_error *write_stacks(copier *c)
{
    SPC_VEC_EACH (module, &c->file.modules) {
        if (!spc_ends_with(module->path, SPC_DELETED_SUFFIX))
            continue;
        module->path = spc_arena_text(&c->file.arena, module->path,
                                      strlen(module->path) - strlen(SPC_DELETED_SUFFIX));
        if (!module->path)
            return spc_no_memory();
    }
    SPC_TRY(SPC_VEC_RESIZE(&c->frame_of_use, c->file.uses.count));
    for (size_t i = 0; i < c->file.uses.count; i++)
        SPC_TRY(write_frame(c, &c->file.uses.items[i], &c->frame_of_use.items[i]));
    SPC_TRY(SPC_VEC_RESIZE(&c->nodes, c->file.nodes.count));
    for (size_t i = 0; i < c->file.nodes.count; i++) {
        spc_node node = c->file.nodes.items[i];
        SPC_TRY(spc_write_node(c->writer,
                               node.parent == SPC_NONE ? SPC_NONE : c->nodes.items[node.parent],
                               c->frame_of_use.items[node.frame], &c->nodes.items[i]));
    }
    return NULL;
}

/* The format has no names. A process is called after its program, which is mapped first. */
static const char *program_name(const spc_pulse_file *file, uint32_t image)
{
    uint32_t module = file->images.items[image].first_module;
    if (module == SPC_NONE)
        return NULL;
    const char *path = file->modules.items[module].path, *name = spc_base_name(path);
    bool is_library = spc_ends_with(name, ".so") || strstr(name, ".so.");
    bool is_file = path[0] == '/' && user_module_kind(path) == SPC_MODULE_FILE;
    return is_file && !is_library && name[0] ? name : NULL;
}

static spc_error *write_task(copier *c, const spc_pulse_task *from)
{
    const spc_pulse_thread *thread = &c->file.threads.items[from->thread];
    const char *program = program_name(&c->file, from->image);
    int32_t pid = SPC_MAX(thread->pid, -1);
    spc_task_def task = {
        .thread_name = program ? program : spc_arena_printf(&c->file.arena, ":%d", thread->tid),
        .process_name = program ? program : spc_arena_printf(&c->file.arena, ":%d", pid)};
    if (!task.thread_name || !task.process_name)
        return spc_no_memory();

    uint32_t process = spc_map_get(&c->process_of_pid, (uint32_t)thread->pid), id;
    SPC_TRY(spc_write_process(c->writer, &(spc_process_def){pid, -1, task.process_name, SPC_NONE},
                              &process));
    SPC_TRY(spc_map_set(&c->process_of_pid, (uint32_t)thread->pid, process));
    spc_thread_def def = {.process = process,
                          .tid = thread->tid,
                          .name = task.thread_name,
                          .start_time = thread->start_time,
                          .end_time = thread->end_time};
    SPC_TRY(spc_write_thread(c->writer, &def, &c->threads.items[from->thread]));
    task.thread = c->threads.items[from->thread];
    return spc_write_task(c->writer, &task, &id);
}

/* In order, so that the tasks keep their indexes and the last names win. */
static spc_error *write_tasks(copier *c)
{
    for (size_t i = 0; i < c->file.threads.count; i++)
        SPC_TRY(SPC_VEC_PUSH(&c->threads, SPC_NONE));
    SPC_VEC_EACH (task, &c->file.tasks)
        SPC_TRY(write_task(c, task));
    return NULL;
}

static spc_error *write_recording(copier *c)
{
    const spc_pulse_file *file = &c->file;
    spc_recording_def recording = {
        .flags = SPC_RECORDING_TIMED, .clock = CLOCK_MONOTONIC, .start_time = file->first_time};
    SPC_VEC_EACH (thread, &file->threads) {
        recording.start_time = SPC_MIN(recording.start_time, thread->start_time);
        recording.end_time = SPC_MAX(recording.end_time, thread->end_time);
    }
    /* Each recorder chooses what the start means. Only Unix time can be this large. */
    if (file->start_us >= YEAR_2000_US && file->start_us < SPC_TIME_LIMIT / 1000) {
        recording.wall_time = file->start_us * 1000;
        recording.wall_reference = file->first_time;
    }
    return spc_write_recording(c->writer, &recording);
}

/* Without an interval, nothing says that the samples measure time. */
static spc_error *write_event(copier *c, spc_entry *entry)
{
    spc_event_def event = {.name = "samples", .period = 1, .stack_method = SPC_STACKS_DWARF};
    if (c->file.interval_us) {
        event.name = "cpu-clock";
        event.flags = SPC_EVENT_IN_NANOSECONDS | SPC_EVENT_CPU_CLOCK | SPC_EVENT_BY_TIME;
        event.period = c->file.interval_us * 1000;
    }
    entry->weight = event.period;
    SPC_TRY(spc_write_event(c->writer, &event, &entry->event));
    return spc_write_source(c->writer, &(spc_source_def){entry->event, event.name}, &entry->source);
}

static spc_error *write_samples(copier *c, spc_entry *entry)
{
    spc_pulse_sample batch[512];
    uint64_t total = spc_store_size(&c->file.samples);
    for (uint64_t offset = 0; offset < total; offset += sizeof batch) {
        size_t size = (size_t)SPC_MIN(total - offset, sizeof batch);
        SPC_TRY(spc_check_cancel(c->options));
        SPC_TRY(spc_store_read(&c->file.samples, offset, batch, size));
        for (const spc_pulse_sample *sample = batch; sample < batch + size / sizeof *batch;
             sample++) {
            entry->time = sample->time;
            entry->task = sample->task;
            entry->stack = c->nodes.items[sample->node];
            entry->mode = (uint8_t)sample->mode;
            entry->unwind = (uint8_t)sample->unwind;
            SPC_TRY(spc_write_entry(c->writer, entry));
        }
    }
    return NULL;
}

static spc_error *copy(copier *c, spc_stream *stream)
{
    spc_entry entry = {.kind = SPC_ENTRY_SAMPLE, .cpu = SPC_NONE};
    SPC_TRY(spc_pulse_parse(stream, &c->file));
    SPC_TRY(spc_pulse_place(&c->file));
    SPC_TRY(write_recording(c));
    SPC_TRY(write_event(c, &entry));
    SPC_TRY(write_stacks(c));
    SPC_TRY(write_tasks(c));
    SPC_TRY(write_samples(c, &entry));
    return spc_write_warnings(c->writer, &c->file.warnings);
}

spc_error *spc_stackpulse_import(spc_stream *stream, const spc_options *options, spc_writer *writer)
{
    copier c = {.options = options, .writer = writer};
    spc_error *error = copy(&c, stream);
    spc_pulse_file_free(&c.file);
    spc_strings_free(&c.module_keys);
    spc_buffer_free(&c.key);
    spc_map_free(&c.process_of_pid);
    SPC_VEC_FREE(&c.frame_of_use);
    SPC_VEC_FREE(&c.nodes);
    SPC_VEC_FREE(&c.threads);
    return error;
}
