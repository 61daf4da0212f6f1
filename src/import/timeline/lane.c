#include "import/timeline/lane.h"

enum {
    /* A thread that stays in the kernel for this many entries gives up on their user parts. */
    MAX_HELD = 64 * 1024
};

struct held {
    spc_raw_sample sample; /* Of a span, only the entry is set. */
    bool has_stack;
    bool is_deferred;
};

struct spc_deferral {
    uint64_t cookie;
    SPC_VEC(struct held) held;
    spc_arena copies;
};

static spc_error *pass_span(spc_lane *lane, spc_timeline *timeline, const spc_entry *span,
                            bool has_stack)
{
    return span->kind == SPC_ENTRY_GAP
               ? spc_timeline_add_gap(timeline, span, has_stack ? &lane->kept : NULL)
               : spc_timeline_add(timeline, span);
}

static spc_error *release(spc_lane *lane, spc_timeline *timeline, const spc_cursor *user_chain,
                          spc_image *image)
{
    SPC_VEC_EACH (held, &lane->deferral->held) {
        if (held->is_deferred && user_chain) {
            held->sample.user_chain = user_chain;
            held->sample.image = image;
        }
        SPC_TRY(held->sample.bytes
                    ? spc_timeline_add_sample(timeline, &held->sample)
                    : pass_span(lane, timeline, &held->sample.entry, held->has_stack));
    }
    spc_lane_free(lane);
    return NULL;
}

spc_error *spc_lane_give_up(spc_lane *lane, spc_timeline *timeline)
{
    return lane->deferral ? release(lane, timeline, NULL, NULL) : NULL;
}

static spc_error *hold_sample(struct spc_deferral *deferral, spc_raw_sample sample,
                              bool is_deferred)
{
    sample.block = NULL;
    sample.bytes = (const uint8_t *)spc_arena_text(&deferral->copies, sample.bytes, sample.size);
    if (!sample.bytes)
        return spc_no_memory();
    if (sample.shares) {
        spc_counter_share *shares =
            spc_arena_alloc(&deferral->copies, sample.share_count + 1, sizeof *shares);
        if (!shares)
            return spc_no_memory();
        sample.shares = memcpy(shares, sample.shares, sample.share_count * sizeof *shares);
    }
    return SPC_VEC_PUSH(&deferral->held, (struct held){sample, .is_deferred = is_deferred});
}

spc_error *spc_lane_add_sample(spc_lane *lane, spc_timeline *timeline, const spc_raw_sample *sample,
                               const uint64_t *cookie)
{
    const struct spc_deferral *waiting = lane->deferral;
    if (SPC_UNLIKELY(waiting) &&
        ((cookie && *cookie != waiting->cookie) || waiting->held.count >= MAX_HELD))
        SPC_TRY(release(lane, timeline, NULL, NULL));
    if (!lane->deferral && !cookie)
        return spc_timeline_add_sample(timeline, sample);
    if (!lane->deferral && !(lane->deferral = calloc(1, sizeof *lane->deferral)))
        return spc_no_memory();
    if (cookie)
        lane->deferral->cookie = *cookie;
    return hold_sample(lane->deferral, *sample, cookie != NULL);
}

spc_error *spc_lane_add_span(spc_lane *lane, spc_timeline *timeline, const spc_entry *span,
                             bool has_stack)
{
    if (SPC_UNLIKELY(lane->deferral))
        return SPC_VEC_PUSH(&lane->deferral->held, (struct held){{*span}, has_stack});
    return pass_span(lane, timeline, span, has_stack);
}

spc_error *spc_lane_on_chain(spc_lane *lane, spc_timeline *timeline, const spc_perf_deferred *chain,
                             spc_image *image)
{
    if (!lane->deferral)
        return NULL;
    return release(lane, timeline, lane->deferral->cookie == chain->cookie ? &chain->chain : NULL,
                   image);
}

void spc_lane_free(spc_lane *lane)
{
    struct spc_deferral *deferral = lane->deferral;
    if (!deferral)
        return;
    SPC_VEC_FREE(&deferral->held);
    spc_arena_free(&deferral->copies);
    free(deferral);
    lane->deferral = NULL;
}
