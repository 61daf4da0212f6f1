/* The thresholds are those that did best when measured against uncut recordings. */
#include "import/stitch/evidence.h"

enum {
    /* How many sightings on each side make a track record, and how many are searched for rivals. */
    RECORD_REACH = 64,
    RIVALS_PER_SIDE = 3,
    /* Fewer words or frames than these say nothing, and more frames than the last say no more. */
    FEW_WORDS = 16,
    FEW_FRAMES = 4,
    MANY_FRAMES = 64
};

struct overlap {
    uint32_t frames;
    uint32_t words, unlike_words;
};

struct question {
    const spc_walk_index *index;
    const spc_cut_stack *stack;
    const spc_position *position;
    const spc_sighting *sightings;
    uint32_t next; /* The first of them that is later than the stack. */
};

static struct overlap measure_overlap(const struct question *question, const spc_sighting *donor)
{
    const spc_walk_index *index = question->index;
    const uint32_t *ours = question->stack->positions + question->stack->count - 1;
    const uint32_t *theirs = spc_walk_positions(index, donor->walk) + donor->level;
    const uint32_t most = SPC_MIN(SPC_MIN(question->stack->count, donor->level + 1), MANY_FRAMES);
    struct overlap overlap = {.frames = 1};
    while (overlap.frames < most && *(ours - overlap.frames) == *(theirs - overlap.frames))
        overlap.frames++;

    /* In words from address 0. */
    const spc_walk *a = index->walks.items[question->stack->walk].walk;
    const spc_walk *b = index->walks.items[donor->walk].walk;
    const uint64_t a_start = (a->sp + 7) / 8, b_start = (b->sp + 7) / 8;
    const uint64_t innermost = index->positions.items[*(ours - (overlap.frames - 1))].sp;
    const uint64_t start = SPC_MAX((innermost + 7) / 8, SPC_MAX(a_start, b_start));
    const uint64_t end = SPC_MIN((a->sp + a->size) / 8, (b->sp + b->size) / 8);
    if (start >= end || end - start > a->size)
        return overlap;
    overlap.words = (uint32_t)(end - start);
    const uint8_t *a_digest = a->digest + (start - a_start),
                  *b_digest = b->digest + (start - b_start);
    for (uint32_t i = 0; i < overlap.words; i++)
        overlap.unlike_words += a_digest[i] != b_digest[i];
    return overlap;
}

/* Locals change, and dead ones hold anything, so even one call's bytes are seldom all equal. */
static bool bytes_conflict(struct overlap overlap)
{
    return overlap.words >= FEW_WORDS && overlap.unlike_words * 10 > overlap.words * 7;
}

static bool bytes_agree(struct overlap overlap)
{
    return overlap.words >= FEW_WORDS && overlap.unlike_words * 2 <= overlap.words;
}

/* Whether one overlap is at least twice as good as another, in its frames or in its bytes. */
static bool outmatches(struct overlap one, struct overlap other)
{
    if (one.frames >= FEW_FRAMES && one.frames >= 2 * other.frames)
        return true;
    return one.words >= FEW_WORDS && other.words >= FEW_WORDS &&
           2 * (one.unlike_words + 1) * other.words <= other.unlike_words * one.words;
}

/* Equal frames and bytes prove nothing where the calls from other callers look just the same. */
static bool outmatches_rivals(const struct question *question, const spc_sighting *donor)
{
    const struct overlap own = measure_overlap(question, donor);
    if (own.frames < FEW_FRAMES && own.words < FEW_WORDS)
        return false;
    const uint32_t reach[] = {question->next, question->position->sighting_count - question->next};
    for (unsigned side = SPC_BEFORE; side <= SPC_AFTER; side++) {
        for (uint32_t i = 0, rivals = 0;
             i < SPC_MIN(reach[side], RECORD_REACH) && rivals < RIVALS_PER_SIDE; i++) {
            const spc_sighting *other =
                &question
                     ->sightings[side == SPC_BEFORE ? question->next - 1 - i : question->next + i];
            if (other->caller == donor->caller)
                continue;
            if (!outmatches(own, measure_overlap(question, other)))
                return false;
            rivals++;
        }
    }
    return true;
}

static spc_track_record nearby_record(const struct question *question)
{
    const spc_track_record *totals =
        &question->index->records.items[question->position->first_record];
    const spc_track_record *from = &totals[question->next - SPC_MIN(question->next, RECORD_REACH)];
    const spc_track_record *to =
        &totals[SPC_MIN(question->next + RECORD_REACH, question->position->sighting_count - 1)];
    return (spc_track_record){to->pairs - from->pairs, to->unlike_pairs - from->unlike_pairs,
                              to->triples - from->triples,
                              to->unlike_triples - from->unlike_triples};
}

/* `donors` holds the unbroken one of each side, or NULL. */
static const spc_sighting *judge_among_rivals(const struct question *question,
                                              const spc_sighting *const donors[2])
{
    const spc_track_record record = nearby_record(question);
    const bool agree = donors[SPC_BEFORE] && donors[SPC_AFTER] &&
                       donors[SPC_BEFORE]->caller == donors[SPC_AFTER]->caller;
    if (agree && record.unlike_triples == 0 && (record.triples > 0 || record.unlike_pairs <= 1))
        return donors[SPC_BEFORE];
    const bool is_steady = record.unlike_pairs <= 1 + record.pairs / 3;
    for (unsigned side = SPC_BEFORE; is_steady && side <= SPC_AFTER; side++)
        if (donors[side] && outmatches_rivals(question, donors[side]))
            return donors[side];
    return NULL;
}

/* A frame that returned in between may have come back under a caller that no sample shows. */
static const spc_sighting *judge_without_rivals(const struct question *question,
                                                const spc_sighting *const nearest[2],
                                                const spc_sighting *const unbroken[2])
{
    const bool has_both_sides = nearest[SPC_BEFORE] && nearest[SPC_AFTER];
    for (unsigned side = SPC_BEFORE; side <= SPC_AFTER; side++) {
        if (unbroken[side]
                ? !bytes_conflict(measure_overlap(question, nearest[side]))
                : has_both_sides && bytes_agree(measure_overlap(question, nearest[side])))
            return nearest[side];
    }
    return NULL;
}

static uint32_t count_earlier(const spc_sighting *sightings, uint32_t count, uint32_t walk)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (sightings[middle].walk < walk)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

const spc_sighting *spc_find_donor(const spc_walk_index *index, spc_cut_stack *stack)
{
    const spc_position *position = &index->positions.items[stack->positions[stack->count - 1]];
    const spc_sighting *sightings = &index->sightings.items[position->first_sighting];
    const uint32_t count = position->sighting_count;
    if (count == 0)
        return NULL;
    const struct question question = {index, stack, position, sightings,
                                      count_earlier(sightings, count, stack->walk)};
    const spc_sighting *const nearest[] = {question.next ? &sightings[question.next - 1] : NULL,
                                           question.next < count ? &sightings[question.next]
                                                                 : NULL};
    const spc_sighting *unbroken[2];
    for (unsigned side = SPC_BEFORE; side <= SPC_AFTER; side++) {
        stack->witnesses[side] =
            spc_find_witness(index, stack->witnesses[side], side, position->sp);
        unbroken[side] =
            nearest[side] && nearest[side]->walk == stack->witnesses[side] ? nearest[side] : NULL;
    }
    if (position->has_rivals)
        return judge_among_rivals(&question, unbroken);
    return judge_without_rivals(&question, nearest, unbroken);
}
