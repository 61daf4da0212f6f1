#include "import/machine/moved_code.h"

#include "spool/paths.h"

#define HUGE_PAGE_SIZE (UINT64_C(2) << 20)
#define LEAST_LIBRARY_SIZE (UINT64_C(64) << 10)

static bool is_file(const spc_mapping *mapping)
{
    return mapping && mapping->object && mapping->object->def.kind == SPC_MODULE_FILE;
}

static bool is_same_file(const spc_object *a, const spc_object *b)
{
    return a->def.inode == b->def.inode && strcmp(a->def.path, b->def.path) == 0;
}

static bool are_parts_of_one_file(const spc_mapping *a, const spc_mapping *b)
{
    return is_file(a) && is_file(b) && a->start - a->offset == b->start - b->offset &&
           is_same_file(a->object, b->object);
}

static spc_error *take_over(spc_mappings *mappings, const spc_mapping *part, spc_mapping *mapping)
{
    spc_module_def def = part->object->def;
    def.reference_symbol = SPC_MOVED_CODE;
    mapping->offset = part->offset + (mapping->start - part->start);
    return spc_objects_intern(&mappings->objects, &def, part->object->recorded_path, true,
                              &mapping->object);
}

/* Whether a mapping replaces all of `code`, or all the huge pages that lie within it. */
static bool replaces_all(const spc_mapping *code, const spc_mapping *mapping)
{
    if (mapping->start == code->start && mapping->last == code->last)
        return mapping->last - mapping->start >= LEAST_LIBRARY_SIZE - 1;
    return (mapping->start | (mapping->last + 1)) % HUGE_PAGE_SIZE == 0 &&
           mapping->start - code->start < HUGE_PAGE_SIZE &&
           code->last - mapping->last < HUGE_PAGE_SIZE;
}

/*
 * A library may have been unloaded, and a JIT given its addresses; a program never is. Alignment
 * proves little, since the kernel aligns any large mapping to huge pages.
 */
static spc_error *check_deliberate(const spc_mappings *mappings, const spc_image *image,
                                   const spc_mapping *code, const spc_mapping *mapping, bool *out)
{
    *out = spc_module_is_moved_code(&code->object->def) || code->object == image->executable;
    if (*out || image->jit || !replaces_all(code, mapping))
        return NULL;
    bool has_map;
    SPC_TRY(spc_finder_has_perf_map(mappings->replay->finder, image->pid, &has_map));
    *out = !has_map;
    return NULL;
}

spc_error *spc_moved_code_inherit(spc_mappings *mappings, const spc_image *image,
                                  spc_mapping *mapping)
{
    const spc_mapping *first = spc_space_find(image->memory.space, mapping->start);
    if (!is_file(first) || !first->object->is_code)
        return NULL;
    const spc_mapping *last = spc_space_find(image->memory.space, mapping->last);
    bool is_moved = false;
    if (are_parts_of_one_file(first, last) && last->object->is_code)
        SPC_TRY(check_deliberate(mappings, image, first, mapping, &is_moved));
    return is_moved ? take_over(mappings, first, mapping) : NULL;
}

spc_error *spc_moved_code_fill_gap(spc_mappings *mappings, spc_image *image,
                                   const spc_mapping *above)
{
    const spc_mapping *gap = spc_space_find(image->memory.space, above->start - 1);
    if (!gap || !gap->is_executable || !gap->object || gap->last != above->start - 1 ||
        gap->object->def.kind != SPC_MODULE_ANONYMOUS)
        return NULL;
    const spc_mapping *below = spc_space_find(image->memory.space, gap->start - 1);
    if (!are_parts_of_one_file(below, above))
        return NULL;
    spc_mapping filled = *gap;
    SPC_TRY(take_over(mappings, below, &filled));
    return spc_image_map(mappings, image, &image->memory.space, &filled);
}
