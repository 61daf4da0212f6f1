/*
 * Finds the chain of inlined calls at each address. A function's DIEs are walked once for all its
 * addresses, and only into the scopes that hold one.
 */
#include "symbols/dwarf/unit.h"

#include <dwarf.h>

/* A run of lookup->addresses. */
struct window {
    size_t first, end;
};

static bool may_go_deeper(spc_unit_lookup *lookup, unsigned depth)
{
    return depth <= SPC_MAX_DWARF_NESTING ||
           spc_dwarf_note(&lookup->work->reader,
                          spc_fail(SPC_ERROR_LIMIT, "its debug information is nested over %d deep",
                                   SPC_MAX_DWARF_NESTING));
}

/* Gives an entry's values, and leaves its ranges in the workspace. */
static void read_code(spc_unit_lookup *lookup, uint64_t offset, spc_die_values *values)
{
    spc_die die;
    bool saw_discarded;
    spc_die_read(&lookup->entries, offset, &die, values);
    spc_live_ranges(&lookup->entries, values, lookup->own.sections.of[SPC_DEBUG_INFO]->binary,
                    &lookup->work->ranges, &saw_discarded);
}

static bool may_hold_functions(int tag, bool nested)
{
    switch (tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        return true;
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_interface_type:
        return nested;
    default:
        return false;
    }
}

static spc_error *add_function(spc_unit_lookup *lookup, const spc_die *die,
                               spc_function_index *index)
{
    spc_die_values values;
    uint64_t distance = die->offset - lookup->entries.offset;
    read_code(lookup, die->offset, &values);
    SPC_VEC_EACH (range, &lookup->work->ranges)
        if (distance <= UINT32_MAX)
            SPC_TRY(SPC_VEC_PUSH(&index->functions,
                                 (spc_span){range->start, range->size, (uint32_t)distance}));
    return NULL;
}

/* Returns the offset that follows the parent's children. */
static uint64_t collect_functions(spc_unit_lookup *lookup, const spc_die *parent, unsigned depth,
                                  spc_function_index *index)
{
    const spc_dwarf_unit *unit = &lookup->entries;
    if (!parent->has_children || !may_go_deeper(lookup, depth))
        return parent->end;
    spc_die die;
    for (uint64_t at = parent->end; spc_die_read(unit, at, &die, NULL) && die.tag;) {
        if (die.tag == DW_TAG_subprogram && die.has_code)
            spc_dwarf_note(unit->reader, add_function(lookup, &die, index));
        at = may_hold_functions(die.tag, index == &lookup->unit->nested)
                 ? collect_functions(lookup, &die, depth + 1, index)
                 : spc_die_skip(unit, &die);
    }
    return die.end;
}

static spc_error *find_in_index(spc_unit_lookup *lookup, spc_function_index *index,
                                uint64_t address, const spc_span **function)
{
    if (!index->is_read) {
        index->functions.count = 0;
        collect_functions(lookup, &lookup->entries.root, 0, index);
        SPC_TRY(spc_dwarf_check(&lookup->work->reader));
        SPC_TRY(spc_spans_sort(&index->functions));
        index->is_read = true;
    }
    *function = spc_spans_find(&index->functions, address);
    return NULL;
}

static bool add_scope(spc_unit_lookup *lookup, const spc_die_values *values, uint32_t parent)
{
    spc_unit_workspace *work = lookup->work;
    spc_scope scope = {parent, 1};
    spc_scope_describe(lookup, values, &scope);
    if (parent != SPC_NONE) {
        scope.depth += work->scopes.items[parent].depth;
        scope.call_file = spc_dwarf_number(values->of[SPC_AT_CALL_FILE], SPC_NONE);
        scope.call_line = spc_dwarf_number(values->of[SPC_AT_CALL_LINE], 0);
    }
    return spc_dwarf_note(&work->reader, SPC_VEC_PUSH(&work->scopes, scope));
}

/* Moves the addresses in the workspace's ranges from one scope to another, and returns where they
 * are. */
static struct window claim(spc_unit_lookup *lookup, struct window window, uint32_t from,
                           uint32_t to)
{
    const spc_span *addresses = lookup->addresses;
    struct window claimed = {window.end, window.first};
    SPC_VEC_EACH (range, &lookup->work->ranges) {
        size_t i =
            window.first + spc_spans_rank(addresses + window.first, window.end - window.first,
                                          range->start + range->size - 1);
        for (; i > window.first && addresses[i - 1].start >= range->start; i--) {
            if (lookup->work->innermost.items[i - 1] != from)
                continue;
            lookup->work->innermost.items[i - 1] = to;
            claimed = (struct window){SPC_MIN(claimed.first, i - 1), SPC_MAX(claimed.end, i)};
        }
    }
    return claimed;
}

/* Makes a scope for an inlined call if it holds some of the addresses, and returns where they are.
 */
static struct window try_call(spc_unit_lookup *lookup, const spc_die *die, uint32_t scope,
                              struct window window)
{
    spc_die_values values;
    read_code(lookup, die->offset, &values);
    struct window claimed = claim(lookup, window, scope, (uint32_t)lookup->work->scopes.count);
    bool is_made = claimed.first < claimed.end && add_scope(lookup, &values, scope);
    return is_made ? claimed : (struct window){0};
}

/*
 * Blocks are entered without a look at their ranges, which compilers get wrong more often.
 * Returns the offset that follows the parent's children.
 */
static uint64_t descend(spc_unit_lookup *lookup, const spc_die *parent, uint32_t scope,
                        struct window window, unsigned depth)
{
    const spc_dwarf_unit *unit = &lookup->entries;
    if (!parent->has_children || !may_go_deeper(lookup, depth))
        return parent->end;
    spc_die die;
    for (uint64_t at = parent->end; spc_die_read(unit, at, &die, NULL) && die.tag;) {
        uint32_t inlined = (uint32_t)lookup->work->scopes.count;
        struct window claimed = {0};
        if (die.tag == DW_TAG_inlined_subroutine)
            claimed = try_call(lookup, &die, scope, window);
        if (claimed.end)
            at = descend(lookup, &die, inlined, claimed, depth + 1);
        else if (die.tag == DW_TAG_lexical_block || die.tag == DW_TAG_try_block ||
                 die.tag == DW_TAG_catch_block)
            at = descend(lookup, &die, scope, window, depth + 1);
        else
            at = spc_die_skip(unit, &die);
    }
    return die.end;
}

static spc_error *enter_function(spc_unit_lookup *lookup, uint32_t distance, struct window window)
{
    spc_die die;
    spc_die_values values;
    uint32_t scope = (uint32_t)lookup->work->scopes.count;
    if (spc_die_read(&lookup->entries, lookup->entries.offset + distance, &die, &values) &&
        add_scope(lookup, &values, SPC_NONE)) {
        for (size_t i = window.first; i < window.end; i++)
            lookup->work->innermost.items[i] = scope;
        descend(lookup, &die, scope, window, 0);
    }
    return spc_dwarf_check(&lookup->work->reader);
}

/* Gives the distance of the function's DIE, or 0. */
static spc_error *find_function(spc_unit_lookup *lookup, uint64_t address, uint32_t *distance)
{
    const spc_span *function;
    SPC_TRY(find_in_index(lookup, &lookup->unit->outer, address, &function));
    if (!function)
        SPC_TRY(find_in_index(lookup, &lookup->unit->nested, address, &function));
    *distance = function ? function->value : 0;
    return NULL;
}

spc_error *spc_unit_find_scopes(spc_unit_lookup *lookup)
{
    SPC_TRY(SPC_VEC_RESIZE(&lookup->work->innermost, lookup->count));
    lookup->work->scopes.count = 0;
    spc_forget_outlines(lookup->work);
    uint32_t current = 0;
    for (size_t first = 0, i = 0; i <= lookup->count; i++) {
        uint32_t next = 0;
        if (i < lookup->count) {
            lookup->work->innermost.items[i] = SPC_NONE;
            SPC_TRY(find_function(lookup, lookup->addresses[i].start, &next));
        }
        if (next == current)
            continue;
        if (current)
            SPC_TRY(enter_function(lookup, current, (struct window){first, i}));
        current = next;
        first = i;
    }
    return NULL;
}
