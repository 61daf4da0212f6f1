#include "import/stacks/sites.h"

#include "base/memory.h"
#include "import/machine/jit_tables.h"
#include "spool/paths.h"

enum {
    /* How many forks back a child looks for frames to share. */
    MAX_SHARING_DISTANCE = 32,
    FEWEST_SLOT_BITS = 14,
    MOST_SLOT_BITS = 18,
    EVICTIONS_PER_SLOT = 16
};

spc_error *spc_sites_fit(spc_sites *sites)
{
    if (sites->slots && (sites->slot_bits == MOST_SLOT_BITS ||
                         sites->evictions >> sites->slot_bits < EVICTIONS_PER_SLOT))
        return NULL;
    const unsigned bits = sites->slots ? sites->slot_bits + 2 : FEWEST_SLOT_BITS;
    spc_site_slot *slots = spc_table_alloc((size_t)1 << bits, sizeof *slots);
    if (!slots)
        return spc_no_memory();
    free(sites->slots);
    sites->slots = slots;
    sites->slot_bits = bits;
    sites->evictions = 0;
    return NULL;
}

/* A jitdump's code goes before all but a real binary, whose own names and CFI are better. */
static spc_error *find_user(const spc_sites *sites, uint64_t address, spc_mapping *out)
{
    const spc_mapping *mapped = spc_space_find(sites->memory->user.space, address);
    const spc_mapping *placed = spc_space_find(sites->memory->user.jit_space, address);
    if (placed && placed->object) {
        spc_binary *binary = NULL;
        if (mapped && !spc_module_is_moved_code(&mapped->object->def))
            SPC_TRY(spc_object_binary(mapped->object, sites->finder, &binary));
        if (!binary)
            mapped = placed;
    }
    *out = mapped ? *mapped : (spc_mapping){0};
    return NULL;
}

static spc_error *find_mapping(const spc_sites *sites, spc_mode mode, uint64_t address,
                               spc_mapping *out)
{
    if (mode == SPC_MODE_USER)
        return find_user(sites, address, out);
    *out = mode == SPC_MODE_KERNEL ? spc_kernel_find(&sites->memory->kernel, address)
                                   : (spc_mapping){0};
    return NULL;
}

/*
 * A forked process may compile more code into the memory that it inherited, and then lists that in
 * a perf map of its own. Without one, its frames there are those of the ancestor that has one.
 * Where nobody has a map they stay its own, since its map may still be given later.
 */
static spc_error *find_namer(spc_sites *sites, const spc_image *owner, const spc_image **out)
{
    const spc_image *heir = *out = sites->memory->image;
    if (heir == owner)
        return NULL;
    if (sites->heir == heir && sites->owner == owner) {
        *out = sites->namer;
        return NULL;
    }
    const spc_image *image = heir;
    for (unsigned distance = 0; image && distance < MAX_SHARING_DISTANCE; distance++) {
        bool has_map;
        SPC_TRY(spc_finder_has_perf_map(sites->finder, image->pid, &has_map));
        if (has_map)
            *out = image;
        image = has_map || image == owner ? NULL : image->forked_from;
    }
    sites->heir = heir;
    sites->owner = owner;
    sites->namer = *out;
    return NULL;
}

/* Makes a key that holds an address relative to its mapping, if it has one, and adds the frame. */
static spc_error *add_frame(spc_sites *sites, const spc_mapping *mapping, spc_frame_key *key,
                            uint32_t *frame)
{
    key->object = mapping->object;
    if (key->object) {
        key->offset += mapping->offset - mapping->start;
        if (key->object->owner)
            SPC_TRY(find_namer(sites, key->object->owner, &key->image));
    }
    return spc_table_add_frame(&sites->writer, key, frame);
}

static spc_error *find_jit_rule(spc_sites *sites, const spc_object *object, uint64_t offset,
                                const spc_rule **rule)
{
    const uint8_t *table;
    size_t size;
    uint64_t offset_into_code;
    *rule = sites->memory->user.has_jvm      ? &spc_rule_jvm_code
            : sites->memory->user.has_python ? &spc_rule_python_jit
                                             : &spc_rule_no_info;
    spc_jit_eh_frame(object, offset, &table, &size, &offset_into_code);
    if (!size || !sites->arch)
        return NULL;
    return spc_rule_of_jit_code(&sites->jit_rules, sites->arch,
                                spc_cursor_make(table, size, sites->arch->is_big_endian),
                                offset_into_code, rule);
}

static spc_error *find_rule(spc_sites *sites, const spc_frame_key *key, spc_site *site)
{
    const uint64_t offset = key->offset - (key->is_return_address && key->offset);
    if (key->object->def.kind > SPC_MODULE_VDSO)
        return find_jit_rule(sites, key->object, offset, &site->rule);
    spc_table_frame *frame = spc_table_frame_at(sites->writer.table, site->frame);
    if ((site->rule = atomic_load_explicit(&frame->rule, memory_order_acquire)))
        return NULL;
    spc_binary *binary;
    SPC_TRY(spc_object_binary(key->object, sites->finder, &binary));
    site->rule = &spc_rule_missing_binary;
    if (binary)
        SPC_TRY(spc_rule_find(binary, sites->finder, offset, &site->rule));
    atomic_store_explicit(&frame->rule, site->rule, memory_order_release);
    return NULL;
}

static spc_error *find_effect(const spc_sites *sites, const spc_frame_key *key, spc_effect *effect)
{
    spc_binary *binary = NULL;
    if (key->object->def.kind <= SPC_MODULE_VDSO)
        SPC_TRY(spc_object_binary(key->object, sites->finder, &binary));
    return binary ? spc_effect_find(binary, key->offset, effect) : NULL;
}

spc_error *spc_site_fill(spc_sites *sites, uint64_t address, unsigned how, spc_site *site)
{
    spc_frame_key key = {.offset = address,
                         .mode = how & SPC_SITE_IN_KERNEL ? SPC_MODE_KERNEL : SPC_MODE_USER,
                         .is_return_address = how & SPC_SITE_RETURN};
    spc_mapping mapping;
    SPC_TRY(find_mapping(sites, key.mode, address - key.is_return_address, &mapping));
    const bool is_code = mapping.object && mapping.is_executable;
    *site = (spc_site){.frame = SPC_NONE,
                       .is_in_vdso = is_code && mapping.object->def.kind == SPC_MODULE_VDSO};
    if ((how & SPC_SITE_CODE_ONLY) && !is_code)
        return NULL;
    SPC_TRY(add_frame(sites, &mapping, &key, &site->frame));
    if (!key.object)
        return NULL;
    if (how & SPC_SITE_WITH_EFFECT)
        SPC_TRY(find_effect(sites, &key, &site->effect));
    if (!(how & SPC_SITE_WITH_RULE))
        return NULL;
    if (strcmp(key.object->def.path, "[sigpage]") != 0)
        return find_rule(sites, &key, site);
    site->is_in_vdso = true;
    site->rule = &spc_rule_signal_page;
    return NULL;
}

spc_error *spc_site_frame(spc_sites *sites, spc_mode mode, uint64_t address, bool is_return_address,
                          uint32_t *frame)
{
    spc_frame_key key = {
        .offset = address, .mode = (uint8_t)mode, .is_return_address = is_return_address};
    spc_mapping mapping;
    SPC_TRY(find_mapping(sites, mode, address - is_return_address, &mapping));
    return add_frame(sites, &mapping, &key, frame);
}
