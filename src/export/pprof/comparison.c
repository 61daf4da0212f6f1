/*
 * A comparison as pprof makes one under -diff_base: the base's samples are negative, and have the
 * label "pprof::base". Addresses and lines differ between builds, so a location is a function.
 */
#include "export/comparison.h"
#include "export/pprof/pprof.h"

static spc_error *write_sample(spc_pprof *profile, const spc_diff *diff, uint32_t node,
                               unsigned side, uint64_t weight)
{
    spc_buffer *out = profile->out;
    size_t sample = spc_proto_begin(out, PROFILE_SAMPLE);
    size_t list = spc_proto_begin(out, SAMPLE_LOCATIONS);
    for (; node != SPC_NONE; node = diff->nodes.items[node].parent)
        spc_buffer_varint(out, diff->nodes.items[node].function + 1);
    spc_proto_end(out, list);
    spc_proto_int(out, SAMPLE_VALUES, side == SPC_BASE ? -weight : weight);
    if (side == SPC_BASE)
        spc_pprof_add_label(profile, out, "pprof::base", "true");
    spc_proto_end(out, sample);
    return spc_sink_poll(profile->sink);
}

static spc_error *write_side(spc_pprof *profile, const spc_diff *diff, unsigned index)
{
    const spc_diff_side *side = &diff->sides[index];
    const char *name = index == SPC_BASE ? "base" : "new";
    spc_pprof_comment(profile, "%s: the mean of %u run%s%s, from %s", name, side->run_count,
                      side->run_count == 1 ? "" : "s", diff->is_normalized ? ", normalized" : "",
                      side->runs->name);
    for (uint32_t i = 0; i < side->label_count; i++)
        spc_pprof_comment(profile, "%s: %s=%s", name, side->labels[i].key, side->labels[i].value);
    double carry = 0;
    for (uint32_t i = 0; i < diff->nodes.count; i++) {
        uint64_t weight = spc_round_mean(diff->nodes.items[i].self[index], &carry);
        if (weight)
            SPC_TRY(write_sample(profile, diff, i, index, weight));
    }
    return NULL;
}

/* Without a system name pprof leaves the name as it is. */
static spc_error *write_function(spc_pprof *profile, const spc_diff_function *function, uint32_t id)
{
    spc_buffer *out = profile->out;
    size_t message = spc_proto_begin(out, PROFILE_LOCATION);
    spc_proto_int(out, ITEM_ID, id);
    size_t line = spc_proto_begin(out, LOCATION_LINE);
    spc_proto_int(out, LINE_FUNCTION, id);
    spc_proto_end(out, line);
    spc_proto_end(out, message);

    message = spc_proto_begin(out, PROFILE_FUNCTION);
    spc_proto_int(out, ITEM_ID, id);
    spc_proto_int(out, FUNCTION_NAME, spc_pprof_string(profile, function->name));
    spc_proto_nonzero(out, FUNCTION_FILE, spc_pprof_string(profile, function->file));
    spc_proto_end(out, message);
    return spc_sink_poll(profile->sink);
}

/* pprof would try to name the code of a profile that has no mapping. */
static void write_mapping(spc_pprof *profile, const spc_diff *diff)
{
    size_t message = spc_proto_begin(profile->out, PROFILE_MAPPING);
    spc_proto_int(profile->out, ITEM_ID, 1);
    spc_proto_nonzero(profile->out, MAPPING_FILE,
                      spc_pprof_string(profile, diff->sides[SPC_NEW].program));
    spc_proto_int(profile->out, MAPPING_HAS_FUNCTIONS, true);
    spc_proto_end(profile->out, message);
}

static spc_error *write_profile(spc_pprof *profile, const spc_diff *diff)
{
    const spc_event_def *event = &diff->view->model->events.items[diff->event];
    spc_pprof_write_type(
        profile, PROFILE_SAMPLE_TYPE,
        spc_pprof_string(profile, event->flags & SPC_EVENT_CPU_CLOCK ? "cpu" : event->name),
        event->flags & SPC_EVENT_IN_NANOSECONDS);
    spc_pprof_comment(profile, "verdict: %s", spc_verdict_name(diff->verdict));
    SPC_TRY(write_side(profile, diff, SPC_BASE));
    SPC_TRY(write_side(profile, diff, SPC_NEW));
    spc_pprof_comment_on_options(profile);
    write_mapping(profile, diff);
    for (uint32_t i = 0; i < diff->functions.count; i++)
        SPC_TRY(write_function(profile, &diff->functions.items[i], i + 1));
    return spc_pprof_write_strings(profile);
}

spc_error *spc_compare_pprof(const spc_diff *diff, spc_sink *sink)
{
    spc_pprof profile = {.view = diff->view, .sink = sink, .out = &sink->buffer};
    spc_error *error = write_profile(&profile, diff);
    spc_pprof_free(&profile);
    return error;
}
