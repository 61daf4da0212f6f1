/*
 * The name of a function's entry. GCC gives no linkage name to C++ functions with internal linkage,
 * so theirs is put together from the namespaces, classes and functions that they are declared in.
 */
#include "symbols/dwarf/unit.h"

#include "base/text.h"

#include <dwarf.h>

enum {
    LONGEST_TRAIL = 16,
    MOST_QUALIFIERS = 32
};

/* A walk from an entry to those that it takes its name from, which may be in other units. */
struct trail {
    const spc_unit_index *file;
    const spc_dwarf_unit *unit;
    spc_dwarf_unit other;
    spc_die die;
    spc_die_values values;
};

static bool enter_unit_of(struct trail *trail, const spc_unit_index *file, uint64_t offset)
{
    const spc_dwarf_unit *from = trail->unit;
    if (file == trail->file && offset >= from->offset && offset < from->end)
        return true;
    size_t rank = file ? spc_spans_rank(file->starts.items, file->starts.count, offset) : 0;
    if (!rank)
        return spc_dwarf_damaged(from->reader);
    trail->other.reader = from->reader;
    trail->other.supplement_strings = from->supplement_strings;
    trail->other.sections = file->sections;
    trail->unit = &trail->other;
    trail->file = file;
    return spc_dwarf_unit_open(&trail->other, file->starts.items[rank - 1].start, 0);
}

/* Returns false where the trail ends. */
static bool follow(const spc_unit_lookup *lookup, struct trail *trail)
{
    spc_dwarf_value link = trail->values.of[SPC_AT_ABSTRACT_ORIGIN];
    if (!link.form)
        link = trail->values.of[SPC_AT_SPECIFICATION];
    bool is_reached = false;
    if (spc_form_is_local_reference(link.form)) {
        link.number += trail->unit->offset;
        is_reached = true;
    } else if (link.form == DW_FORM_ref_addr && trail->file) {
        is_reached = enter_unit_of(trail, trail->file, link.number);
    } else if (link.form == DW_FORM_ref_addr) {
        /* In a split file it counts from the unit's share of the section. */
        link.number += lookup->split_start;
        is_reached = link.number >= trail->unit->offset && link.number < trail->unit->end;
    } else if (link.form == DW_FORM_GNU_ref_alt || link.form == DW_FORM_ref_sup4 ||
               link.form == DW_FORM_ref_sup8) {
        is_reached = enter_unit_of(trail, lookup->supplement, link.number);
    }
    return is_reached && spc_die_read(trail->unit, link.number, &trail->die, &trail->values);
}

static const char *text_of(const spc_unit_lookup *lookup, const struct trail *trail,
                           spc_attribute attribute)
{
    return spc_dwarf_string(trail->unit, trail->values.of[attribute], &lookup->work->arena);
}

static bool is_class(unsigned tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static bool is_qualifier(unsigned tag)
{
    return is_class(tag) || tag == DW_TAG_namespace || tag == DW_TAG_subprogram;
}

/* Returns an entry's children that have children themselves, in order; or NULL on failure. */
static const spc_spans *parents_under(const spc_unit_lookup *lookup, const struct trail *trail,
                                      const spc_die *parent)
{
    spc_unit_workspace *work = lookup->work;
    const uint64_t key = parent->offset << 1 | (trail->file == lookup->supplement);
    const uint32_t known = spc_map_get(&work->outline_index, key);
    if (known != SPC_NONE)
        return &work->outlines.items[known];
    if (!spc_dwarf_note(&work->reader, SPC_VEC_PUSH(&work->outlines, (spc_spans){0})))
        return NULL;
    const uint32_t index = (uint32_t)work->outlines.count - 1;
    spc_spans *spans = &work->outlines.items[index];
    spc_die die;
    for (uint64_t at = parent->end; spc_die_read(trail->unit, at, &die, NULL) && die.tag;) {
        at = spc_die_skip(trail->unit, &die);
        if (die.has_children)
            spc_dwarf_note(&work->reader,
                           SPC_VEC_PUSH(spans, spc_span_make(die.offset, at - die.offset, 0)));
    }
    return spc_dwarf_note(&work->reader, spc_map_add(&work->outline_index, key, index)) ? spans
                                                                                        : NULL;
}

/* Moves to the namespace, class or function around the entry. Returns false if there is none. */
static bool ascend(const spc_unit_lookup *lookup, struct trail *trail)
{
    uint64_t qualifier = 0;
    spc_die at = trail->unit->root;
    for (unsigned depth = 0; at.has_children && depth < SPC_MAX_DWARF_NESTING; depth++) {
        const spc_spans *parents = parents_under(lookup, trail, &at);
        const size_t rank =
            parents ? spc_spans_rank(parents->items, parents->count, trail->die.offset - 1) : 0;
        if (!rank || !spc_span_holds(&parents->items[rank - 1], trail->die.offset) ||
            !spc_die_read(trail->unit, parents->items[rank - 1].start, &at, NULL))
            break;
        qualifier = is_qualifier(at.tag) ? at.offset : qualifier;
    }
    return qualifier && spc_die_read(trail->unit, qualifier, &trail->die, &trail->values);
}

/* Moves to the entry's declaration, and returns its name as a demangler would spell it. */
static const char *name_of_qualifier(const spc_unit_lookup *lookup, struct trail *trail,
                                     const char *member)
{
    const char *name = text_of(lookup, trail, SPC_AT_NAME);
    for (unsigned i = 0; i < LONGEST_TRAIL && follow(lookup, trail); i++)
        name = name ? name : text_of(lookup, trail, SPC_AT_NAME);
    if (name && !spc_starts_with(name, "<lambda"))
        return name;
    if (trail->die.tag == DW_TAG_namespace)
        return "(anonymous namespace)";
    /* DWARF does not tell the number that a lambda has in its symbols. */
    return name || spc_starts_with(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

/* A partial unit may not tell its language. */
static bool may_be_cpp(const spc_dwarf_unit *unit)
{
    const spc_dwarf_value language = unit->values.of[SPC_AT_LANGUAGE];
    return !language.form || language.number == DW_LANG_C_plus_plus ||
           language.number == DW_LANG_C_plus_plus_03 || language.number == DW_LANG_C_plus_plus_11 ||
           language.number == DW_LANG_C_plus_plus_14;
}

/* The trail must be at the function's declaration. */
static const char *qualify(const spc_unit_lookup *lookup, struct trail *trail, const char *name)
{
    /* An external function has no linkage name only if it is extern "C". */
    if (!may_be_cpp(trail->unit) || !may_be_cpp(&lookup->entries) ||
        trail->values.of[SPC_AT_EXTERNAL].form)
        return name;
    for (unsigned i = 0; name && i < MOST_QUALIFIERS && ascend(lookup, trail); i++)
        name = spc_arena_printf(&lookup->work->arena, "%s::%s",
                                name_of_qualifier(lookup, trail, name), name);
    spc_dwarf_note(&lookup->work->reader, name ? NULL : spc_no_memory());
    return name;
}

/* The linkage name is preferred, as it has the namespaces and the parameters. */
void spc_scope_describe(const spc_unit_lookup *lookup, const spc_die_values *values,
                        spc_scope *scope)
{
    struct trail trail;
    trail.file = lookup->is_split ? NULL : lookup->index;
    trail.unit = &lookup->entries;
    trail.die = (spc_die){0};
    trail.values = *values;
    const char *plain_name = NULL;
    for (unsigned i = 0; i < LONGEST_TRAIL; i++) {
        if (!scope->name)
            scope->name = text_of(lookup, &trail, SPC_AT_LINKAGE_NAME);
        if (!scope->name && !plain_name)
            plain_name = text_of(lookup, &trail, SPC_AT_NAME);
        if (!scope->start_line)
            scope->start_line = spc_dwarf_number(trail.values.of[SPC_AT_DECL_LINE], 0);
        if ((scope->name && scope->start_line) || !follow(lookup, &trail))
            break;
    }
    /* The outermost function is shown by its symbol. */
    const bool is_inlined = scope->parent != SPC_NONE && trail.die.tag;
    if (!scope->name)
        scope->name = plain_name && is_inlined && !lookup->work->reader.error
                          ? qualify(lookup, &trail, plain_name)
                          : plain_name;
}

void spc_forget_outlines(spc_unit_workspace *work)
{
    SPC_VEC_EACH (outline, &work->outlines)
        SPC_VEC_FREE(outline);
    SPC_VEC_FREE(&work->outlines);
    spc_map_free(&work->outline_index);
}
