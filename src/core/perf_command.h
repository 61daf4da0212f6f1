/* What the words of `perf [SUBCOMMAND] record OPTION... WORKLOAD...` say about a recording. */
#ifndef SPC_CORE_PERF_COMMAND_H
#define SPC_CORE_PERF_COMMAND_H

#include "base/text.h"

/* All zeros is a command that has no word yet. */
typedef struct spc_perf_command {
    enum {
        SPC_BEFORE_RECORD,
        SPC_IN_OPTIONS,
        SPC_AT_VALUE,
        SPC_AT_BUFFER_SIZE,
        SPC_IN_WORKLOAD
    } place;
    bool names_all_cpus;
    bool names_some_cpus;
    bool names_tasks;
    bool lists_tasks_last;
    bool follows_switch; /* The last tracepoint that was named may be sched_switch. */
    bool names_switch;   /* One of them may be. */
    bool filters_switch;
    bool may_pause;
    uint64_t buffer_size; /* The bytes that -m gave each CPU, or 0. A page counts as 4 KiB. */
    size_t workload_words;
} spc_perf_command;

void spc_perf_command_add(spc_perf_command *command, spc_text word);

/* The `buffer_size` of a command whose words were joined with spaces. */
uint64_t spc_perf_command_buffer_size(const char *line);

#endif
