/* What differs between the sides besides the program: how they were recorded and named. */
#include "analysis/comparison_state.h"

#include <math.h>

/* A difference in the share of frames that have names, beyond which functions may not match. */
#define NAMED_SHARE_TOLERANCE 0.1
/* Likewise for the share of stacks that are cut, beyond which totals do not compare. */
#define CUT_SHARE_TOLERANCE 0.1
/* Likewise for the share of one module's frames that have lines. */
#define LINE_SHARE_TOLERANCE 0.5
/* A module with less than this share of the frames is not worth a warning. */
#define LEAST_MODULE_SHARE 0.01

static bool differ(const char *a, const char *b)
{
    return *a && *b && strcmp(a, b) != 0;
}

static bool is_other_kind_of_machine(const spc_run_def *left, const spc_run_def *right)
{
    const spc_recording_def *a = &left->recording, *b = &right->recording;
    return differ(a->cpu_name, b->cpu_name) || differ(a->architecture, b->architecture) ||
           differ(a->os_release, b->os_release) ||
           (a->cpu_count && b->cpu_count && a->cpu_count != b->cpu_count);
}

static bool is_other_host(const spc_run_def *a, const spc_run_def *b)
{
    return differ(a->recording.hostname, b->recording.hostname);
}

static bool has_other_stacks(const spc_run_def *a, const spc_run_def *b)
{
    return a->stack_method != b->stack_method;
}

typedef bool run_test(const spc_run_def *a, const spc_run_def *b);

/* Looks for a run that is unlike all those of the other side. Gives it and one of those. */
static bool find_unlike(const spc_diff *diff, run_test *is_unlike,
                        const spc_run_def *pair[SPC_SIDES])
{
    for (unsigned side = 0; side < SPC_SIDES; side++) {
        const spc_diff_side *own = &diff->sides[side], *other = &diff->sides[!side];
        for (uint32_t i = 0; i < own->run_count; i++) {
            uint32_t j = 0;
            while (j < other->run_count && is_unlike(&own->runs[i], &other->runs[j]))
                j++;
            pair[side] = &own->runs[i];
            pair[!side] = other->runs;
            if (j == other->run_count)
                return true;
        }
    }
    return false;
}

static const char *describe_machine(spc_arena *arena, const spc_recording_def *recording)
{
    return spc_arena_printf(arena, "%s (%s, %u CPUs, Linux %s)",
                            *recording->hostname ? recording->hostname : "an unnamed host",
                            *recording->cpu_name ? recording->cpu_name : recording->architecture,
                            recording->cpu_count, recording->os_release);
}

static spc_error *warn_of_machines(spc_comparer *comparer, spc_warnings *warnings)
{
    const spc_run_def *pair[SPC_SIDES];
    /* Shares cancel a host that is merely slower, but not one of another kind. */
    if (!find_unlike(comparer->diff, is_other_kind_of_machine, pair) &&
        (comparer->diff->is_normalized || !find_unlike(comparer->diff, is_other_host, pair)))
        return NULL;
    const char *base = describe_machine(&comparer->scratch, &pair[SPC_BASE]->recording);
    const char *new = describe_machine(&comparer->scratch, &pair[SPC_NEW]->recording);
    if (!base || !new)
        return spc_no_memory();
    return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                    "the sides ran on different machines: the base on %s, the new side on %s; "
                    "record both on one%s",
                    base, new,
                    comparer->diff->is_normalized ? "" : ", or compare shares with --normalize");
}

static spc_error *warn_of_stacks(const spc_diff *diff, spc_warnings *warnings)
{
    static const char *const methods[] = {[SPC_STACKS_NONE] = "no stacks",
                                          [SPC_STACKS_FRAME_POINTERS] = "frame pointers",
                                          [SPC_STACKS_DWARF] = "DWARF",
                                          [SPC_STACKS_LBR] = "LBR"};
    const spc_run_def *pair[SPC_SIDES];
    if (!find_unlike(diff, has_other_stacks, pair))
        return NULL;
    return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                    "the sides differ in stack method: the base was recorded with %s and the new "
                    "side with %s, so call paths and the cost of recording differ; give both the "
                    "same --call-graph",
                    methods[pair[SPC_BASE]->stack_method], methods[pair[SPC_NEW]->stack_method]);
}

static spc_error *warn_of_cuts(const spc_comparer *comparer, spc_warnings *warnings)
{
    const double base = spc_cut_share(comparer, SPC_BASE), new = spc_cut_share(comparer, SPC_NEW);
    if (!isgreater(fabs(base - new), CUT_SHARE_TOLERANCE))
        return NULL;
    return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                    "%.0f%% of the base's stacks are cut and %.0f%% of the new side's, so callers "
                    "may seem to come and go; --info on a run says how to get whole stacks",
                    100 * base, 100 * new);
}

/* Whether perf's name for an event has a modifier, as "cycles:Pu" and "cpu/cycles/u" have "u". */
static bool has_modifier(const char *name, char modifier)
{
    for (const char *at = name; (at = strpbrk(at, ":/"));) {
        size_t length = strspn(++at, "ukhIGHpPSDWebRX");
        if ((!at[length] || strchr(":/", at[length])) && memchr(at, modifier, length))
            return true;
    }
    return false;
}

static const char *perf_name_of(const spc_comparer *comparer, uint32_t run)
{
    return comparer->view->model->sources.items[comparer->whole_runs[run].source].perf_name;
}

/* The modes that a run's event counts, in words. */
static const char *modes_of(const spc_comparer *comparer, uint32_t run)
{
    const char *name = perf_name_of(comparer, run);
    const char *command = comparer->view->model->runs.items[run].recording.command;
    bool user = has_modifier(name, 'u') || strstr(command, " --all-user");
    bool kernel = has_modifier(name, 'k') || strstr(command, " --all-kernel");
    if (has_modifier(name, 'G') && !has_modifier(name, 'H'))
        return "only guests";
    if (user != kernel)
        return user ? "only user code" : "only the kernel";
    return !user && has_modifier(name, 'h') ? "only the hypervisor" : "user code and the kernel";
}

/* perf falls back to user code by itself when it may not sample the kernel. */
static spc_error *warn_of_modes(spc_comparer *comparer, spc_warnings *warnings)
{
    const spc_model *model = comparer->view->model;
    if (model->events.items[comparer->diff->event].kind == SPC_EVENT_OFF_CPU)
        return NULL;
    uint32_t first = SPC_NONE;
    for (uint32_t run = 0; run < model->runs.count; run++) {
        if (!comparer->whole_runs[run].samples)
            continue;
        first = SPC_MIN(first, run);
        if (strcmp(modes_of(comparer, first), modes_of(comparer, run)) == 0)
            continue;
        comparer->has_unlike_modes = true;
        return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                        "%s counts %s (%s), but %s counts %s (%s); record all runs with the same "
                        "modifier, such as :u, which needs no privileges",
                        model->runs.items[first].name, modes_of(comparer, first),
                        perf_name_of(comparer, first), model->runs.items[run].name,
                        modes_of(comparer, run), perf_name_of(comparer, run));
    }
    return NULL;
}

static bool has_name(const spc_view *view, uint32_t frame)
{
    const spc_model *model = view->model;
    const spc_symbol_def *symbol = spc_view_symbol(view, frame);
    return *model->strings.items[symbol->name] ||
           (symbol->level_count && view->options->symbols == SPC_SYMBOLS_FULL &&
            *model->strings.items[model->levels.items[symbol->first_level].name]);
}

/* Before shaping, since --focus selects only stacks that have names. NaN without frames. */
static double named_share(const spc_view *view, double *weights)
{
    const spc_model *model = &view->reader->model;
    spc_add_to_callers(model->nodes.items, model->nodes.count, weights);
    double named = 0, all = 0;
    for (size_t i = 0; i < model->nodes.count; i++) {
        uint32_t frame = model->nodes.items[i].frame;
        if (weights[i] > 0 && !model->frames.items[frame].is_marker) {
            all += weights[i];
            named += has_name(view, frame) ? weights[i] : 0;
        }
    }
    return all > 0 ? named / all : NAN;
}

static spc_error *warn_of_names(const spc_comparer *comparer, spc_warnings *warnings)
{
    double base = named_share(comparer->view, comparer->whole_weights[SPC_BASE]);
    double new = named_share(comparer->view, comparer->whole_weights[SPC_NEW]);
    if (!isgreater(fabs(base - new), NAMED_SHARE_TOLERANCE))
        return NULL;
    return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                    "%.0f%% of the base's frames are named and %.0f%% of the new side's, so "
                    "functions may seem to come and go; save each recording as a spool while its "
                    "binaries are there, and compare the spools",
                    100 * base, 100 * new);
}

/* The weights of a module's named frames, and of those among them that have lines. */
struct module_lines {
    double named[SPC_SIDES], with_lines[SPC_SIDES];
};

struct line_census {
    spc_strings names;
    SPC_VEC(struct module_lines) modules; /* For each of those. */
    double named[SPC_SIDES];
};

static spc_error *count_lines(const spc_comparer *comparer, unsigned side,
                              struct line_census *census)
{
    const spc_view *view = comparer->view;
    double *weights = comparer->stack_weights[side];
    spc_add_to_callers(view->nodes, view->node_count, weights);
    for (size_t i = 0; i < view->node_count; i++) {
        const spc_view_frame *frame = &view->frames[view->nodes[i].frame];
        if (weights[i] <= 0 || frame->origin == SPC_ORIGIN_NONE ||
            (frame->kind != SPC_FRAME_NATIVE && frame->kind != SPC_FRAME_KERNEL))
            continue;
        uint32_t function = comparer->line_functions[frame->first_line], id;
        const char *name = comparer->diff->functions.items[function].module;
        SPC_TRY(spc_strings_intern(&census->names, name, strlen(name), &id));
        if (id == census->modules.count)
            SPC_TRY(SPC_VEC_PUSH(&census->modules, (struct module_lines){0}));
        census->named[side] += weights[i];
        census->modules.items[id].named[side] += weights[i];
        if (view->lines.items[frame->first_line].line)
            census->modules.items[id].with_lines[side] += weights[i];
    }
    return NULL;
}

/* Each module is judged alone, since a change may well move time into one that has no lines. */
static spc_error *warn_of_lines(const spc_comparer *comparer, struct line_census *census,
                                spc_warnings *warnings)
{
    SPC_TRY(count_lines(comparer, SPC_BASE, census));
    SPC_TRY(count_lines(comparer, SPC_NEW, census));
    for (size_t i = 0; i < census->modules.count; i++) {
        const struct module_lines *module = &census->modules.items[i];
        if (module->named[SPC_BASE] <= LEAST_MODULE_SHARE * census->named[SPC_BASE] ||
            module->named[SPC_NEW] <= LEAST_MODULE_SHARE * census->named[SPC_NEW])
            continue;
        double base = module->with_lines[SPC_BASE] / module->named[SPC_BASE];
        double new = module->with_lines[SPC_NEW] / module->named[SPC_NEW];
        if (fabs(base - new) > LINE_SHARE_TOLERANCE)
            return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                            "in %s, %.0f%% of the base's frames have source lines and %.0f%% of "
                            "the new side's, so inlined functions may seem to come and go; give "
                            "both sides debug information, or compare with --symbols names",
                            census->names.list.items[i].text, 100 * base, 100 * new);
    }
    return NULL;
}

spc_error *spc_compare_conditions(spc_comparer *comparer, spc_warnings *warnings)
{
    SPC_TRY(warn_of_machines(comparer, warnings));
    SPC_TRY(warn_of_stacks(comparer->diff, warnings));
    SPC_TRY(warn_of_cuts(comparer, warnings));
    SPC_TRY(warn_of_modes(comparer, warnings));
    SPC_TRY(warn_of_names(comparer, warnings));
    struct line_census census = {0};
    spc_error *error = warn_of_lines(comparer, &census, warnings);
    spc_strings_free(&census.names);
    SPC_VEC_FREE(&census.modules);
    return error;
}
