/* The public ranking of functions. */
#include "analysis/waits.h"
#include "api/handle.h"

struct spc_functions {
    spc_call_tree tree;
    SPC_VEC(spc_function) functions;
    spc_arena arena;
};

static spc_error *add_function(spc_functions *ranking, uint32_t index)
{
    static const char *const no_callers[] = {NULL};
    const spc_tree_function *function = &ranking->tree.functions.items[index];
    return SPC_VEC_PUSH(&ranking->functions, (spc_function){.name = function->name,
                                                            .module = function->module,
                                                            .file = function->file,
                                                            .kind = function->kind,
                                                            .is_inline = function->is_inline,
                                                            .self = function->self,
                                                            .total = function->total,
                                                            .waits_in = "",
                                                            .wait_callers = no_callers});
}

static spc_error *describe_wait(spc_functions *ranking, const spc_waiter *waiter, spc_function *out)
{
    const spc_tree_function *functions = ranking->tree.functions.items;
    const char **callers =
        (const char **)spc_arena_alloc(&ranking->arena, SPC_WAIT_CALLERS + 1, sizeof *callers);
    if (!callers)
        return spc_no_memory();
    for (size_t i = 0; i < SPC_WAIT_CALLERS && waiter->callers[i] != SPC_NONE; i++)
        callers[i] = functions[waiter->callers[i]].name;
    out->wait_callers = callers;
    if (waiter->preempted > waiter->weight / 2)
        out->waits_in = "[preempted]";
    else if (waiter->call != SPC_NONE)
        out->waits_in = functions[waiter->call].name;
    return NULL;
}

/* A stack's weight moves from its leaf to the function that waited, which then has a row. */
static spc_error *add_waiters(spc_functions *ranking)
{
    spc_tree_function *functions = ranking->tree.functions.items;
    SPC_VEC_EACH (function, &ranking->tree.functions)
        function->self = 0;
    spc_waiters waiters = {0};
    spc_error *error = spc_find_waiters(&ranking->tree, &waiters);
    for (size_t i = 0; !error && i < waiters.count; i++) {
        const spc_waiter *waiter = &waiters.items[i];
        functions[waiter->function].self = waiter->weight;
        error = add_function(ranking, waiter->function);
        if (!error)
            error = describe_wait(ranking, waiter, &ranking->functions.items[i]);
    }
    SPC_VEC_FREE(&waiters);
    return error;
}

static spc_error *weigh(spc_call_tree *tree, const spc_view *view, uint32_t event, bool is_off_cpu)
{
    SPC_TRY(is_off_cpu ? spc_call_tree_init(tree, view) : spc_call_tree_init_functions(tree, view));
    uint64_t *weights;
    SPC_TRY(spc_stack_weights(view, event, &weights));
    spc_error *error = spc_call_tree_weigh(tree, weights);
    free(weights);
    return error;
}

static spc_error *rank(spc_functions *ranking, const spc_view *view, uint32_t event)
{
    if (event >= view->model->events.count)
        return spc_fail(SPC_ERROR_ARGUMENT, "there is no event of index %u", (unsigned)event);
    bool is_off_cpu = view->model->events.items[event].kind == SPC_EVENT_OFF_CPU;
    SPC_TRY(weigh(&ranking->tree, view, event, is_off_cpu));
    if (is_off_cpu)
        SPC_TRY(add_waiters(ranking));
    spc_function_list ranked = {0};
    spc_error *error = spc_call_tree_rank(&ranking->tree, &ranked);
    SPC_VEC_EACH (index, &ranked)
        if (!error && !(is_off_cpu && ranking->tree.functions.items[*index].self))
            error = add_function(ranking, *index);
    SPC_VEC_FREE(&ranked);
    if (view->options->top)
        ranking->functions.count = SPC_MIN(ranking->functions.count, view->options->top);
    return error;
}

spc_error *spc_functions_create(const spc_spool *spool, uint32_t event, spc_functions **out)
{
    spc_functions *ranking = calloc(1, sizeof *ranking);
    if (!ranking)
        return spc_no_memory();
    spc_error *error = rank(ranking, spool->view, event);
    if (error)
        spc_functions_destroy(ranking);
    else
        *out = ranking;
    return spc_error_in(spool->name, error);
}

const spc_function *spc_functions_get(const spc_functions *ranking, uint32_t index)
{
    return index < ranking->functions.count ? &ranking->functions.items[index] : NULL;
}

void spc_functions_destroy(spc_functions *ranking)
{
    if (!ranking)
        return;
    spc_call_tree_free(&ranking->tree);
    SPC_VEC_FREE(&ranking->functions);
    spc_arena_free(&ranking->arena);
    free(ranking);
}
