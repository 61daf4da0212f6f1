/* The public way to merge and compare spools. */
#include "spool/merge.h"
#include "analysis/comparison.h"
#include "api/open.h"

#include <spconvert/merge.h>

#include <math.h>

struct spc_merger {
    spc_spool *spool; /* NULL once it has failed or finished. */
    spc_merge *merge;
    uint32_t base_runs; /* 0 unless it compares. */
};

spc_error *spc_merger_create(const char *name, const spc_options *options, spc_merger **out)
{
    spc_merger *merger = calloc(1, sizeof *merger);
    if (!merger)
        return spc_no_memory();
    spc_error *error = spc_spool_create(name, options, &merger->spool);
    if (!error)
        error = spc_merge_create(&merger->spool->reader, merger->spool->options, &merger->merge);
    if (error)
        spc_merger_destroy(merger);
    else
        *out = merger;
    return error;
}

static void stop(spc_merger *merger)
{
    spc_merge_destroy(merger->merge);
    spc_spool_close(merger->spool);
    *merger = (spc_merger){0};
}

void spc_merger_destroy(spc_merger *merger)
{
    if (merger)
        stop(merger);
    free(merger);
}

static spc_error *check_usable(const spc_merger *merger)
{
    return merger->spool ? NULL : spc_fail(SPC_ERROR_ARGUMENT, "the merger has failed or finished");
}

static spc_error *add(spc_merger *merger, const spc_spool *spool)
{
    SPC_VEC_EACH (input, &spool->inputs)
        SPC_TRY(SPC_VEC_PUSH(&merger->spool->inputs, *input));
    return spc_merge_add(merger->merge, spool->view->reader, spool->name);
}

spc_error *spc_merger_add(spc_merger *merger, const spc_spool *spool)
{
    SPC_TRY(check_usable(merger));
    spc_error *error = add(merger, spool);
    if (error)
        stop(merger);
    return spc_error_in(spool->name, error);
}

spc_error *spc_merger_end_base(spc_merger *merger)
{
    SPC_TRY(check_usable(merger));
    if (merger->base_runs || !spc_merge_run_count(merger->merge)) {
        stop(merger);
        return spc_fail(SPC_ERROR_ARGUMENT, "a comparison has one base, of at least one run");
    }
    merger->base_runs = spc_merge_run_count(merger->merge);
    return NULL;
}

static spc_error *describe_changes(spc_spool *spool, const spc_diff *diff)
{
    spool->changes = spc_arena_alloc(&spool->arena, diff->functions.count, sizeof *spool->changes);
    if (!spool->changes)
        return spc_no_memory();
    SPC_VEC_EACH (function, &diff->functions) {
        const double *means = function->self.mean;
        if (means[SPC_BASE] > 0 || means[SPC_NEW] > 0)
            spool->changes[spool->change_count++] = (spc_function_change){
                .name = function->name,
                .module = function->module,
                .file = function->file,
                .base_weight = means[SPC_BASE],
                .new_weight = means[SPC_NEW],
                .is_significant = function->self.is_significant,
            };
    }
    return NULL;
}

static spc_error *compare(spc_spool *spool, uint32_t base_runs)
{
    SPC_TRY(spc_diff_create(spool->view, base_runs, &spool->warnings, &spool->diff));
    const spc_diff *diff = spool->view->diff = spool->diff;
    spool->comparison = (spc_comparison){
        .event = diff->event,
        .verdict = spc_verdict_name(diff->verdict),
        .base_runs = diff->sides[SPC_BASE].run_count,
        .new_runs = diff->sides[SPC_NEW].run_count,
        .base_weight = diff->sides[SPC_BASE].weight,
        .new_weight = diff->sides[SPC_NEW].weight,
        .change = diff->change,
        .low = diff->has_interval ? diff->low : NAN,
        .high = diff->has_interval ? diff->high : NAN,
        .runs_needed = diff->runs_needed,
        .fails_gate = diff->gate == SPC_GATE_FAILED,
    };
    return describe_changes(spool, diff);
}

/* Inlined functions that only one side knows of would seem to have been added or removed. */
static void use_shared_depth(spc_spool *spool)
{
    if (spool->options->symbols != SPC_SYMBOLS_FULL ||
        spool->reader.model.symbol_level == SPC_SYMBOLS_FULL)
        return;
    spool->options->symbols = SPC_SYMBOLS_NAMES;
    spc_log(spool->options, SPC_LOG_NOTE,
            "an input was saved without lines and inlined functions, so all are compared without "
            "them");
}

static spc_error *finish(spc_merger *merger)
{
    spc_spool *spool = merger->spool;
    if (spc_merge_run_count(merger->merge) == merger->base_runs)
        return spc_fail(SPC_ERROR_ARGUMENT, "%s",
                        merger->base_runs ? "the new side has no run" : "no run was added");
    /* In a comparison, a relative --time should select the same part of every run. */
    SPC_TRY(spc_merge_finish(merger->merge, merger->base_runs > 0));
    spc_merge_destroy(merger->merge);
    merger->merge = NULL;
    if (merger->base_runs && spool->options->names == SPC_NAMES_BY_FORMAT)
        spool->options->names = SPC_NAMES_SHORT;
    if (merger->base_runs)
        use_shared_depth(spool);
    SPC_TRY(spc_spool_prepare(spool));
    if (merger->base_runs)
        return compare(spool, merger->base_runs);
    if (spool->reader.model.recording.flags & SPC_RECORDING_RUNS_AT_ZERO)
        spc_log(spool->options, SPC_LOG_NOTE,
                "the runs' clocks cannot be related, so each run starts at zero; for one timeline "
                "across machines, record with -k monotonic");
    return NULL;
}

spc_error *spc_merger_finish(spc_merger *merger, spc_spool **out)
{
    SPC_TRY(check_usable(merger));
    spc_error *error = spc_error_in(merger->spool->name, finish(merger));
    if (!error) {
        *out = merger->spool;
        merger->spool = NULL;
    }
    stop(merger);
    return error;
}

const spc_comparison *spc_spool_comparison(const spc_spool *spool)
{
    return spool->diff ? &spool->comparison : NULL;
}

const spc_function_change *spc_spool_function_change(const spc_spool *spool, uint32_t index)
{
    return index < spool->change_count ? &spool->changes[index] : NULL;
}
