/* Passes on what the search for each module's file had to say, with the module's share. */
#include "analysis/diagnose_parts.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MODULES_NAMED = 8 /* For each code. The rest share one warning. */
};

/* A module that has samples and a warning. */
struct complaint {
    size_t module;
    const spc_module_status *status;
    uint64_t samples;
    uint64_t cut;
};

typedef SPC_VEC(struct complaint) complaint_list;

/* By code, then the most samples first. */
static int compare_complaints(const void *left, const void *right)
{
    const struct complaint *a = left, *b = right;
    int order = strcmp(a->status->warning_code, b->status->warning_code);
    if (order)
        return order;
    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    return (a->module > b->module) - (a->module < b->module);
}

static spc_error *add_complaint(const spc_diagnosis *diagnosis, size_t index,
                                const spc_module_status *status, complaint_list *list)
{
    const spc_module_census *module = &diagnosis->census->modules[index];
    const uint64_t cut = module->cuts[SPC_UNWIND_MISSING_BINARY];
    bool matters = cut || diagnosis->view->options->symbols != SPC_SYMBOLS_NONE;
    if (!module->samples || !*status->warning_code || !matters)
        return NULL;
    return SPC_VEC_PUSH(list, (struct complaint){index, status, module->samples, cut});
}

static spc_error *complain(spc_diagnosis *diagnosis, const struct complaint *complaint)
{
    const spc_module_status *status = complaint->status;
    char cut[2 * sizeof(spc_phrase)] = "";
    if (complaint->cut)
        snprintf(cut, sizeof cut, ", cutting %s of stacks short",
                 spc_share_of_samples(diagnosis, complaint->cut).text);
    diagnosis->explained += complaint->cut;
    return spc_diagnosis_warn(diagnosis, status->warning_code, "%s (%s of samples%s): %s; %s",
                              diagnosis->modules[complaint->module].path,
                              spc_share_of_samples(diagnosis, complaint->samples).text, cut,
                              status->cause, status->advice);
}

/* Names the largest of the modules that share a code, if together they matter. */
static spc_error *complain_of_group(spc_diagnosis *diagnosis, const struct complaint *group,
                                    size_t count)
{
    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++)
        rest += group[i].samples;
    for (size_t named = 0; named < count && spc_reaches(rest, diagnosis->census->samples, 0.005);
         named++) {
        if (named == MODULES_NAMED && count > named + 1)
            return spc_diagnosis_warn(diagnosis, group->status->warning_code,
                                      "%zu more files have the same trouble (%s), in up to %s of "
                                      "samples each; --report lists them all",
                                      count - named, group->status->warning_code,
                                      spc_share_of_samples(diagnosis, group[named].samples).text);
        SPC_TRY(complain(diagnosis, &group[named]));
        rest -= group[named].samples;
    }
    return NULL;
}

/* Frees the list, and passes on an error from making it. */
static spc_error *complain_of_all(spc_diagnosis *diagnosis, complaint_list *list, spc_error *error)
{
    SPC_VEC_SORT(list, compare_complaints);
    for (size_t first = 0, end = 0; !error && first < list->count; first = end) {
        const char *code = list->items[first].status->warning_code;
        while (end < list->count && strcmp(list->items[end].status->warning_code, code) == 0)
            end++;
        error = complain_of_group(diagnosis, &list->items[first], end - first);
    }
    SPC_VEC_FREE(list);
    return error;
}

spc_error *spc_check_files(spc_diagnosis *diagnosis)
{
    const spc_model *model = diagnosis->view->model;
    complaint_list list = {0};
    spc_error *error = NULL;
    for (size_t i = 0; !error && i < model->modules.count; i++)
        error = add_complaint(diagnosis, i, &model->module_statuses.items[i], &list);
    return complain_of_all(diagnosis, &list, error);
}

/* Overwriting a file keeps its inode, and on overlayfs so may building it again. */
static bool has_changed(const spc_model *model, size_t index, const spc_input_origin *origin)
{
    const spc_module_def *module = &model->modules.items[index];
    const spc_module_status *status = &model->module_statuses.items[index];
    bool is_taken_for_the_original =
        status->match == SPC_MATCH_INODE ||
        (status->match == SPC_MATCH_UNVERIFIED && !module->build_id.size &&
         strcmp(status->file, module->path) == 0);
    struct stat file;
    return module->kind == SPC_MODULE_FILE && is_taken_for_the_original &&
           strcmp(status->warning_code, SPC_WARN_UNVERIFIED_BINARY) != 0 &&
           stat(status->file, &file) == 0 && spc_origin_predates(origin, file.st_mtim);
}

spc_error *spc_check_file_times(spc_diagnosis *diagnosis, const spc_input_origin *origin)
{
    static const spc_module_status changed = {
        .warning_code = SPC_WARN_UNVERIFIED_BINARY,
        .cause = "the file was used, but has changed since the recording",
        .advice = SPC_UNVERIFIED_BINARY_ADVICE};
    const spc_model *model = diagnosis->view->model;
    complaint_list list = {0};
    spc_error *error = NULL;
    for (size_t i = 0; !error && origin->is_file && i < model->modules.count; i++)
        if (diagnosis->census->modules[i].samples && has_changed(model, i, origin))
            error = add_complaint(diagnosis, i, &changed, &list);
    return complain_of_all(diagnosis, &list, error);
}
