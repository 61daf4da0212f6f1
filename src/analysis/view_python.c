/* Hiding CPython's own frames between and below Python frames. */
#include "analysis/view_parts.h"

#include "base/text.h"

enum role {
    ROLE_CODE,      /* Always shown. */
    ROLE_PYTHON,    /* Likewise. */
    ROLE_MACHINERY, /* Hidden below a Python frame. */
    ROLE_PASSAGE    /* Dispatch or unnamed: hidden between two Python frames. */
};

/* What one of the model's nodes turns into, beside its shown stack. */
struct outcome {
    uint32_t if_python_follows; /* Without the passages since the last Python frame. */
    bool is_in_python;
};

struct hider {
    spc_view *view;
    bool *is_interpreter;     /* For each module. */
    uint8_t *roles;           /* For each frame. */
    struct outcome *outcomes; /* For each node. */
    spc_new_stacks *stacks;
};

/* `prefixes` has a space after each. */
static bool starts_with_any(const char *name, const char *prefixes)
{
    for (const char *end; (end = strchr(prefixes, ' ')); prefixes = end + 1)
        if (strncmp(name, prefixes, (size_t)(end - prefixes)) == 0)
            return true;
    return false;
}

bool spc_is_python_machinery(const char *name)
{
    static const char evaluation[] =
        "_PyEval_Eval PyEval_Eval _PyEval_Vector _TAIL_CALL_ run_mod run_eval_code_obj "
        "gen_send_ex gen_iternext PyGen_am_send ";
    static const char frames[] =
        "_PyEvalFrame _PyEval_Frame _PyFrame_ _PyThreadState_PushFrame _PyThreadState_PopFrame "
        "initialize_locals clear_thread_frame ";
    static const char trampolines[] = "py_trampoline_ _Py_trampoline_ PyUnstable_Code_GetExtra ";
    static const char calls[] =
        "PyObject_Call _PyObject_Call _PyObject_FastCall _PyObject_MakeTpCall _PyFunction_FastCall "
        "PyCFunction_Call cfunction_ object_vacall callmethod call_function do_call_core "
        "type_call slot_ wrapperdescr_call wrapperdescr_raw_call wrap_init ";
    return starts_with_any(name, evaluation) || starts_with_any(name, frames) ||
           starts_with_any(name, trampolines) || starts_with_any(name, calls) ||
           strstr(name, "vectorcall") || strstr(name, "Vectorcall") || strstr(name, "VectorCall");
}

/* Whether it applies an operator or finds an attribute, which may be written in Python. */
static bool is_dispatch(const char *name)
{
    return starts_with_any(name, "PyNumber_ PyObject_ _PyObject_ PySequence_ PyIter_ binary_op "
                                 "binary_iop do_richcompare property_descr_ ");
}

static const char *name_of(const spc_view *view, uint32_t frame)
{
    uint32_t name = spc_view_symbol(view, frame)->name;
    return name ? view->model->strings.items[name] : "";
}

static void find_interpreters(struct hider *hider)
{
    const spc_model *model = hider->view->model;
    for (size_t i = 0; i < model->modules.count; i++) {
        const char *name = spc_base_name(model->modules.items[i].path);
        hider->is_interpreter[i] =
            spc_starts_with(name, "python") || spc_starts_with(name, "libpython");
    }
    for (uint32_t i = 0; i < model->frames.count; i++)
        if (model->frames.items[i].module != SPC_NONE &&
            spc_starts_with(name_of(hider->view, i), "_PyEval_EvalFrame"))
            hider->is_interpreter[model->frames.items[i].module] = true;
}

static bool is_in_interpreter(const struct hider *hider, uint32_t frame)
{
    uint32_t module = hider->view->model->frames.items[frame].module;
    return module != SPC_NONE && hider->is_interpreter[module];
}

static enum role role_of(const struct hider *hider, uint32_t frame)
{
    if (spc_view_symbol(hider->view, frame)->kind == SPC_FRAME_PYTHON)
        return ROLE_PYTHON;
    if (!is_in_interpreter(hider, frame))
        return ROLE_CODE;
    const char *name = name_of(hider->view, frame);
    if (spc_is_python_machinery(name))
        return ROLE_MACHINERY;
    return !*name || is_dispatch(name) ? ROLE_PASSAGE : ROLE_CODE;
}

static spc_error *reshape_node(struct hider *hider, size_t index)
{
    const spc_node *node = &hider->view->nodes[index];
    uint32_t *shown = &hider->stacks->of_node[index];
    struct outcome *outcome = &hider->outcomes[index];
    bool is_root = node->parent == SPC_NONE;
    *shown = is_root ? SPC_NONE : hider->stacks->of_node[node->parent];
    *outcome = is_root ? (struct outcome){SPC_NONE, false} : hider->outcomes[node->parent];

    enum role role = hider->roles[node->frame];
    if (role == ROLE_PYTHON) {
        outcome->is_in_python = true;
        *shown = outcome->if_python_follows;
    } else if (!outcome->is_in_python) {
        role = ROLE_CODE;
    } else if (is_in_interpreter(hider, node->frame)) {
        hider->view->frames[node->frame].hides_machinery = true;
    }
    if (role == ROLE_MACHINERY)
        return NULL;
    SPC_TRY(spc_stack_tree_descend(&hider->stacks->tree, node->frame, shown));
    if (role == ROLE_PASSAGE)
        return NULL;
    return spc_stack_tree_descend(&hider->stacks->tree, node->frame, &outcome->if_python_follows);
}

static spc_error *reshape(struct hider *hider)
{
    spc_view *view = hider->view;
    find_interpreters(hider);
    for (uint32_t i = 0; i < view->model->frames.count; i++)
        hider->roles[i] = role_of(hider, i);
    for (size_t i = 0; i < view->node_count; i++)
        if (view->node_is_used[i])
            SPC_TRY(reshape_node(hider, i));
    return NULL;
}

static bool has_python_frames(const spc_view *view)
{
    for (uint32_t i = 0; i < view->model->frames.count; i++)
        if (spc_view_symbol(view, i)->kind == SPC_FRAME_PYTHON)
            return true;
    return false;
}

spc_error *spc_view_hide_interpreter(spc_view *view, spc_new_stacks *stacks)
{
    if (!has_python_frames(view))
        return NULL;
    struct hider hider = {
        .view = view,
        .stacks = stacks,
        .is_interpreter = calloc(view->model->modules.count + 1, sizeof *hider.is_interpreter),
        .roles = calloc(view->model->frames.count + 1, sizeof *hider.roles),
        .outcomes = calloc(view->node_count + 1, sizeof *hider.outcomes),
    };
    stacks->of_node = calloc(view->node_count + 1, sizeof *stacks->of_node);
    spc_error *error = hider.is_interpreter && hider.roles && hider.outcomes && stacks->of_node
                           ? reshape(&hider)
                           : spc_no_memory();
    free(hider.is_interpreter);
    free(hider.roles);
    free(hider.outcomes);
    return error;
}
