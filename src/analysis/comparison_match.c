/*
 * The functions of a comparison are those of the call tree, with four more rules. Unnamed code is
 * one function for its library, unless both sides ran the same build of it. Nameless JavaScript
 * functions that moved are paired. A function's lambdas are one, since their numbers shift. And the
 * sides' programs are one module even if their files have different names, as ./before and ./after
 * do.
 */
#include "analysis/call_tree.h"
#include "analysis/comparison_state.h"
#include "analysis/short_names.h"
#include "analysis/waits.h"
#include "base/text.h"

/* What the modules of one name have in common. */
struct library {
    const spc_build_id *build_id; /* Of the first. */
    bool has_several_builds;
    bool is_program[SPC_SIDES]; /* Some process of that side ran it. */
};

struct matcher {
    spc_comparer *comparer;
    const spc_view *view;
    spc_call_tree tree;
    spc_strings library_names;
    SPC_VEC(struct library) libraries; /* For each of those. */
    uint32_t *module_libraries;        /* For each of the model's modules. */
    uint32_t renamed[SPC_SIDES];       /* The programs' libraries if they differ, or SPC_NONE. */
    uint32_t *counts_as; /* For each of the tree's functions, itself or its partner. */
    spc_strings identities;
    spc_buffer text, name;
};

/* Interns what has been appended to `text`, and empties it. */
static spc_error *intern_text(struct matcher *matcher, spc_strings *strings, uint32_t *id)
{
    spc_buffer_byte(&matcher->text, 0);
    SPC_TRY(spc_buffer_check(&matcher->text));
    size_t length = matcher->text.size - 1;
    matcher->text.size = 0;
    return spc_strings_intern(strings, (const char *)matcher->text.data, length, id);
}

static spc_error *add_module(struct matcher *matcher, uint32_t module)
{
    uint32_t *id = &matcher->module_libraries[module];
    const spc_build_id *build_id = spc_view_build_id(matcher->view, module);
    spc_append_module_name(&matcher->text, &matcher->view->model->modules.items[module]);
    SPC_TRY(intern_text(matcher, &matcher->library_names, id));
    if (*id == matcher->libraries.count)
        SPC_TRY(SPC_VEC_PUSH(&matcher->libraries, (struct library){.build_id = build_id}));
    struct library *library = &matcher->libraries.items[*id];
    library->has_several_builds |=
        !build_id->size || build_id->size != library->build_id->size ||
        memcmp(build_id->bytes, library->build_id->bytes, build_id->size) != 0;
    return NULL;
}

/* A side's program is that of its busiest thread. */
static spc_error *find_programs(struct matcher *matcher)
{
    const spc_view *view = matcher->view;
    const spc_model *model = view->model;
    uint32_t programs[SPC_SIDES] = {SPC_NONE, SPC_NONE};
    uint64_t most[SPC_SIDES] = {0};
    for (size_t i = 0; i < model->threads.count; i++) {
        const spc_process_def *process = &model->processes.items[model->threads.items[i].process];
        if (process->executable == SPC_NONE)
            continue;
        unsigned side = spc_side_of(matcher->comparer->diff, process->run);
        uint32_t library = matcher->module_libraries[process->executable];
        matcher->libraries.items[library].is_program[side] = true;
        if (view->threads[i].main_weight > most[side]) {
            most[side] = view->threads[i].main_weight;
            programs[side] = library;
        }
    }
    bool is_renamed = true;
    for (unsigned side = 0; side < SPC_SIDES; side++)
        is_renamed &= programs[side] != SPC_NONE &&
                      !matcher->libraries.items[programs[side]].is_program[!side];
    spc_diff *diff = matcher->comparer->diff;
    for (unsigned side = 0; side < SPC_SIDES; side++) {
        matcher->renamed[side] = is_renamed ? programs[side] : SPC_NONE;
        const char *name = programs[side] == SPC_NONE
                               ? ""
                               : matcher->library_names.list.items[programs[side]].text;
        diff->sides[side].program = spc_arena_text(&diff->arena, name, strlen(name));
        if (!diff->sides[side].program)
            return spc_no_memory();
    }
    diff->is_program_renamed = is_renamed;
    return NULL;
}

/* Whether offsets in a module mean the same in every run. */
static bool has_stable_offsets(const struct matcher *matcher, uint32_t module)
{
    if (module == SPC_NONE)
        return false;
    uint32_t library = matcher->module_libraries[module];
    return !matcher->libraries.items[library].has_several_builds &&
           library != matcher->renamed[SPC_BASE] && library != matcher->renamed[SPC_NEW];
}

static void find_unnamed(struct matcher *matcher)
{
    const spc_view *view = matcher->view;
    for (size_t i = 0; i < view->model->frames.count; i++) {
        const spc_view_frame *frame = &view->frames[i];
        if (frame->line_count && frame->origin == SPC_ORIGIN_NONE && !frame->starts_inline &&
            frame->kind != SPC_FRAME_MARKER &&
            !has_stable_offsets(matcher, view->model->frames.items[i].module))
            matcher->comparer->is_unnamed[view->lines.items[frame->first_line].function] = true;
    }
}

static const char *module_of(const struct matcher *matcher, const spc_tree_function *function)
{
    const spc_string *names = matcher->library_names.list.items;
    bool is_renamed = matcher->renamed[SPC_BASE] != SPC_NONE &&
                      strcmp(function->module, names[matcher->renamed[SPC_BASE]].text) == 0;
    return is_renamed ? names[matcher->renamed[SPC_NEW]].text : function->module;
}

static bool follows(const char *name, const char *at, const char *text)
{
    const size_t length = strlen(text);
    return (size_t)(at - name) >= length && memcmp(at - length, text, length) == 0;
}

/* The length of a lambda's number at a place in a name: C++'s, Rust's, Go's or Java's. */
static size_t lambda_number_at(const char *name, const char *at, bool is_go)
{
    const size_t marked = *at == '#' || *at == '$', digits = strspn(at + marked, "0123456789");
    if (!digits)
        return 0;
    const char after = at[marked + digits];
    if (*at == '#') {
        const bool has_parameters = follows(name, at, ")") && strstr(name, "{lambda(");
        return has_parameters || follows(name, at, "{lambda") || follows(name, at, "{closure")
                   ? 1 + digits
                   : 0;
    }
    if (*at == '$')
        return !after && strstr(name, ".lambda$") ? 1 + digits : 0;
    const bool is_nested = follows(name, at, ".func") && strchr(name, '.') < at - strlen(".func");
    return is_go && is_nested && (!after || after == '.') ? digits : 0;
}

static void append_without_lambda_numbers(spc_buffer *out, const spc_tree_function *function)
{
    const char *name = function->name;
    const bool is_go = spc_ends_with(function->file_name, ".go");
    for (const char *at = name; *at;) {
        const size_t length = lambda_number_at(name, at, is_go);
        if (length)
            at += length;
        else
            spc_buffer_byte(out, (uint8_t)*at++);
    }
}

static spc_error *add_function(spc_diff *diff, const spc_tree_function *function, const char *name,
                               const char *module, bool is_unnamed)
{
    name = !is_unnamed ? name : *module ? module : "[unknown]";
    spc_diff_function added = {
        .name = spc_arena_printf(&diff->arena, is_unnamed && *name != '[' ? "[%s]" : "%s", name),
        .module = spc_arena_text(&diff->arena, module, strlen(module)),
        .file = is_unnamed ? "" : function->file,
        .kind = function->kind,
        .line_file = "",
    };
    return added.name && added.module ? SPC_VEC_PUSH(&diff->functions, added) : spc_no_memory();
}

static spc_error *match_function(struct matcher *matcher, uint32_t index)
{
    spc_comparer *comparer = matcher->comparer;
    const spc_tree_function *function =
        &matcher->tree.functions.items[matcher->counts_as[matcher->tree.view_functions[index]]];
    const char *module = module_of(matcher, function);
    bool is_unnamed = matcher->comparer->is_unnamed[index];
    matcher->name.size = 0;
    append_without_lambda_numbers(&matcher->name, function);
    spc_buffer_byte(&matcher->name, 0);
    SPC_TRY(spc_buffer_check(&matcher->name));
    const char *name = (const char *)matcher->name.data;
    spc_buffer_sized(&matcher->text, module, strlen(module));
    if (!is_unnamed) {
        spc_buffer_sized(&matcher->text, name, strlen(name));
        spc_buffer_text(&matcher->text, function->file_name);
    }
    SPC_TRY(intern_text(matcher, &matcher->identities, &comparer->functions[index]));
    if (comparer->functions[index] < comparer->diff->functions.count)
        return NULL;
    return add_function(comparer->diff, function, name, module, is_unnamed);
}

static spc_error *note_waiters(struct matcher *matcher, const uint64_t *weights,
                               const uint32_t *charged)
{
    const spc_view *view = matcher->view;
    const spc_call_tree *tree = &matcher->tree;
    spc_comparer *comparer = matcher->comparer;
    uint32_t *shown = spc_arena_alloc(&comparer->scratch, tree->functions.count, sizeof *shown);
    comparer->waiters = spc_arena_alloc(&comparer->scratch, view->node_count, sizeof(uint32_t));
    if (!shown || !comparer->waiters)
        return spc_no_memory();
    for (uint32_t i = 0; i < view->functions.count; i++)
        shown[tree->view_functions[i]] = i;
    for (size_t i = 0; i < view->node_count; i++)
        if (weights[i])
            comparer->waiters[i] = shown[charged[tree->stack_nodes[i]]];
    return NULL;
}

/* Every wait ends in "[blocked]" or "[preempted]", which would otherwise have all the self weight.
 */
static spc_error *find_waiters(struct matcher *matcher)
{
    uint64_t *weights;
    uint32_t *charged = NULL;
    SPC_TRY(spc_stack_weights(matcher->view, matcher->comparer->diff->event, &weights));
    spc_error *error = spc_call_tree_weigh(&matcher->tree, weights);
    if (!error)
        error = spc_charge_waits(&matcher->tree, &charged);
    if (!error)
        error = note_waiters(matcher, weights, charged);
    free(weights);
    free(charged);
    return error;
}

static spc_error *match(struct matcher *matcher)
{
    const spc_view *view = matcher->view;
    spc_comparer *comparer = matcher->comparer;
    bool is_off_cpu = view->model->events.items[comparer->diff->event].kind == SPC_EVENT_OFF_CPU;
    SPC_TRY(is_off_cpu ? spc_call_tree_init(&matcher->tree, view)
                       : spc_call_tree_init_functions(&matcher->tree, view));
    for (uint32_t i = 0; i < view->model->modules.count; i++)
        SPC_TRY(add_module(matcher, i));
    SPC_TRY(find_programs(matcher));
    find_unnamed(matcher);
    SPC_TRY(spc_compare_pair_nameless(comparer, &matcher->tree, &matcher->counts_as));
    for (uint32_t i = 0; i < view->functions.count; i++)
        SPC_TRY(match_function(matcher, i));
    for (size_t i = 0; i < view->lines.count; i++)
        comparer->line_functions[i] = comparer->functions[view->lines.items[i].function];
    return is_off_cpu ? find_waiters(matcher) : NULL;
}

spc_error *spc_compare_match_functions(spc_comparer *comparer)
{
    const spc_view *view = comparer->view;
    spc_arena *scratch = &comparer->scratch;
    struct matcher matcher = {
        .comparer = comparer,
        .view = view,
        .module_libraries = spc_arena_alloc(scratch, view->model->modules.count, sizeof(uint32_t)),
    };
    comparer->functions = spc_arena_alloc(scratch, view->functions.count, sizeof(uint32_t));
    comparer->is_unnamed = spc_arena_alloc(scratch, view->functions.count, sizeof(bool));
    comparer->line_functions = spc_arena_alloc(scratch, view->lines.count, sizeof(uint32_t));
    if (!matcher.module_libraries || !comparer->functions || !comparer->is_unnamed ||
        !comparer->line_functions)
        return spc_no_memory();
    spc_error *error = match(&matcher);
    spc_call_tree_free(&matcher.tree);
    spc_strings_free(&matcher.library_names);
    SPC_VEC_FREE(&matcher.libraries);
    spc_strings_free(&matcher.identities);
    spc_buffer_free(&matcher.text);
    spc_buffer_free(&matcher.name);
    return error;
}
