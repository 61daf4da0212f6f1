/*
 * Lists a file's units, and the code of each. That is read from their roots, and not from
 * .debug_aranges, which clang leaves out and mixed links have in part.
 */
#include "symbols/dwarf/unit.h"

bool spc_live_ranges(const spc_dwarf_unit *unit, const spc_die_values *values,
                     const spc_binary *binary, spc_spans *ranges, bool *saw_discarded)
{
    ranges->count = 0;
    bool is_sound = spc_die_ranges(unit, values, ranges);
    size_t kept = 0;
    SPC_VEC_EACH (range, ranges) {
        if (range->start < binary->code_start || range->start > binary->code_end)
            *saw_discarded = true;
        else if (is_sound && range->size && range->start < binary->code_end)
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
    return is_sound;
}

struct indexing {
    spc_unit_index *index;
    const spc_binary *binary;
    spc_dwarf_reader reader;
    spc_spans ranges;
};

static spc_error *add_unit(struct indexing *indexing, spc_dwarf_unit *unit, uint64_t offset)
{
    spc_unit_index *index = indexing->index;
    SPC_TRY(SPC_VEC_PUSH(&index->starts, (spc_span){offset}));
    if (!spc_dwarf_unit_open(unit, offset, 0) ||
        !spc_live_ranges(unit, &unit->values, indexing->binary, &indexing->ranges,
                         &index->may_be_folded))
        return spc_dwarf_check(&indexing->reader);
    if (!indexing->ranges.count)
        return NULL;
    SPC_VEC_EACH (range, &indexing->ranges)
        SPC_TRY(SPC_VEC_PUSH(&index->ranges,
                             (spc_span){range->start, range->size, (uint32_t)index->units.count}));
    return SPC_VEC_PUSH(&index->units, (spc_unit){offset, unit->end - offset});
}

static spc_error *list_units(struct indexing *indexing)
{
    spc_unit_index *index = indexing->index;
    spc_dwarf_unit unit = {&indexing->reader, index->sections};
    uint64_t offset = 0;
    do {
        spc_abbreviations_trim(&indexing->reader);
        spc_error *error = add_unit(indexing, &unit, offset);
        if (error && spc_error_code(error) != SPC_ERROR_CORRUPT)
            return error;
        index->is_cut_short |= error != NULL;
        spc_error_destroy(error);
        offset = unit.end;
    } while (offset && offset < index->sections.of[SPC_DEBUG_INFO]->size);
    spc_spans *ranges = &index->ranges;
    SPC_TRY(spc_spans_sort(ranges));
    for (size_t i = 1; i < ranges->count; i++)
        index->may_be_folded |= ranges->items[i - 1].start == ranges->items[i].start;
    return NULL;
}

static spc_error *build_index(void *data, void *file, size_t *size)
{
    spc_unit_index *index = data;
    SPC_TRY(spc_dwarf_sections_load(file, &index->sections));
    struct indexing indexing = {index, file};
    /* A dwz file may hold nothing but strings. */
    spc_error *error = index->sections.of[SPC_DEBUG_INFO]->size ? list_units(&indexing) : NULL;
    spc_dwarf_reader_free(&indexing.reader);
    SPC_VEC_FREE(&indexing.ranges);
    SPC_VEC_EACH (unit, &index->units)
        pthread_mutex_init(&unit->lock, NULL);
    *size = index->units.capacity * sizeof(spc_unit) + spc_spans_memory(&index->ranges) +
            spc_spans_memory(&index->starts);
    return error;
}

static void destroy_index(void *data)
{
    spc_unit_index *index = data;
    SPC_VEC_EACH (unit, &index->units) {
        spc_line_table_free(&unit->lines);
        SPC_VEC_FREE(&unit->outer.functions);
        SPC_VEC_FREE(&unit->nested.functions);
        pthread_mutex_destroy(&unit->lock);
    }
    SPC_VEC_FREE(&index->units);
    SPC_VEC_FREE(&index->starts);
    SPC_VEC_FREE(&index->ranges);
    free(index);
}

spc_error *spc_unit_index_of(spc_binary *file, const spc_unit_index **out)
{
    static const spc_index_type type = {SPC_INDEX_UNITS, sizeof(spc_unit_index), build_index,
                                        destroy_index};
    void *index;
    spc_error *error = spc_cached_file_index(file->file, &type, file, &index);
    *out = index;
    return error;
}
