#include "import/events.h"

#include "base/text.h"
#include "import/event_names.h"
#include "import/timeline/timeline.h"
#include "import/tracepoints.h"

#define OFF_CPU_NAME "off-cpu"

/* An attr on its way to the spool. */
struct draft {
    const spc_attr *attr;
    spc_source *source;
    spc_event_name name;
    struct draft *leader; /* The first attr of the same event. */
    uint32_t event;
};

static spc_stack_method stack_method(const spc_attr *attr)
{
    uint64_t fields = attr->sample_type;
    if ((fields & SPC_SAMPLE_BRANCH_STACK) && (attr->branch_sample_type & SPC_BRANCH_CALL_STACK))
        return SPC_STACKS_LBR;
    if ((fields & SPC_SAMPLE_STACK_USER) && (fields & SPC_SAMPLE_REGS_USER))
        return SPC_STACKS_DWARF;
    return fields & SPC_SAMPLE_CALLCHAIN ? SPC_STACKS_FRAME_POINTERS : SPC_STACKS_NONE;
}

static void assign_role(struct draft *draft)
{
    const spc_attr *attr = draft->attr;
    spc_source *source = draft->source;
    const char *name = source->tracepoint ? source->tracepoint->name : draft->name.base;
    if (spc_attr_is_software(attr, SPC_SOFTWARE_DUMMY)) {
        source->role = SPC_ROLE_NONE;
    } else if (spc_attr_is_software(attr, SPC_SOFTWARE_CONTEXT_SWITCHES)) {
        source->role = SPC_ROLE_CONTEXT_SWITCHES;
    } else if (spc_attr_is_software(attr, SPC_SOFTWARE_BPF_OUTPUT) &&
               strcmp(name, "offcpu-time") == 0) {
        source->role = SPC_ROLE_BPF_OFF_CPU;
        source->stack_method = SPC_STACKS_FRAME_POINTERS;
    } else if (strcmp(name, "sched:sched_switch") == 0) {
        source->role = SPC_ROLE_SCHED_SWITCH;
        source->subject = spc_tracepoint_find_integer(source->tracepoint, "prev_pid");
        source->next = spc_tracepoint_find_integer(source->tracepoint, "next_pid");
        source->state = spc_tracepoint_find_integer(source->tracepoint, "prev_state");
    } else if (strcmp(name, "sched:sched_waking") == 0 || strcmp(name, "sched:sched_wakeup") == 0) {
        source->role = SPC_ROLE_SCHED_WAKING;
        source->subject = spc_tracepoint_find_integer(source->tracepoint, "pid");
    }
}

static spc_error *prepare(spc_events *events, struct draft *draft)
{
    const spc_attr *attr = draft->attr;
    const spc_features *features = &events->replay->session.features;
    const char *machine = features->recording.architecture;
    *draft->source = (spc_source){.attr = *attr,
                                  .big_endian = events->replay->session.big_endian,
                                  .id = SPC_NONE,
                                  .branch_limit = features->branch_depth,
                                  .stack_method = stack_method(attr),
                                  .arch_32 = spc_arch_find(machine, attr->user_register_mask, 4),
                                  .arch_64 = spc_arch_find(machine, attr->user_register_mask, 8),
                                  .tracepoint = spc_tracing_find(&features->tracing, attr)};
    SPC_TRY(
        spc_event_name_of(attr, draft->source->tracepoint, &events->replay->arena, &draft->name));
    assign_role(draft);
    if (attr->type != SPC_TYPE_TRACEPOINT || draft->source->tracepoint ||
        !(attr->sample_type & SPC_SAMPLE_RAW))
        return NULL;
    return spc_warn(&events->replay->session.warnings, SPC_WARN_TRACEPOINT_FORMAT,
                    "it lacks the format of a tracepoint, so those hits have no fields; record "
                    "again where perf can read tracefs, and let it finish");
}

/* The same event on another core type joins the first, unless that has one of this type. */
static struct draft *find_leader(struct draft *drafts, struct draft *draft)
{
    struct draft *leader = NULL;
    for (struct draft *other = drafts; other < draft && *draft->name.core_type; other++) {
        if (!*other->name.core_type || strcmp(other->name.identity, draft->name.identity) != 0)
            continue;
        if (strcmp(other->name.core_type, draft->name.core_type) == 0) {
            if (leader == other->leader)
                leader = NULL;
        } else if (!leader && other->leader == other) {
            leader = other;
        }
    }
    return leader ? leader : draft;
}

/* Gives the plainest name that tells an event from the others. */
static spc_error *choose_name(spc_events *events, const struct draft *drafts, size_t count,
                              const struct draft *draft, const char **out)
{
    const spc_event_name *name = &draft->name;
    bool shares_base = false, shares_modifiers = false;
    for (const struct draft *other = drafts; other < drafts + count; other++) {
        if (other == draft || other->leader != other || other->source->role == SPC_ROLE_NONE ||
            strcmp(other->name.base, name->base) != 0)
            continue;
        shares_base = true;
        shares_modifiers |= strcmp(other->name.modifiers, name->modifiers) == 0;
    }
    const char *first = shares_modifiers ? name->full : name->base;
    if (shares_base && !shares_modifiers && *name->modifiers)
        first = spc_arena_printf(&events->replay->arena, "%s:%s", name->base, name->modifiers);
    *out = first;
    for (unsigned number = 2; *out; number++) {
        size_t length = strlen(*out);
        uint32_t id;
        if (spc_strings_find(&events->names, *out, length) == SPC_NONE &&
            strcmp(*out, OFF_CPU_NAME) != 0)
            return spc_strings_intern(&events->names, *out, length, &id);
        *out = spc_arena_printf(&events->replay->arena, "%s#%u", first,
                                SPC_MAX(number, (unsigned)(draft - drafts) + 1));
    }
    return spc_no_memory();
}

static uint32_t event_flags(const struct draft *draft)
{
    const spc_attr *attr = draft->attr;
    if (spc_attr_is_software(attr, SPC_SOFTWARE_CPU_CLOCK) ||
        spc_attr_is_software(attr, SPC_SOFTWARE_TASK_CLOCK)) {
        /* Under --no-period a sample weighs the frequency, as in perf, and that is no time. */
        bool weighs_time = !attr->by_frequency || (attr->sample_type & SPC_SAMPLE_PERIOD);
        return (weighs_time ? SPC_EVENT_IN_NANOSECONDS | SPC_EVENT_CPU_CLOCK : 0U) |
               SPC_EVENT_BY_TIME;
    }
    if (draft->source->role == SPC_ROLE_BPF_OFF_CPU)
        return SPC_EVENT_IN_NANOSECONDS;
    const char *name = draft->name.base;
    bool counts_cycles = strcmp(name, "cycles") == 0 || strcmp(name, "cpu-cycles") == 0 ||
                         strcmp(name, "cpu_cycles") == 0 || strcmp(name, "ref-cycles") == 0;
    return counts_cycles && attr->by_frequency ? SPC_EVENT_BY_TIME : 0;
}

/* With switch records as well, perf's own off-CPU event would count the same time again. */
static bool is_the_off_cpu_event(const spc_events *events, const struct draft *draft)
{
    SPC_VEC_EACH (attr, &events->replay->session.attrs.list)
        if (attr->context_switch)
            return false;
    return draft->source->role == SPC_ROLE_BPF_OFF_CPU && events->off_cpu_source == SPC_NONE;
}

static spc_error *define_event(spc_events *events, struct draft *draft, const char *name)
{
    const spc_attr *attr = draft->attr;
    const spc_tracepoint *tracepoint = draft->source->tracepoint;
    const uint32_t field_count = tracepoint ? tracepoint->field_count : 0;
    spc_field_def *fields = spc_arena_alloc(&events->replay->arena, field_count, sizeof *fields);
    if (!fields)
        return spc_no_memory();
    spc_event_def event = {.name = name ? name : OFF_CPU_NAME,
                           .kind = name ? SPC_EVENT_SAMPLED : SPC_EVENT_OFF_CPU,
                           .flags = event_flags(draft),
                           .frequency = attr->by_frequency ? attr->rate : 0,
                           .period = attr->by_frequency ? 0 : attr->rate,
                           .stack_method = draft->source->stack_method,
                           .stack_copy_size = attr->stack_copy_size,
                           .fields = fields,
                           .field_count = field_count};
    if (attr->type == SPC_TYPE_TRACEPOINT)
        event.kind = SPC_EVENT_TRACEPOINT;
    for (uint32_t i = 0; i < event.field_count; i++)
        fields[i] = (spc_field_def){tracepoint->fields[i].name,
                                    spc_tracepoint_field_type(&tracepoint->fields[i])};
    return spc_timeline_define_event(events->timeline, &event, &draft->event);
}

static spc_error *define_drafts(spc_events *events, struct draft *drafts, size_t count)
{
    for (struct draft *draft = drafts; draft < drafts + count; draft++) {
        if (draft->source->role == SPC_ROLE_NONE)
            continue;
        bool is_off_cpu = is_the_off_cpu_event(events, draft);
        const char *name = NULL;
        if (draft->leader == draft && !is_off_cpu)
            SPC_TRY(choose_name(events, drafts, count, draft, &name));
        if (draft->leader == draft)
            SPC_TRY(define_event(events, draft, name));
        SPC_TRY(spc_timeline_define_source(
            events->timeline, &(spc_source_def){draft->leader->event, draft->name.full},
            &draft->source->id));
        if (is_off_cpu)
            events->off_cpu_source = draft->source->id;
    }
    return NULL;
}

spc_error *spc_events_define(spc_events *events)
{
    const size_t first = events->sources.count,
                 count = events->replay->session.attrs.list.count - first;
    struct draft *drafts = spc_arena_alloc(&events->replay->arena, count, sizeof *drafts);
    spc_source *sources = spc_arena_alloc(&events->replay->arena, count, sizeof *sources);
    if (!drafts || !sources)
        return spc_no_memory();
    for (size_t i = 0; i < count; i++) {
        struct draft *draft = &drafts[i];
        draft->attr = &events->replay->session.attrs.list.items[first + i];
        draft->source = &sources[i];
        SPC_TRY(SPC_VEC_PUSH(&events->sources, draft->source));
        SPC_TRY(prepare(events, draft));
        bool is_plain = draft->source->role == SPC_ROLE_PLAIN;
        if (!is_plain)
            draft->name.core_type = "";
        draft->leader = find_leader(drafts, draft);
    }
    return define_drafts(events, drafts, count);
}

const spc_source *spc_events_find_role(const spc_events *events, spc_role role)
{
    SPC_VEC_EACH (source, &events->sources)
        if ((*source)->role == role)
            return *source;
    return NULL;
}

spc_error *spc_events_off_cpu_source(spc_events *events, uint32_t *source)
{
    if (events->off_cpu_source == SPC_NONE) {
        spc_event_def event = {
            .name = OFF_CPU_NAME, .kind = SPC_EVENT_OFF_CPU, .flags = SPC_EVENT_IN_NANOSECONDS};
        spc_source_def def = {0};
        SPC_TRY(spc_timeline_define_event(events->timeline, &event, &def.event));
        SPC_TRY(spc_timeline_define_source(events->timeline, &def, &events->off_cpu_source));
    }
    *source = events->off_cpu_source;
    return NULL;
}

void spc_events_free(spc_events *events)
{
    SPC_VEC_FREE(&events->sources);
    spc_strings_free(&events->names);
}
