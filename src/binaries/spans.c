#include "binaries/spans.h"

#include <string.h>

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)

/* How many spans may lie inside another and still leave it to be found. */
#define MAX_NESTED 64

static void sort_by_digit(const spc_span *from, spc_span *to, size_t count, unsigned shift)
{
    size_t positions[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        positions[from[i].start >> shift & (DIGITS - 1)]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        size_t digit_count = positions[digit];
        positions[digit] = total;
        total += digit_count;
    }
    for (size_t i = 0; i < count; i++)
        to[positions[from[i].start >> shift & (DIGITS - 1)]++] = from[i];
}

spc_error *spc_spans_sort(spc_spans *spans)
{
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < spans->count; i++) {
        varying_bits |= spans->items[i].start ^ spans->items[0].start;
        is_sorted &= spans->items[i - 1].start <= spans->items[i].start;
    }
    if (is_sorted)
        return NULL;
    spc_span *other = calloc(spans->count, sizeof *other);
    if (!other)
        return spc_no_memory();
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!(varying_bits >> shift & (DIGITS - 1)))
            continue;
        spc_span *sorted = other;
        sort_by_digit(spans->items, sorted, spans->count, shift);
        other = spans->items;
        spans->items = sorted;
    }
    spans->capacity = spans->count;
    free(other);
    return NULL;
}

size_t spc_spans_rank(const spc_span *spans, size_t count, uint64_t address)
{
    if (!count)
        return 0;
    size_t low = 0;
    for (; count > 1; count -= count / 2) {
        /* Both spans that the next step may look at. */
        __builtin_prefetch(&spans[low + count / 4]);
        __builtin_prefetch(&spans[low + count / 2 + count / 4]);
        low += spans[low + count / 2].start <= address ? count / 2 : 0;
    }
    return low + (spans[low].start <= address);
}

const spc_span *spc_spans_find(const spc_spans *spans, uint64_t address)
{
    const spc_span *found = NULL;
    size_t i = spc_spans_rank(spans->items, spans->count, address);
    for (unsigned misses = 0; i > 0 && misses < MAX_NESTED; i--) {
        const spc_span *span = &spans->items[i - 1];
        if (found && span->start != found->start)
            break;
        if (spc_span_holds(span, address))
            found = span;
        else
            misses++;
    }
    return found;
}
