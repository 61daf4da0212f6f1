#include "import/machine/mappings.h"

#include "base/text.h"
#include "import/machine/jit.h"
#include "import/machine/modules.h"
#include "import/machine/threads.h"
#include "spool/paths.h"

enum {
    MAX_PATH = 4096 + 16
};

spc_error *spc_image_create(spc_import *import, int32_t pid, spc_image *parent, spc_image **out)
{
    spc_image *image = spc_arena_alloc(&import->arena, 1, sizeof *image);
    if (!image)
        return spc_no_memory();
    if (parent) {
        SPC_TRY(spc_jit_catch_up(import, parent));
        *image = *parent;
        image->forked_from = parent;
        image->space = spc_space_share(parent->space);
        image->jit_space = spc_space_share(parent->jit_space);
        image->anonymous = NULL;
        image->jit = NULL;
        import->only_image = NULL;
    }
    image->pid = pid;
    image->serial = ++import->image_count;
    image->version = ++import->last_version;
    *out = image;
    return NULL;
}

void spc_image_release(spc_import *import, spc_image *image)
{
    spc_space_clear(&import->spaces, &image->space);
    spc_space_clear(&import->spaces, &image->jit_space);
    spc_jit_release(image->jit);
    image->version = ++import->last_version;
}

spc_error *spc_image_map(spc_import *import, spc_image *image, spc_space *space,
                         const spc_mapping *mapping)
{
    /* A JIT that flips its pages' protection maps the same memory again and again. */
    const spc_mapping *known = spc_space_find(*space, mapping->start);
    if (known && known->last >= mapping->last && known->object == mapping->object &&
        known->is_executable == mapping->is_executable &&
        known->offset - known->start == mapping->offset - mapping->start)
        return NULL;
    image->version = ++import->last_version;
    if (mapping->is_executable)
        image->highest_address = SPC_MAX(image->highest_address, mapping->last);
    return spc_space_map(&import->spaces, space, mapping);
}

static spc_module_def describe_file(const spc_perf_mmap *mmap, spc_module_kind kind)
{
    return (spc_module_def){.kind = kind,
                            .build_id = mmap->build_id,
                            .device_major = mmap->device_major,
                            .device_minor = mmap->device_minor,
                            .inode = mmap->inode,
                            .inode_generation = mmap->inode_generation,
                            .map_start = mmap->start,
                            .map_size = mmap->size,
                            .map_offset = mmap->offset};
}

static spc_error *map_file(spc_import *import, spc_image *image, const spc_perf_mmap *mmap,
                           const char *path, spc_mapping *mapping)
{
    const char *name = spc_base_name(path);
    spc_module_def def = describe_file(mmap, SPC_MODULE_FILE);
    if (strcmp(path, "[vdso]") == 0) {
        def.kind = SPC_MODULE_VDSO;
        def.map_offset = mapping->offset = 0;
        def.word_size = mapping->last <= UINT32_MAX ? 4 : 0;
    }
    SPC_TRY(spc_object_intern(import, &def, path, &mapping->object));
    if (spc_starts_with(name, "jit-") && spc_ends_with(mapping->object->def.path, ".dump"))
        return spc_jit_announce(import, image, mapping->object->def.path);
    if (!mmap->is_executable)
        return NULL;
    /* With data mappings recorded, the first one is the loader's of the whole file. */
    if (!mapping->object->is_mapped_as_code && mapping->object->module == SPC_NONE) {
        mapping->object->def.map_start = def.map_start;
        mapping->object->def.map_size = def.map_size;
        mapping->object->def.map_offset = def.map_offset;
    }
    mapping->object->is_mapped_as_code = true;
    if (!image->executable && path[0] == '/')
        image->executable = mapping->object;
    image->has_python |= spc_starts_with(name, "python") || spc_starts_with(name, "libpython");
    return NULL;
}

static spc_error *map_user(spc_import *import, const spc_perf_mmap *mmap, const char *path)
{
    spc_process *process;
    SPC_TRY(spc_threads_get_process(import, mmap->pid, &process));
    spc_image *image = process->image;
    bool is_first = !import->has_user_mappings;
    bool is_same = import->only_image && import->only_image->pid == image->pid;
    import->only_image = is_first || is_same ? image : NULL;
    import->has_user_mappings = true;

    spc_mapping mapping = {mmap->start, spc_last_byte(mmap->start, mmap->size), mmap->offset, NULL,
                           mmap->is_executable};
    if (spc_path_is_anonymous(path, mmap->build_id.size)) {
        mapping.offset = mapping.start;
        SPC_TRY(spc_object_anonymous(import, image, &mapping));
    } else {
        SPC_TRY(map_file(import, image, mmap, path, &mapping));
    }
    return spc_image_map(import, image, &image->space, &mapping);
}

/* The record's offset is the address of the symbol that its name ends with, or 0 if hidden. */
static spc_error *map_kernel_image(spc_import *import, const spc_perf_mmap *mmap, const char *path)
{
    spc_module_def def = describe_file(mmap, SPC_MODULE_KERNEL);
    const char *symbol = strchr(path, ']');
    symbol = symbol && symbol[1] ? symbol + 1 : "_text";
    def.reference_symbol = spc_arena_text(&import->arena, symbol, strlen(symbol));
    if (!def.reference_symbol)
        return spc_no_memory();
    import->kernel_start = mmap->start;
    import->kernel_last = mmap->size ? spc_last_byte(mmap->start, mmap->size) : UINT64_MAX;
    def.map_start = mmap->offset;
    def.map_size =
        def.map_start <= import->kernel_last ? import->kernel_last - def.map_start + 1 : 0;
    def.map_offset = 0;
    import->kernel.version = ++import->last_version;
    return spc_object_intern(import, &def, SPC_KERNEL_PATH, &import->kernel_object);
}

static spc_error *map_kernel_code(spc_import *import, spc_module_def *def, const char *name)
{
    spc_mapping mapping = {def->map_start, spc_last_byte(def->map_start, def->map_size), 0, NULL,
                           true};
    def->map_offset = 0;
    if (name)
        SPC_TRY(spc_object_intern(import, def, name, &mapping.object));
    return spc_image_map(import, &import->kernel, &import->kernel.space, &mapping);
}

static spc_error *map_kernel(spc_import *import, const spc_perf_mmap *mmap, const char *path)
{
    if (spc_starts_with(path, "[kernel.kallsyms"))
        return map_kernel_image(import, mmap, path);
    /* Where addresses are hidden, every module is said to start at 0. */
    if (mmap->size == 0 || mmap->start == 0)
        return NULL;
    bool is_module = path[0] == '/' || path[0] == '[';
    spc_module_def def =
        describe_file(mmap, is_module ? SPC_MODULE_KERNEL_MODULE : SPC_MODULE_KERNEL_SYMBOL);
    /* Some versions of perf 6.x give every module the build id of the first. */
    spc_build_id *first = &import->first_module_build_id;
    if (is_module && !first->size)
        *first = def.build_id;
    else if (memcmp(first, &def.build_id, sizeof *first) == 0)
        def.build_id = (spc_build_id){0};
    return map_kernel_code(import, &def, path);
}

static void copy_path(spc_text text, char path[static MAX_PATH])
{
    size_t length = SPC_MIN(text.length, MAX_PATH - 1);
    memcpy(path, text.start, length);
    path[length] = '\0';
}

spc_error *spc_mappings_on_mmap(spc_import *import, const spc_record *record)
{
    const spc_perf_mmap *mmap = &record->mmap;
    char path[MAX_PATH];
    copy_path(mmap->path, path);
    spc_mode mode = spc_record_mode(record);
    if (mode == SPC_MODE_KERNEL || (mode == SPC_MODE_UNKNOWN && mmap->pid == -1))
        return map_kernel(import, mmap, path);
    if ((mode != SPC_MODE_USER && mode != SPC_MODE_UNKNOWN) || mmap->size == 0 || mmap->pid <= 0)
        return NULL;
    return map_user(import, mmap, path);
}

spc_error *spc_mappings_on_ksymbol(spc_import *import, const spc_record *record)
{
    const spc_perf_ksymbol *symbol = &record->ksymbol;
    if (symbol->size == 0 || symbol->start == 0)
        return NULL;
    char name[MAX_PATH];
    copy_path(symbol->name, name);
    spc_module_def def = {
        .kind = SPC_MODULE_KERNEL_SYMBOL, .map_start = symbol->start, .map_size = symbol->size};
    return map_kernel_code(import, &def, symbol->is_removed || !*name ? NULL : name);
}

spc_error *spc_mappings_find_kernel(spc_import *import, uint64_t address, spc_mapping *out)
{
    const spc_mapping *mapping = spc_space_find(import->kernel.space, address);
    if (mapping && mapping->object) {
        *out = *mapping;
        return NULL;
    }
    if (!import->kernel_object) {
        import->kernel_last = UINT64_MAX;
        SPC_TRY(spc_object_intern(import, &(spc_module_def){.kind = SPC_MODULE_KERNEL},
                                  SPC_KERNEL_PATH, &import->kernel_object));
    }
    bool is_inside = address >= import->kernel_start && address <= import->kernel_last;
    *out = (spc_mapping){import->kernel_object->def.map_start, import->kernel_last, 0,
                         is_inside ? import->kernel_object : NULL, true};
    return NULL;
}
