#include "perfdata/command_line.h"

#include "base/buffer.h"
#include "core/perf_command.h"

enum {
    MAX_COMMAND = 64 * 1024
};

static spc_error *read_words(spc_features *features, spc_cursor section, spc_buffer *line)
{
    spc_perf_command parsed = {0};
    size_t start = 0;
    uint32_t count = spc_cursor_u32(&section);
    for (uint32_t i = 0; i < count && line->size < MAX_COMMAND; i++) {
        spc_cursor text = spc_cursor_take(&section, spc_cursor_u32(&section));
        if (section.overrun)
            return spc_fail(SPC_ERROR_CORRUPT, "the command line is malformed");
        spc_text word = {(const char *)text.at, spc_cursor_text_length(&text)};
        if (i)
            spc_buffer_byte(line, ' ');
        spc_perf_command_add(&parsed, word);
        if (parsed.workload_words == 1)
            start = line->size;
        spc_buffer_append(line, word.start, SPC_MIN(word.length, MAX_COMMAND));
        SPC_TRY(spc_buffer_check(line));
    }
    if (line->size == 0)
        return NULL;
    if (parsed.workload_words == 0)
        start = line->size;
    const char *command = spc_arena_clean_text(&features->arena, line->data, line->size);
    const char *workload =
        spc_arena_clean_text(&features->arena, line->data + start, line->size - start);
    if (!command || !workload)
        return spc_no_memory();
    features->recording.command = command;
    features->recording.workload = workload;
    if (parsed.place == SPC_BEFORE_RECORD)
        return NULL;
    features->has_record_options = true;
    features->buffer_size = SPC_MAX(features->buffer_size, parsed.buffer_size);
    features->names_some_cpus = parsed.names_some_cpus && !parsed.names_tasks;
    features->lists_tasks_last = parsed.lists_tasks_last;
    features->filters_switch = parsed.filters_switch;
    features->may_pause = parsed.may_pause;
    if (features->target == SPC_TARGET_UNKNOWN) {
        bool is_wide =
            !parsed.names_tasks && (parsed.names_all_cpus || parsed.names_some_cpus || !*workload);
        features->target = is_wide ? SPC_TARGET_CPUS : SPC_TARGET_TASKS;
    }
    return NULL;
}

spc_error *spc_command_line_read(spc_features *features, spc_cursor section)
{
    spc_buffer line = {0};
    spc_error *error = read_words(features, section, &line);
    spc_buffer_free(&line);
    return error;
}
