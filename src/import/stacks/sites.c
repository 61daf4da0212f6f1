#include "import/stacks/sites.h"

#include "import/machine/mappings.h"
#include "import/machine/modules.h"

spc_error *spc_sites_init(spc_import *import)
{
    import->kernel.version = ++import->last_version;
    import->sites = calloc((size_t)1 << SPC_SITE_SLOT_BITS, sizeof *import->sites);
    return import->sites ? NULL : spc_no_memory();
}

/* A jitdump's code goes before all but a real binary, whose own names and CFI are better. */
static spc_error *find_user(spc_import *import, const spc_image *image, uint64_t address,
                            spc_mapping *out)
{
    const spc_mapping *mapped = spc_space_find(image->space, address);
    const spc_mapping *placed = spc_space_find(image->jit_space, address);
    if (placed && placed->object) {
        spc_binary *binary = NULL;
        if (mapped)
            SPC_TRY(spc_object_binary(import, mapped->object, &binary));
        if (!binary)
            mapped = placed;
    }
    *out = mapped ? *mapped : (spc_mapping){0};
    return NULL;
}

static spc_error *find_rule(spc_import *import, const spc_image *image, spc_object *object,
                            const spc_frame_def *frame, const spc_rule **rule)
{
    if (object->def.kind > SPC_MODULE_VDSO) {
        *rule = image->has_python ? &spc_rule_python_jit : &spc_rule_no_info;
        return NULL;
    }
    spc_binary *binary;
    SPC_TRY(spc_object_binary(import, object, &binary));
    if (binary)
        return spc_rule_find(binary, import->finder, spc_frame_lookup_offset(frame), rule);
    *rule = &spc_rule_missing_binary;
    return NULL;
}

static spc_error *find_mapping(spc_import *import, const spc_image *image, uint64_t address,
                               spc_mapping *out)
{
    return image == &import->kernel ? spc_mappings_find_kernel(import, address, out)
                                    : find_user(import, image, address, out);
}

/* Makes a frame that holds an address relative to its mapping, if it has one. */
static spc_error *place_frame(spc_import *import, spc_image *image, const spc_mapping *mapping,
                              spc_frame_def *frame)
{
    if (!mapping->object)
        return NULL;
    frame->offset += mapping->offset - mapping->start;
    return spc_module_of(import, mapping->object, image, &frame->module);
}

spc_error *spc_site_fill(spc_import *import, spc_image *image, uint64_t address, unsigned how,
                         spc_site *site)
{
    const bool is_return = how & SPC_SITE_RETURN;
    spc_mapping mapping;
    SPC_TRY(find_mapping(import, image, address - is_return, &mapping));
    const bool is_code = mapping.object && mapping.is_executable;
    *site = (spc_site){NULL, SPC_NONE, is_code && mapping.object->def.kind == SPC_MODULE_VDSO};
    if ((how & SPC_SITE_WITH_RULE) && is_return && !is_code)
        return NULL;

    spc_frame_def frame = {address, SPC_NONE,
                           image == &import->kernel ? SPC_MODE_KERNEL : SPC_MODE_USER, is_return};
    SPC_TRY(place_frame(import, image, &mapping, &frame));
    SPC_TRY(spc_write_frame(import->writer, &frame, &site->frame));
    if ((how & SPC_SITE_WITH_RULE) && mapping.object)
        SPC_TRY(find_rule(import, image, mapping.object, &frame, &site->rule));
    return NULL;
}

spc_error *spc_site_describe(spc_import *import, spc_image *image, spc_mode mode, uint64_t address,
                             bool is_return_address, spc_frame_def *frame)
{
    *frame = (spc_frame_def){address, SPC_NONE, (uint8_t)mode, is_return_address};
    if (mode != SPC_MODE_USER && mode != SPC_MODE_KERNEL)
        return NULL;
    spc_mapping mapping;
    image = mode == SPC_MODE_USER ? image : &import->kernel;
    SPC_TRY(find_mapping(import, image, address - is_return_address, &mapping));
    return place_frame(import, image, &mapping, frame);
}
