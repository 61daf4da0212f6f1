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

static spc_error *too_deep(void)
{
    return spc_fail(SPC_ERROR_LIMIT, "its debug information is nested over %d deep",
                    SPC_MAX_DWARF_NESTING);
}

static spc_error *check_walk(int result)
{
    return result < 0 ? spc_dwarf_failure("debug information") : NULL;
}

static spc_error *read_ranges(Dwarf_Die *die, spc_spans *ranges)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;
    while ((at = dwarf_ranges(die, at, &base, &start, &end)) > 0)
        SPC_TRY(SPC_VEC_PUSH(ranges, spc_span_make(start, start < end ? end - start : 0, 0)));
    return check_walk(at < 0 ? -1 : 0);
}

spc_error *spc_unit_ranges(spc_unit_lookup *lookup, Dwarf_Die *die)
{
    const spc_binary *binary = lookup->image->binary;
    spc_spans *ranges = &lookup->ranges;
    ranges->count = 0;
    SPC_TRY(lookup->is_split ? spc_split_ranges(&lookup->split, die, ranges)
                             : read_ranges(die, ranges));
    size_t kept = 0;
    SPC_VEC_EACH (range, ranges) {
        if (range->start < binary->code_start || range->start > binary->code_end)
            lookup->saw_discarded = true;
        else if (range->size && range->start < binary->code_end)
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
    return NULL;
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

static spc_error *add_function(spc_unit_lookup *lookup, Dwarf_Die *die, spc_function_index *index)
{
    /* Most are declarations, which their abbreviation alone tells. */
    if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
        return NULL;
    Dwarf_Off distance = dwarf_dieoffset(die) - dwarf_dieoffset(&lookup->root);
    SPC_TRY(spc_unit_ranges(lookup, die));
    SPC_VEC_EACH (range, &lookup->ranges)
        if (distance <= UINT32_MAX)
            SPC_TRY(SPC_VEC_PUSH(&index->functions,
                                 (spc_span){range->start, range->size, (uint32_t)distance}));
    return NULL;
}

static spc_error *collect_functions(spc_unit_lookup *lookup, Dwarf_Die *parent, unsigned depth,
                                    spc_function_index *index)
{
    if (depth > SPC_MAX_DWARF_NESTING)
        return too_deep();
    Dwarf_Die die;
    int result = dwarf_child(parent, &die);
    for (; result == 0; result = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            SPC_TRY(add_function(lookup, &die, index));
        if (may_hold_functions(tag, index == &lookup->unit->nested))
            SPC_TRY(collect_functions(lookup, &die, depth + 1, index));
    }
    return check_walk(result);
}

static spc_error *find_in_index(spc_unit_lookup *lookup, spc_function_index *index,
                                uint64_t address, const spc_span **function)
{
    if (!index->is_read) {
        index->functions.count = 0;
        SPC_TRY(collect_functions(lookup, &lookup->root, 0, index));
        SPC_TRY(spc_spans_sort(&index->functions));
        index->is_read = true;
    }
    *function = spc_spans_find(&index->functions, address);
    return NULL;
}

static uint32_t number_of(Dwarf_Attribute *attribute, uint32_t otherwise)
{
    Dwarf_Word value;
    return attribute && dwarf_formudata(attribute, &value) == 0 && value <= UINT32_MAX
               ? (uint32_t)value
               : otherwise;
}

/* libdw 0.188 misreads DW_FORM_ref_sup. */
static bool follow(const spc_unit_lookup *lookup, Dwarf_Attribute *link, Dwarf_Die *die)
{
    if (link->form != DW_FORM_ref_sup4 && link->form != DW_FORM_ref_sup8)
        return dwarf_formref_die(link, die) != NULL;
    spc_cursor value = spc_unit_raw_value(lookup->image, link);
    uint64_t offset = spc_cursor_uint(&value, link->form == DW_FORM_ref_sup4 ? 4 : 8);
    Dwarf *supplement = dwarf_getalt(dwarf_cu_getdwarf(die->cu));
    return supplement && dwarf_offdie(supplement, offset, die);
}

static const char *text_of(const spc_unit_lookup *lookup, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(die, name, &attribute))
        return NULL;
    const char *text = lookup->is_split ? spc_split_string(&lookup->split, &attribute)
                                        : dwarf_formstring(&attribute);
    return text && *text ? text : NULL;
}

/* The linkage name is preferred, as it has the namespaces and the parameters. */
static spc_error *describe(const spc_unit_lookup *lookup, Dwarf_Die die, struct spc_scope *scope)
{
    enum {
        LONGEST_CHAIN = 16
    };
    const char *plain_name = NULL;
    for (unsigned i = 0; i < LONGEST_CHAIN; i++) {
        Dwarf_Attribute attribute;
        if (!scope->name && !(scope->name = text_of(lookup, &die, DW_AT_linkage_name)))
            scope->name = text_of(lookup, &die, DW_AT_MIPS_linkage_name);
        if (!scope->name && !plain_name)
            plain_name = text_of(lookup, &die, DW_AT_name);
        if (!scope->start_line)
            scope->start_line = number_of(dwarf_attr(&die, DW_AT_decl_line, &attribute), 0);
        if ((scope->name && scope->start_line) ||
            (!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
             !dwarf_attr(&die, DW_AT_specification, &attribute)))
            break;
        if (!follow(lookup, &attribute, &die))
            return check_walk(-1);
    }
    if (!scope->name)
        scope->name = plain_name;
    return NULL;
}

static spc_error *add_scope(spc_unit_lookup *lookup, Dwarf_Die *die, uint32_t parent)
{
    Dwarf_Attribute attribute;
    struct spc_scope scope = {parent, 1};
    SPC_TRY(describe(lookup, *die, &scope));
    if (parent != SPC_NONE) {
        scope.depth += lookup->scopes.items[parent].depth;
        scope.call_file = number_of(dwarf_attr(die, DW_AT_call_file, &attribute), SPC_NONE);
        scope.call_line = number_of(dwarf_attr(die, DW_AT_call_line, &attribute), 0);
    }
    return SPC_VEC_PUSH(&lookup->scopes, scope);
}

/* Moves the addresses in lookup->ranges from one scope to another, and returns where they are. */
static struct window claim(spc_unit_lookup *lookup, struct window window, uint32_t from,
                           uint32_t to)
{
    const spc_span *addresses = lookup->addresses;
    struct window claimed = {window.end, window.first};
    SPC_VEC_EACH (range, &lookup->ranges) {
        size_t i =
            window.first + spc_spans_rank(addresses + window.first, window.end - window.first,
                                          range->start + range->size - 1);
        for (; i > window.first && addresses[i - 1].start >= range->start; i--) {
            if (lookup->innermost.items[i - 1] != from)
                continue;
            lookup->innermost.items[i - 1] = to;
            claimed = (struct window){SPC_MIN(claimed.first, i - 1), SPC_MAX(claimed.end, i)};
        }
    }
    return claimed;
}

/* Blocks are entered without a look at their ranges, which compilers get wrong more often. */
static spc_error *descend(spc_unit_lookup *lookup, Dwarf_Die *parent, uint32_t scope,
                          struct window window, unsigned depth)
{
    if (depth > SPC_MAX_DWARF_NESTING)
        return too_deep();
    Dwarf_Die die;
    int result = dwarf_child(parent, &die);
    for (; result == 0; result = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            SPC_TRY(descend(lookup, &die, scope, window, depth + 1));
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        uint32_t inlined = (uint32_t)lookup->scopes.count;
        SPC_TRY(spc_unit_ranges(lookup, &die));
        struct window claimed = claim(lookup, window, scope, inlined);
        if (claimed.first < claimed.end) {
            SPC_TRY(add_scope(lookup, &die, scope));
            SPC_TRY(descend(lookup, &die, inlined, claimed, depth + 1));
        }
    }
    return check_walk(result);
}

static spc_error *enter_function(spc_unit_lookup *lookup, uint32_t distance, struct window window)
{
    Dwarf_Die die;
    if (!dwarf_offdie(dwarf_cu_getdwarf(lookup->root.cu), dwarf_dieoffset(&lookup->root) + distance,
                      &die))
        return check_walk(-1);
    uint32_t scope = (uint32_t)lookup->scopes.count;
    SPC_TRY(add_scope(lookup, &die, SPC_NONE));
    for (size_t i = window.first; i < window.end; i++)
        lookup->innermost.items[i] = scope;
    return descend(lookup, &die, scope, window, 0);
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
    SPC_TRY(SPC_VEC_RESIZE(&lookup->innermost, lookup->count));
    uint32_t current = 0;
    for (size_t first = 0, i = 0; i <= lookup->count; i++) {
        uint32_t next = 0;
        if (i < lookup->count) {
            lookup->innermost.items[i] = SPC_NONE;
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
