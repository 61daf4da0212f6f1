#include "perfdata/command_line.h"

#include "base/buffer.h"
#include "base/text.h"

enum {
    MAX_COMMAND = 64 * 1024,
    USUAL_PAGE_SIZE = 4096
};

/* Where the walk over `perf [SUBCOMMAND] record OPTION... WORKLOAD...` stands. */
struct walk {
    enum {
        BEFORE_RECORD,
        IN_OPTIONS,
        AT_VALUE,
        AT_BUFFER_SIZE,
        IN_WORKLOAD
    } place;
    bool names_all_cpus;
    bool names_some_cpus;
    bool names_tasks;
    bool lists_tasks_last;
    bool follows_switch; /* The last tracepoint that was named may be sched_switch. */
    bool names_switch;   /* One of them may be. */
    bool filters_switch;
    bool may_pause;
    uint64_t buffer_size;
    size_t workload_start;
};

static bool is_one_of(spc_text word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == word.length && memcmp(names[i], word.start, word.length) == 0)
            return true;
    return false;
}

/* The value of -m: a number of pages, or a size with a unit. perf rounds it up to a power of 2. */
static void read_buffer_size(struct walk *walk, const char *at, const char *end)
{
    static const char units[] = "BKMG";
    uint64_t size = 0;
    for (; at < end && *at >= '0' && *at <= '9' && size < UINT32_MAX / 10; at++)
        size = 10 * size + (uint64_t)(*at - '0');
    const char *unit = at < end ? strchr(units, *at) : NULL;
    size = unit ? size << 10 * (unit - units) : size * USUAL_PAGE_SIZE;
    walk->buffer_size = size ? USUAL_PAGE_SIZE : 0;
    while (walk->buffer_size < size)
        walk->buffer_size *= 2;
    walk->place = IN_OPTIONS;
}

static void step_long_option(struct walk *walk, spc_text name)
{
    static const char *const with_values[] = {"affinity",
                                              "branch-filter",
                                              "call-graph",
                                              "cgroup",
                                              "clang-opt",
                                              "clang-path",
                                              "clockid",
                                              "control",
                                              "count",
                                              "cpu",
                                              "delay",
                                              "event",
                                              "filter",
                                              "freq",
                                              "max-size",
                                              "mmap-flush",
                                              "mmap-pages",
                                              "num-thread-synthesize",
                                              "off-cpu-thresh",
                                              "output",
                                              "pfm-events",
                                              "pid",
                                              "proc-map-timeout",
                                              "realtime",
                                              "setup-filter",
                                              "switch-max-files",
                                              "switch-output-event",
                                              "synth",
                                              "tid",
                                              "uid",
                                              "vmlinux"};
    static const char *const all_cpus[] = {"all-cpus"}, *const some_cpus[] = {"cpu"};
    static const char *const tasks[] = {"pid", "tid", "uid"}, *const tail[] = {"tail-synthesize"};
    static const char *const filters[] = {"exclude-perf", "filter"};
    static const char *const cgroup[] = {"cgroup"}, *const control[] = {"control"};
    static const char *const pages[] = {"mmap-pages"};
    const char *equals = memchr(name.start, '=', name.length), *end = name.start + name.length;
    if (equals)
        name.length = (size_t)(equals - name.start);
    else if (name.length == 0)
        walk->place = IN_WORKLOAD;
    else if (is_one_of(name, with_values, SPC_COUNT(with_values)))
        walk->place = AT_VALUE;
    if (is_one_of(name, pages, 1) && equals)
        read_buffer_size(walk, equals + 1, end);
    else if (is_one_of(name, pages, 1))
        walk->place = AT_BUFFER_SIZE;
    walk->names_all_cpus |= is_one_of(name, all_cpus, 1);
    walk->names_some_cpus |= is_one_of(name, some_cpus, 1);
    walk->names_tasks |= is_one_of(name, tasks, SPC_COUNT(tasks));
    walk->lists_tasks_last |= is_one_of(name, tail, 1);
    walk->filters_switch |= walk->follows_switch && is_one_of(name, filters, SPC_COUNT(filters));
    walk->filters_switch |= walk->names_switch && is_one_of(name, cgroup, 1);
    walk->may_pause |= is_one_of(name, control, 1);
}

static void step_short_options(struct walk *walk, spc_text word)
{
    for (size_t i = 1; i < word.length; i++) {
        char letter = word.start[i];
        walk->names_all_cpus |= letter == 'a';
        walk->names_some_cpus |= letter == 'C';
        walk->names_tasks |= strchr("ptu", letter) != NULL;
        walk->filters_switch |= walk->names_switch && letter == 'G';
        bool needs_value = strchr("CDFGcejkmoprtu", letter);
        if (needs_value && i + 1 == word.length)
            walk->place = letter == 'm' ? AT_BUFFER_SIZE : AT_VALUE;
        else if (letter == 'm')
            read_buffer_size(walk, word.start + i + 1, word.start + word.length);
        if (needs_value || strchr("ISz", letter))
            return;
    }
}

static bool has_part(spc_text word, const char *part)
{
    return memmem(word.start, word.length, part, strlen(part)) != NULL;
}

static void step(struct walk *walk, spc_text word, size_t offset)
{
    static const char *const record[] = {"record"};
    if (walk->place == IN_OPTIONS && (word.length < 2 || word.start[0] != '-'))
        walk->place = IN_WORKLOAD;
    if (walk->place == IN_WORKLOAD)
        walk->workload_start = SPC_MIN(walk->workload_start, offset);
    else if (walk->place == AT_VALUE)
        walk->place = IN_OPTIONS;
    else if (walk->place == AT_BUFFER_SIZE)
        read_buffer_size(walk, word.start, word.start + word.length);
    else if (walk->place == BEFORE_RECORD)
        walk->place = is_one_of(word, record, 1) ? IN_OPTIONS : BEFORE_RECORD;
    else if (word.start[1] == '-')
        step_long_option(walk, (spc_text){word.start + 2, word.length - 2});
    else
        step_short_options(walk, word);
    if (has_part(word, ":"))
        walk->follows_switch = has_part(word, "sched_switch") || has_part(word, "*");
    walk->names_switch |= walk->follows_switch;
}

static spc_error *read_words(spc_features *features, spc_cursor section, spc_buffer *line)
{
    struct walk walk = {.workload_start = SIZE_MAX};
    uint32_t count = spc_cursor_u32(&section);
    for (uint32_t i = 0; i < count && line->size < MAX_COMMAND; i++) {
        spc_cursor text = spc_cursor_take(&section, spc_cursor_u32(&section));
        if (section.overrun)
            return spc_fail(SPC_ERROR_CORRUPT, "the command line is malformed");
        spc_text word = {(const char *)text.at, spc_cursor_text_length(&text)};
        if (i)
            spc_buffer_byte(line, ' ');
        step(&walk, word, line->size);
        spc_buffer_append(line, word.start, SPC_MIN(word.length, MAX_COMMAND));
        SPC_TRY(spc_buffer_check(line));
    }
    if (line->size == 0)
        return NULL;
    size_t start = SPC_MIN(walk.workload_start, line->size);
    const char *command = spc_arena_clean_text(&features->arena, line->data, line->size);
    const char *workload =
        spc_arena_clean_text(&features->arena, line->data + start, line->size - start);
    if (!command || !workload)
        return spc_no_memory();
    features->recording.command = command;
    features->recording.workload = workload;
    if (walk.place == BEFORE_RECORD)
        return NULL;
    features->has_record_options = true;
    features->buffer_size = SPC_MAX(features->buffer_size, walk.buffer_size);
    features->names_some_cpus = walk.names_some_cpus && !walk.names_tasks;
    features->lists_tasks_last = walk.lists_tasks_last;
    features->filters_switch = walk.filters_switch;
    features->may_pause = walk.may_pause;
    if (features->target == SPC_TARGET_UNKNOWN) {
        bool is_wide =
            !walk.names_tasks && (walk.names_all_cpus || walk.names_some_cpus || !*workload);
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

uint64_t spc_command_buffer_size(const char *command)
{
    struct walk walk = {0};
    for (size_t length; *command; command += length + (command[length] != '\0')) {
        length = strcspn(command, " ");
        step(&walk, (spc_text){command, length}, 0);
    }
    return walk.buffer_size;
}
