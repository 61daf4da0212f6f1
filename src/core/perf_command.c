#include "core/perf_command.h"

#include "base/error.h"

enum {
    USUAL_PAGE_SIZE = 4096
};

static bool takes_value(spc_text option)
{
    static const char *const names[] = {"affinity",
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
    return spc_text_is_one_of(option, names, SPC_COUNT(names));
}

/* The value of -m: a number of pages, or a size with a unit. perf rounds it up to a power of 2. */
static void read_buffer_size(spc_perf_command *command, const char *at, const char *end)
{
    static const char units[] = "BKMG";
    uint64_t size = 0;
    for (; at < end && *at >= '0' && *at <= '9' && size < UINT32_MAX / 10; at++)
        size = 10 * size + (uint64_t)(*at - '0');
    const char *unit = at < end ? strchr(units, *at) : NULL;
    size = unit ? size << 10 * (unit - units) : size * USUAL_PAGE_SIZE;
    command->buffer_size = size ? USUAL_PAGE_SIZE : 0;
    while (command->buffer_size < size)
        command->buffer_size *= 2;
    command->place = SPC_IN_OPTIONS;
}

static void step_long_option(spc_perf_command *command, spc_text name)
{
    const char *equals = memchr(name.start, '=', name.length), *end = name.start + name.length;
    if (equals)
        name.length = (size_t)(equals - name.start);
    else if (name.length == 0)
        command->place = SPC_IN_WORKLOAD;
    else if (takes_value(name))
        command->place = SPC_AT_VALUE;
    if (spc_text_is(name, "mmap-pages") && equals)
        read_buffer_size(command, equals + 1, end);
    else if (spc_text_is(name, "mmap-pages"))
        command->place = SPC_AT_BUFFER_SIZE;
    command->names_all_cpus |= spc_text_is(name, "all-cpus");
    command->names_some_cpus |= spc_text_is(name, "cpu");
    command->names_tasks |=
        spc_text_is(name, "pid") || spc_text_is(name, "tid") || spc_text_is(name, "uid");
    command->lists_tasks_last |= spc_text_is(name, "tail-synthesize");
    command->filters_switch |= command->follows_switch &&
                               (spc_text_is(name, "exclude-perf") || spc_text_is(name, "filter"));
    command->filters_switch |= command->names_switch && spc_text_is(name, "cgroup");
    command->may_pause |= spc_text_is(name, "control");
}

static void step_short_options(spc_perf_command *command, spc_text word)
{
    for (size_t i = 1; i < word.length; i++) {
        char letter = word.start[i];
        command->names_all_cpus |= letter == 'a';
        command->names_some_cpus |= letter == 'C';
        command->names_tasks |= strchr("ptu", letter) != NULL;
        command->filters_switch |= command->names_switch && letter == 'G';
        bool needs_value = strchr("CDFGcejkmoprtu", letter);
        if (needs_value && i + 1 == word.length)
            command->place = letter == 'm' ? SPC_AT_BUFFER_SIZE : SPC_AT_VALUE;
        else if (letter == 'm')
            read_buffer_size(command, word.start + i + 1, word.start + word.length);
        if (needs_value || strchr("ISz", letter))
            return;
    }
}

static bool has_part(spc_text word, const char *part)
{
    return memmem(word.start, word.length, part, strlen(part)) != NULL;
}

void spc_perf_command_add(spc_perf_command *command, spc_text word)
{
    if (command->place == SPC_IN_OPTIONS && (word.length < 2 || word.start[0] != '-'))
        command->place = SPC_IN_WORKLOAD;
    if (command->place == SPC_IN_WORKLOAD)
        command->workload_words++;
    else if (command->place == SPC_AT_VALUE)
        command->place = SPC_IN_OPTIONS;
    else if (command->place == SPC_AT_BUFFER_SIZE)
        read_buffer_size(command, word.start, word.start + word.length);
    else if (command->place == SPC_BEFORE_RECORD)
        command->place = spc_text_is(word, "record") ? SPC_IN_OPTIONS : SPC_BEFORE_RECORD;
    else if (word.start[1] == '-')
        step_long_option(command, (spc_text){word.start + 2, word.length - 2});
    else
        step_short_options(command, word);
    if (has_part(word, ":"))
        command->follows_switch = has_part(word, "sched_switch") || has_part(word, "*");
    command->names_switch |= command->follows_switch;
}

uint64_t spc_perf_command_buffer_size(const char *line)
{
    spc_perf_command command = {0};
    for (size_t length; *line; line += length + (line[length] != '\0')) {
        length = strcspn(line, " ");
        spc_perf_command_add(&command, (spc_text){line, length});
    }
    return command.buffer_size;
}
