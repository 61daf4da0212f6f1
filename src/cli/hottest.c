#include "hottest.h"

#include <stdlib.h>
#include <string.h>

struct weights {
    uint64_t *of_frame;
    size_t capacity;
};

/*
 * Off-CPU time ends in a marker, always under the kernel's scheduler. It belongs to the code that
 * entered the kernel, if there is any.
 */
static uint32_t leaf_of(const spc_spool *spool, const spc_sample *sample)
{
    uint32_t frames[128];
    spc_spool_stack(spool, sample->stack, frames, 1);
    if (spc_spool_frame(spool, frames[0])->kind != SPC_FRAME_MARKER)
        return frames[0];
    size_t count = spc_spool_stack(spool, sample->stack, frames, COUNT(frames));
    for (size_t i = 1; i < count; i++) {
        spc_frame_kind kind = spc_spool_frame(spool, frames[i])->kind;
        if (kind != SPC_FRAME_KERNEL && kind != SPC_FRAME_MARKER)
            return frames[i];
    }
    return frames[count > 1];
}

static spc_error *weigh_frames(const spc_spool *spool, struct weights *weights)
{
    uint32_t main_event = spc_spool_summary(spool)->main_event;
    spc_samples *samples = NULL;
    const spc_sample *sample = NULL;
    spc_error *error = spc_samples_create(spool, &samples);
    while (!error && !(error = spc_samples_next(samples, &sample)) && sample) {
        if (sample->event != main_event)
            continue;
        uint32_t leaf = leaf_of(spool, sample);
        weights->of_frame = reach(weights->of_frame, &weights->capacity, leaf, sizeof(uint64_t));
        weights->of_frame[leaf] += sample->weight;
    }
    spc_samples_destroy(samples);
    return error;
}

static hot_function function_of(const spc_spool *spool, uint32_t index, uint64_t weight)
{
    const spc_frame *frame = spc_spool_frame(spool, index);
    const spc_module *module = spc_spool_module(spool, frame->module);
    const spc_location *outermost = spc_spool_location(spool, index, frame->location_count - 1);
    return (hot_function){outermost->name, module ? module->path : "", weight};
}

static int compare_names(const void *left, const void *right)
{
    const hot_function *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->module, b->module);
}

static int compare_weights(const void *left, const void *right)
{
    const hot_function *a = left, *b = right;
    return a->weight == b->weight ? compare_names(a, b) : a->weight > b->weight ? -1 : 1;
}

/* Sums the entries of each function, and returns how many are left. */
static size_t merge_functions(hot_function *functions, size_t count)
{
    size_t kept = 0;
    qsort(functions, count, sizeof *functions, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (kept && compare_names(&functions[kept - 1], &functions[i]) == 0)
            functions[kept - 1].weight += functions[i].weight;
        else
            functions[kept++] = functions[i];
    }
    return kept;
}

spc_error *rank_functions(const spc_spool *spool, hot_function **out, size_t *count)
{
    struct weights weights = {0};
    spc_error *error = weigh_frames(spool, &weights);
    if (!error) {
        size_t leaves = 0;
        *out = allocate(weights.capacity, sizeof **out);
        for (size_t i = 0; i < weights.capacity; i++)
            if (weights.of_frame[i])
                (*out)[leaves++] = function_of(spool, (uint32_t)i, weights.of_frame[i]);
        *count = merge_functions(*out, leaves);
        qsort(*out, *count, sizeof **out, compare_weights);
    }
    free(weights.of_frame);
    return error;
}
