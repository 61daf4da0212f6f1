#include "analysis/identity.h"

#include "analysis/short_names.h"
#include "base/text.h"

/*
 * What is learned about one of the view's functions. The view lists a function once for each file
 * that its lines are in, so one with an #include in its body is several. These are joined in a set,
 * whose leader is the one in the file where the function begins.
 */
struct facts {
    uint32_t leader;
    uint32_t distance; /* From its start to its nearest line, or SPC_NONE if none follows it. */
    bool is_outermost; /* Some frame has it as the function that is not inlined. */
    uint32_t name, module, file_name; /* In the tree's strings, where 0 is "". */
};

struct identifier {
    spc_call_tree *tree;
    const spc_view *view;
    struct facts *facts;
    spc_map by_code;     /* The view's functions, by a hash of symbol, inline depth and name. */
    spc_map modules;     /* Their names, by index. */
    spc_map by_name;     /* The view's first function that has a file, by name and module. */
    spc_map by_identity; /* The tree's functions, by that first function and a file's name. */
    bool *is_ambiguous;  /* For such a first function: the name is in several files. */
    spc_buffer text;
};

static uint32_t find_leader(struct facts *facts, uint32_t function)
{
    while (facts[function].leader != function)
        function = facts[function].leader = facts[facts[function].leader].leader;
    return function;
}

static void join(struct facts *facts, uint32_t one, uint32_t other)
{
    one = find_leader(facts, one);
    other = find_leader(facts, other);
    if (facts[other].distance < facts[one].distance)
        facts[one].leader = other;
    else
        facts[other].leader = one;
}

static void measure_distances(const struct identifier *identifier)
{
    const spc_view *view = identifier->view;
    for (uint32_t i = 0; i < view->functions.count; i++)
        identifier->facts[i] = (struct facts){.leader = i, .distance = SPC_NONE};
    SPC_VEC_EACH (line, &view->lines) {
        uint32_t start = view->functions.items[line->function].start_line;
        uint32_t *distance = &identifier->facts[line->function].distance;
        if (line->line && line->line >= start)
            *distance = SPC_MIN(*distance, line->line - start);
    }
}

static spc_error *study_frame(struct identifier *identifier, uint32_t index)
{
    const spc_view *view = identifier->view;
    const spc_view_frame *frame = &view->frames[index];
    const spc_view_line *lines = &view->lines.items[frame->first_line];
    const spc_symbol_def *symbol = spc_view_symbol(view, index);
    identifier->facts[lines[0].function].is_outermost |= !frame->starts_inline;
    for (uint32_t level = 0; symbol->has_range && level < frame->line_count; level++) {
        uint32_t id = lines[level].function;
        const spc_view_function *function = &view->functions.items[id];
        uint64_t key = spc_hash_combine(spc_hash_combine(symbol->start, level),
                                        spc_pair(function->module, function->name));
        uint32_t other = spc_map_get(&identifier->by_code, key);
        if (other == SPC_NONE)
            SPC_TRY(spc_map_add(&identifier->by_code, key, id));
        else if (view->functions.items[other].name == function->name &&
                 view->functions.items[other].start_line == function->start_line)
            join(identifier->facts, other, id);
    }
    return NULL;
}

/* Interns what has been appended to `text`, and empties it. */
static spc_error *intern_text(struct identifier *identifier, uint32_t *id)
{
    spc_buffer *text = &identifier->text;
    spc_buffer_byte(text, 0);
    SPC_TRY(spc_buffer_check(text));
    size_t length = text->size - 1;
    text->size = 0;
    return spc_strings_intern(&identifier->tree->strings, (const char *)text->data, length, id);
}

static spc_error *name_module(struct identifier *identifier, uint32_t module, uint32_t *id)
{
    *id = module == SPC_NONE ? 0 : spc_map_get(&identifier->modules, module);
    if (*id != SPC_NONE)
        return NULL;
    spc_append_module_name(&identifier->text, &identifier->view->model->modules.items[module]);
    SPC_TRY(intern_text(identifier, id));
    return spc_map_add(&identifier->modules, module, *id);
}

static const spc_view_function *leader_of(const struct identifier *identifier, uint32_t function)
{
    return &identifier->view->functions.items[find_leader(identifier->facts, function)];
}

static spc_error *spell_identity(struct identifier *identifier, uint32_t index)
{
    const spc_view *view = identifier->view;
    const spc_view_function *function = leader_of(identifier, index);
    const char *name = spc_view_text(view, function->name);
    const char *file = spc_view_text(view, function->file);
    struct facts *facts = &identifier->facts[index];
    if (view->options->names == SPC_NAMES_BY_FORMAT)
        spc_append_short_name(&identifier->text, name, function->kind, file);
    else
        spc_buffer_text(&identifier->text, name);
    SPC_TRY(intern_text(identifier, &facts->name));
    spc_buffer_text(&identifier->text, spc_base_name(file));
    SPC_TRY(intern_text(identifier, &facts->file_name));
    return name_module(identifier, function->module, &facts->module);
}

static spc_error *add_function(struct identifier *identifier, uint32_t index, uint32_t *id)
{
    spc_call_tree *tree = identifier->tree;
    const spc_string *strings = tree->strings.list.items;
    const struct facts *facts = &identifier->facts[index];
    const spc_view_function *function = leader_of(identifier, index);
    const char *name = strings[facts->name].text;
    *id = (uint32_t)tree->functions.count;
    return SPC_VEC_PUSH(&tree->functions,
                        (spc_tree_function){
                            .name = name,
                            .file = spc_view_text(tree->view, function->file),
                            .bare_name = function->kind == SPC_FRAME_PYTHON
                                             ? spc_view_text(tree->view, function->bare_name)
                                             : name,
                            .module = strings[facts->module].text,
                            .file_name = strings[facts->file_name].text,
                            .start_line = function->start_line,
                            .kind = function->kind,
                            .is_inline = true,
                        });
}

/* Functions that have a file must come before those that have none. */
static spc_error *assign_function(struct identifier *identifier, uint32_t index)
{
    const struct facts *facts = &identifier->facts[index];
    uint32_t *ids = identifier->tree->view_functions;
    uint64_t name = spc_pair(facts->name, facts->module);
    uint32_t first = spc_map_get(&identifier->by_name, name);
    if (first == SPC_NONE) {
        first = index;
        SPC_TRY(spc_map_add(&identifier->by_name, name, first));
    } else if (!facts->file_name && !identifier->is_ambiguous[first]) {
        ids[index] = ids[first];
        return NULL;
    }
    uint64_t identity = spc_pair(first, facts->file_name);
    ids[index] = spc_map_get(&identifier->by_identity, identity);
    if (ids[index] != SPC_NONE)
        return NULL;
    identifier->is_ambiguous[first] = first != index;
    SPC_TRY(add_function(identifier, index, &ids[index]));
    return spc_map_add(&identifier->by_identity, identity, ids[index]);
}

static spc_error *identify(struct identifier *identifier)
{
    spc_call_tree *tree = identifier->tree;
    const spc_view *view = identifier->view;
    uint32_t empty, count = (uint32_t)view->functions.count;
    SPC_TRY(intern_text(identifier, &empty));
    measure_distances(identifier);
    for (uint32_t i = 0; i < view->model->frames.count; i++)
        if (view->frames[i].line_count)
            SPC_TRY(study_frame(identifier, i));
    for (uint32_t i = 0; i < count; i++) {
        SPC_TRY(spell_identity(identifier, i));
        if (identifier->facts[i].file_name)
            SPC_TRY(assign_function(identifier, i));
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!identifier->facts[i].file_name)
            SPC_TRY(assign_function(identifier, i));
        if (identifier->facts[i].is_outermost)
            tree->functions.items[tree->view_functions[i]].is_inline = false;
    }
    return NULL;
}

spc_error *spc_identify_functions(spc_call_tree *tree)
{
    size_t count = tree->view->functions.count + 1;
    struct identifier identifier = {.tree = tree,
                                    .view = tree->view,
                                    .facts = calloc(count, sizeof(struct facts)),
                                    .is_ambiguous = calloc(count, sizeof(bool))};
    tree->view_functions = calloc(count, sizeof *tree->view_functions);
    spc_error *error = identifier.facts && identifier.is_ambiguous && tree->view_functions
                           ? identify(&identifier)
                           : spc_no_memory();
    free(identifier.facts);
    free(identifier.is_ambiguous);
    spc_map_free(&identifier.by_code);
    spc_map_free(&identifier.modules);
    spc_map_free(&identifier.by_name);
    spc_map_free(&identifier.by_identity);
    spc_buffer_free(&identifier.text);
    return error;
}
