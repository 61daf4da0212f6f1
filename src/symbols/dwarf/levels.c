/* Puts a unit's scopes and lines together. */
#include "symbols/dwarf/unit.h"

static spc_site_level place_at(spc_unit_lookup *lookup, uint32_t file, uint32_t line)
{
    const char *name =
        spc_line_table_path(&lookup->unit->lines, &lookup->own, file, &lookup->work->lines);
    return (spc_site_level){.file = name, .line = name ? line : 0};
}

/* The sequence must hold the address. */
static const spc_span *row_at(const spc_line_table *table, const spc_span *sequence,
                              uint64_t address)
{
    size_t first = sequence->value ? table->row_ends.items[sequence->value - 1] : 0;
    const spc_span *rows = table->rows.items + first;
    return rows + spc_spans_rank(rows, table->row_ends.items[sequence->value] - first, address) - 1;
}

static spc_site_level place_of(spc_unit_lookup *lookup, uint64_t address)
{
    const spc_line_table *table = &lookup->unit->lines;
    const spc_span *sequence = table->is_read ? spc_spans_find(&table->sequences, address) : NULL;
    if (!sequence)
        return (spc_site_level){0};
    const spc_span *row = row_at(table, sequence, address);
    spc_site_level place = place_at(lookup, row->value, row->size);
    /* Functions that were folded into one each keep a sequence, and nothing tells whose it is. */
    const spc_span *end = table->sequences.items + table->sequences.count;
    for (const spc_span *twin = sequence + 1; twin < end && twin->start == sequence->start;
         twin++) {
        const spc_span *other = spc_span_holds(twin, address) ? row_at(table, twin, address) : row;
        if (other->value != row->value)
            return (spc_site_level){0};
        if (other->size != row->size)
            place.line = 0;
    }
    return place;
}

static spc_error *set_levels(spc_unit_lookup *lookup, spc_site *site, uint32_t innermost)
{
    const spc_scope *scopes = lookup->work->scopes.items;
    spc_site_level place = place_of(lookup, site->address);
    if (innermost == SPC_NONE && !place.file)
        return NULL;
    size_t depth = innermost == SPC_NONE ? 1 : scopes[innermost].depth;
    SPC_TRY(spc_site_make_levels(site, depth, &lookup->work->arena));
    site->levels[0] = place;
    for (uint32_t at = innermost; at != SPC_NONE; at = scopes[at].parent) {
        const spc_scope *scope = &scopes[at];
        spc_site_set_level(
            site, scope->depth, depth,
            (spc_site_level){scope->name, place.file, place.line, scope->start_line});
        place = place_at(lookup, scope->call_file, scope->call_line);
    }
    return NULL;
}

spc_error *spc_unit_set_levels(spc_unit_lookup *lookup)
{
    for (size_t i = 0; i < lookup->count; i++)
        SPC_TRY(set_levels(lookup, &lookup->naming->sites[lookup->addresses[i].value],
                           lookup->work->innermost.items[i]));
    return spc_dwarf_check(&lookup->work->reader);
}
