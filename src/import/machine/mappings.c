#include "import/machine/mappings.h"

#include "base/text.h"
#include "import/machine/jit.h"
#include "import/machine/moved_code.h"
#include "spool/paths.h"

enum {
    MAX_PATH = 4096 + 16
};

void spc_mappings_init(spc_mappings *mappings, spc_replay *replay)
{
    *mappings = (spc_mappings){.replay = replay,
                               .objects = {.replay = replay},
                               .last_version = 1,
                               .kernel = {.version = 1}};
}

void spc_mappings_free(spc_mappings *mappings)
{
    SPC_VEC_EACH (jit, &mappings->jits)
        spc_jit_release(*jit);
    SPC_VEC_FREE(&mappings->jits);
    spc_objects_free(&mappings->objects);
    spc_arena_free(&mappings->pool.arena);
}

static spc_user_memory share_memory(spc_user_memory memory)
{
    memory.space = spc_space_share(memory.space);
    memory.jit_space = spc_space_share(memory.jit_space);
    return memory;
}

static void clear_memory(spc_mappings *mappings, spc_user_memory *memory)
{
    spc_space_clear(&mappings->pool, &memory->space);
    spc_space_clear(&mappings->pool, &memory->jit_space);
}

spc_error *spc_image_create(spc_mappings *mappings, int32_t pid, spc_image *parent, spc_image **out)
{
    spc_image *image = spc_arena_alloc(&mappings->replay->arena, 1, sizeof *image);
    if (!image)
        return spc_no_memory();
    *image = (spc_image){.pid = pid, .serial = ++mappings->image_count, .forked_from = parent};
    if (parent) {
        SPC_TRY(spc_jit_catch_up(mappings, parent));
        image->memory = share_memory(parent->memory);
        image->executable = parent->executable;
        image->whole_at_loss_count = parent->whole_at_loss_count;
        image->may_be_in_exec = parent->may_be_in_exec;
        mappings->only_image = NULL;
    }
    image->memory.version = ++mappings->last_version;
    *out = image;
    return NULL;
}

void spc_image_release(spc_mappings *mappings, spc_image *image)
{
    clear_memory(mappings, &image->memory);
    spc_jit_release(image->jit);
    image->memory.version = ++mappings->last_version;
}

/* A JIT that flips its pages' protection maps the same memory again and again. */
static bool is_mapped(spc_space space, const spc_mapping *mapping)
{
    const spc_mapping *known = spc_space_find(space, mapping->start);
    return known && known->last >= mapping->last && known->object == mapping->object &&
           known->is_executable == mapping->is_executable &&
           known->offset - known->start == mapping->offset - mapping->start;
}

spc_error *spc_image_map(spc_mappings *mappings, spc_image *image, spc_space *space,
                         const spc_mapping *mapping)
{
    if (is_mapped(*space, mapping))
        return NULL;
    image->memory.version = ++mappings->last_version;
    if (mapping->is_executable)
        image->memory.highest_address = SPC_MAX(image->memory.highest_address, mapping->last);
    return spc_space_map(&mappings->pool, space, mapping);
}

static spc_module_def describe_file(const spc_perf_mmap *mmap, spc_module_kind kind)
{
    return (spc_module_def){.kind = kind,
                            .pid = kind == SPC_MODULE_FILE ? mmap->pid : 0,
                            .build_id = mmap->build_id,
                            .device_major = mmap->device_major,
                            .device_minor = mmap->device_minor,
                            .inode = mmap->inode,
                            .inode_generation = mmap->inode_generation,
                            .map_start = mmap->start,
                            .map_size = mmap->size,
                            .map_offset = mmap->offset};
}

static spc_error *map_file(spc_mappings *mappings, spc_image *image, const spc_perf_mmap *mmap,
                           const char *path, spc_mapping *mapping)
{
    const char *name = spc_base_name(path);
    spc_module_def def = describe_file(mmap, SPC_MODULE_FILE);
    if (strcmp(path, "[vdso]") == 0) {
        def.kind = SPC_MODULE_VDSO;
        def.map_offset = mapping->offset = 0;
        def.word_size = mapping->last <= UINT32_MAX ? 4 : 0;
    }
    SPC_TRY(
        spc_objects_intern(&mappings->objects, &def, path, mmap->is_executable, &mapping->object));
    if (spc_starts_with(name, "jit-") && spc_ends_with(mapping->object->def.path, ".dump"))
        return spc_jit_announce(mappings, image, &def, mapping->object->def.path);
    SPC_TRY(spc_moved_code_fill_gap(mappings, image, mapping));
    if (!mmap->is_executable)
        return NULL;
    if (!image->executable && path[0] == '/')
        image->executable = mapping->object;
    image->memory.has_python |=
        spc_starts_with(name, "python") || spc_starts_with(name, "libpython");
    image->memory.has_jvm |= strcmp(name, "libjvm.so") == 0;
    return NULL;
}

static spc_error *map_anonymous(spc_mappings *mappings, spc_image *image, spc_mapping *mapping)
{
    if (!image->anonymous) {
        image->anonymous = spc_arena_alloc(&mappings->replay->arena, 1, sizeof *image->anonymous);
        if (!image->anonymous)
            return spc_no_memory();
        image->anonymous->def = (spc_module_def){.kind = SPC_MODULE_ANONYMOUS,
                                                 .path = "//anon",
                                                 .map_start = mapping->start,
                                                 .map_size = mapping->last - mapping->start + 1,
                                                 .map_offset = mapping->start};
        image->anonymous->owner = image;
    }
    mapping->offset = mapping->start;
    mapping->object = image->anonymous;
    return NULL;
}

/* A loader maps a file privately, and mostly from an offset; a JIT shares its memfd's pages. */
static bool is_binary_in_memfd(const spc_image *image, const spc_perf_mmap *mmap, const char *path)
{
    return spc_starts_with(path, SPC_MEMFD_PREFIX) && !mmap->is_shared && !mmap->is_writable &&
           (mmap->offset || strstr(path, ".so") || (mmap->is_executable && !image->executable));
}

static spc_error *find_object(spc_mappings *mappings, spc_image *image, const spc_perf_mmap *mmap,
                              const char *path, spc_mapping *mapping)
{
    if (!spc_path_is_anonymous(path, mmap->build_id.size))
        return map_file(mappings, image, mmap, path, mapping);
    SPC_TRY(spc_moved_code_inherit(mappings, image, mapping));
    if (mapping->object)
        return NULL;
    return is_binary_in_memfd(image, mmap, path) ? map_file(mappings, image, mmap, path, mapping)
                                                 : map_anonymous(mappings, image, mapping);
}

static void copy_path(spc_text text, char path[static MAX_PATH])
{
    size_t length = SPC_MIN(text.length, MAX_PATH - 1);
    memcpy(path, text.start, length);
    path[length] = '\0';
}

spc_error *spc_mappings_map_user(spc_mappings *mappings, spc_image *image, const spc_record *record)
{
    const spc_perf_mmap *mmap = &record->mmap;
    char path[MAX_PATH];
    copy_path(mmap->path, path);
    /* perf gave up on listing the mappings of a process that was already running. */
    if (record->header.misc & SPC_MISC_MMAP_TIMEOUT)
        image->whole_at_loss_count = UINT64_MAX;
    bool is_first = !mappings->has_user_mappings;
    bool is_same = mappings->only_image && mappings->only_image->pid == image->pid;
    mappings->only_image = is_first || is_same ? image : NULL;
    mappings->has_user_mappings = true;

    spc_mapping mapping = {mmap->start, spc_last_byte(mmap->start, mmap->size), mmap->offset, NULL,
                           mmap->is_executable};
    SPC_TRY(find_object(mappings, image, mmap, path, &mapping));
    return spc_image_map(mappings, image, &image->memory.space, &mapping);
}

/* The record's offset is the address of the symbol that its name ends with, or 0 if hidden. */
static spc_error *map_kernel_image(spc_mappings *mappings, const spc_perf_mmap *mmap,
                                   const char *path)
{
    spc_module_def def = describe_file(mmap, SPC_MODULE_KERNEL);
    const char *symbol = strchr(path, ']');
    symbol = symbol && symbol[1] ? symbol + 1 : "_text";
    def.reference_symbol = spc_arena_text(&mappings->replay->arena, symbol, strlen(symbol));
    if (!def.reference_symbol)
        return spc_no_memory();
    mappings->kernel.start = mmap->start;
    mappings->kernel.last = mmap->size ? spc_last_byte(mmap->start, mmap->size) : UINT64_MAX;
    def.map_start = mmap->offset;
    def.map_size =
        def.map_start <= mappings->kernel.last ? mappings->kernel.last - def.map_start + 1 : 0;
    def.map_offset = 0;
    mappings->kernel.version = ++mappings->last_version;
    return spc_objects_intern(&mappings->objects, &def, SPC_KERNEL_PATH, true,
                              &mappings->kernel.object);
}

static spc_error *map_kernel_code(spc_mappings *mappings, spc_module_def *def, const char *name)
{
    spc_mapping mapping = {def->map_start, spc_last_byte(def->map_start, def->map_size), 0, NULL,
                           true};
    def->map_offset = 0;
    if (name)
        SPC_TRY(spc_objects_intern(&mappings->objects, def, name, true, &mapping.object));
    if (is_mapped(mappings->kernel.space, &mapping))
        return NULL;
    mappings->kernel.version = ++mappings->last_version;
    return spc_space_map(&mappings->pool, &mappings->kernel.space, &mapping);
}

spc_error *spc_mappings_map_kernel(spc_mappings *mappings, const spc_perf_mmap *mmap)
{
    char path[MAX_PATH];
    copy_path(mmap->path, path);
    if (spc_starts_with(path, "[kernel.kallsyms"))
        return map_kernel_image(mappings, mmap, path);
    /* Where addresses are hidden, every module is said to start at 0. */
    if (mmap->size == 0 || mmap->start == 0)
        return NULL;
    bool is_module = path[0] == '/' || path[0] == '[';
    spc_module_def def =
        describe_file(mmap, is_module ? SPC_MODULE_KERNEL_MODULE : SPC_MODULE_KERNEL_SYMBOL);
    /* Some versions of perf 6.x give every module the build id of the first. */
    spc_build_id *first = &mappings->first_module_build_id;
    if (is_module && !first->size)
        *first = def.build_id;
    else if (memcmp(first, &def.build_id, sizeof *first) == 0)
        def.build_id = (spc_build_id){0};
    return map_kernel_code(mappings, &def, path);
}

spc_error *spc_mappings_on_ksymbol(spc_mappings *mappings, const spc_perf_ksymbol *symbol)
{
    if (symbol->size == 0 || symbol->start == 0)
        return NULL;
    char name[MAX_PATH];
    copy_path(symbol->name, name);
    spc_module_def def = {
        .kind = SPC_MODULE_KERNEL_SYMBOL, .map_start = symbol->start, .map_size = symbol->size};
    return map_kernel_code(mappings, &def, symbol->is_removed || !*name ? NULL : name);
}

spc_error *spc_snapshot_take(spc_mappings *mappings, const spc_image *image, spc_snapshot *out)
{
    /* Without a mapping of the kernel, all its addresses are taken to lie in it. */
    if (SPC_UNLIKELY(!mappings->kernel.object)) {
        mappings->kernel.last = UINT64_MAX;
        SPC_TRY(spc_objects_intern(&mappings->objects, &(spc_module_def){.kind = SPC_MODULE_KERNEL},
                                   SPC_KERNEL_PATH, true, &mappings->kernel.object));
    }
    *out = (spc_snapshot){image, share_memory(image->memory), mappings->kernel,
                          spc_image_is_whole(mappings, image)};
    out->kernel.space = spc_space_share(mappings->kernel.space);
    return NULL;
}

void spc_snapshot_release(spc_mappings *mappings, spc_snapshot *snapshot)
{
    clear_memory(mappings, &snapshot->user);
    spc_space_clear(&mappings->pool, &snapshot->kernel.space);
}

spc_mapping spc_kernel_find(const spc_kernel_memory *kernel, uint64_t address)
{
    const spc_mapping *mapping = spc_space_find(kernel->space, address);
    if (mapping && mapping->object)
        return *mapping;
    /*
     * perf ends the mapping with the ordinary code. What runs at boot lies past the data, and is
     * still at the root of the first CPU's idle stack.
     */
    const uint64_t reach_of_boot_code = (uint64_t)64 << 20;
    uint64_t last = kernel->last + SPC_MIN(reach_of_boot_code, UINT64_MAX - kernel->last);
    bool is_inside = address >= kernel->start && address <= last;
    return (spc_mapping){kernel->object->def.map_start, last, 0, is_inside ? kernel->object : NULL,
                         true};
}
