/* Sorted address ranges: the shape of every table that names come from. */
#ifndef SPC_BINARIES_SPANS_H
#define SPC_BINARIES_SPANS_H

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct spc_span {
    uint64_t start;
    uint32_t size;
    uint32_t value;
} spc_span;

typedef SPC_VEC(spc_span) spc_spans;

static inline spc_span spc_span_make(uint64_t start, uint64_t size, uint32_t value)
{
    return (spc_span){start, (uint32_t)SPC_MIN(size, UINT32_MAX), value};
}

static inline bool spc_span_holds(const spc_span *span, uint64_t address)
{
    return address - span->start < span->size;
}

static inline size_t spc_spans_memory(const spc_spans *spans)
{
    return spans->capacity * sizeof(spc_span);
}

/* Sorts by start in linear time, keeping the order of equals. */
spc_error *spc_spans_sort(spc_spans *spans);

/* How many of the sorted spans start at or below an address. */
size_t spc_spans_rank(const spc_span *spans, size_t count, uint64_t address);

/* Returns the span that holds an address and starts last, the first of equals; or NULL. */
const spc_span *spc_spans_find(const spc_spans *spans, uint64_t address);

#endif
