#include "import/event_names.h"

#include "base/text.h"

#include <inttypes.h>

static const char *cache_event_name(uint64_t config, spc_arena *arena)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const operations[][2] = {
        {"loads", "load"}, {"stores", "store"}, {"prefetches", "prefetch"}};
    unsigned cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16 & 0xff;
    if (cache >= SPC_COUNT(caches) || operation >= SPC_COUNT(operations) || result > 1)
        return spc_arena_printf(arena, "cache-0x%" PRIx64, config);
    return spc_arena_printf(arena, "%s-%s%s", caches[cache], operations[operation][result],
                            result ? "-misses" : "");
}

static const char *generic_name(const spc_attr *attr, spc_arena *arena)
{
    static const char *const hardware[] = {"cycles",
                                           "instructions",
                                           "cache-references",
                                           "cache-misses",
                                           "branches",
                                           "branch-misses",
                                           "bus-cycles",
                                           "stalled-cycles-frontend",
                                           "stalled-cycles-backend",
                                           "ref-cycles"};
    static const char *const software[] = {
        "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
        "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
        "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};
    /* Above these bits, a hardware or cache event names its core type. */
    uint32_t config = (uint32_t)attr->config;
    if (attr->type == SPC_TYPE_HARDWARE && config < SPC_COUNT(hardware))
        return hardware[config];
    if (attr->type == SPC_TYPE_SOFTWARE && attr->config < SPC_COUNT(software))
        return software[config];
    if (attr->type == SPC_TYPE_CACHE)
        return cache_event_name(config, arena);
    if (attr->type == SPC_TYPE_RAW)
        return spc_arena_printf(arena, "r%" PRIx64, attr->config);
    if (attr->type == SPC_TYPE_BREAKPOINT)
        return "breakpoint";
    return spc_arena_printf(arena, "type%" PRIu32 "-0x%" PRIx64, attr->type, attr->config);
}

static const char *make_perf_name(const spc_attr *attr, spc_arena *arena)
{
    if (attr->type == SPC_TYPE_TRACEPOINT)
        return spc_arena_printf(arena, "tracepoint:%" PRIu64, attr->config);
    const char *name = generic_name(attr, arena);
    bool excludes = attr->exclude_kernel || attr->exclude_user || attr->exclude_hypervisor;
    /* perf leaves out H and G where they are the default, which the other modifiers change. */
    bool names_side = attr->exclude_host || attr->exclude_guest == (excludes || attr->precision);
    const char *modifiers =
        spc_arena_printf(arena, "%s%s%s%.*s%s%s", excludes && !attr->exclude_kernel ? "k" : "",
                         excludes && !attr->exclude_user ? "u" : "",
                         excludes && !attr->exclude_hypervisor ? "h" : "", attr->precision, "ppp",
                         names_side && !attr->exclude_host ? "H" : "",
                         names_side && !attr->exclude_guest ? "G" : "");
    if (!name || !modifiers)
        return NULL;
    return *modifiers ? spc_arena_printf(arena, "%s:%s", name, modifiers) : name;
}

/* Whether a term says how to sample, rather than what. */
static bool is_sampling_term(const char *term)
{
    static const char *const names[] = {
        "aux-action", "aux-output", "aux-sample-size", "branch_type",  "call-graph", "freq",
        "inherit",    "max-stack",  "no-inherit",      "no-overwrite", "nr",         "overwrite",
        "percore",    "period",     "stack-size",      "time"};
    size_t length = strcspn(term, "=,/");
    return length == 0 || spc_text_is_one_of((spc_text){term, length}, names, SPC_COUNT(names));
}

/* Finds the event among the terms of PMU/TERMS/: an alias, or else the terms that select one. */
static const char *name_from_terms(const char *terms, spc_arena *arena)
{
    const char *selectors = "";
    for (const char *term = terms; selectors && *term && *term != '/'; term += *term == ',') {
        size_t length = strcspn(term, ",/");
        if (!is_sampling_term(term) && !memchr(term, '=', length))
            return spc_arena_text(arena, term, length);
        if (!is_sampling_term(term) && strlen(selectors) < 256)
            selectors = spc_arena_printf(arena, "%s%s%.*s", selectors, *selectors ? "," : "",
                                         (int)length, term);
        term += length;
    }
    /* Terms without a raw selector only qualify the event before the slash. */
    return !selectors || strstr(selectors, "event=") || strstr(selectors, "config=") ? selectors
                                                                                     : "";
}

static bool is_core_type(const char *pmu)
{
    return spc_starts_with(pmu, "cpu_") || spc_starts_with(pmu, "armv") ||
           spc_starts_with(pmu, "apple_");
}

static spc_error *split_name(const spc_attr *attr, spc_arena *arena, spc_event_name *name)
{
    const char *full = name->full, *slash = strchr(full, '/'), *last_slash = strrchr(full, '/');
    if (attr->type == SPC_TYPE_BREAKPOINT)
        return NULL;
    const char *head = spc_arena_text(arena, full, strcspn(full, "/"));
    const char *event =
        slash && attr->type != SPC_TYPE_TRACEPOINT ? name_from_terms(slash + 1, arena) : "";
    if (!head || !event)
        return spc_no_memory();
    if (*event && is_core_type(head)) {
        name->core_type = head;
        name->identity = slash + 1;
    }
    event = *event ? event : head;
    size_t length = strcspn(event, ":");
    if (attr->type == SPC_TYPE_TRACEPOINT && event[length])
        length += 1 + strcspn(event + length + 1, ":");
    if (event[length])
        name->modifiers = event + length + 1;
    else if (last_slash != slash)
        name->modifiers = last_slash + 1 + (last_slash[1] == ':');
    name->base = length ? spc_arena_text(arena, event, length) : full;
    return name->base ? NULL : spc_no_memory();
}

spc_error *spc_event_name_of(const spc_attr *attr, const spc_tracepoint *tracepoint,
                             spc_arena *arena, spc_event_name *out)
{
    const char *full = attr->name ? attr->name : tracepoint ? tracepoint->name : NULL;
    if (!full && !(full = make_perf_name(attr, arena)))
        return spc_no_memory();
    *out = (spc_event_name){full, full, "", "", full};
    SPC_TRY(split_name(attr, arena, out));
    bool is_generic = attr->type == SPC_TYPE_HARDWARE || attr->type == SPC_TYPE_CACHE;
    if (is_generic && attr->config >> 32 && !*out->core_type)
        out->core_type = spc_arena_printf(arena, "%" PRIu64, attr->config >> 32);
    return out->core_type ? NULL : spc_no_memory();
}
