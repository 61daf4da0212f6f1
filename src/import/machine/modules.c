#include "import/machine/modules.h"

#include "spool/paths.h"

enum {
    /* How many forks back a perf map is sought. */
    MAX_INHERITANCE = 32
};

static bool is_kernel_code(const spc_module_def *def)
{
    return def->kind >= SPC_MODULE_KERNEL && def->kind <= SPC_MODULE_KERNEL_SYMBOL;
}

/* A generation of 0 is unknown: perf cannot learn it for processes that were already running. */
static bool is_same(const spc_object *object, const spc_module_def *def, const char *path)
{
    const spc_module_def *known = &object->def;
    return known->kind == def->kind && known->inode == def->inode &&
           known->device_major == def->device_major && known->device_minor == def->device_minor &&
           (known->inode_generation == def->inode_generation || !known->inode_generation ||
            !def->inode_generation) &&
           known->word_size == def->word_size &&
           (!is_kernel_code(def) || known->map_start == def->map_start) &&
           memcmp(&known->build_id, &def->build_id, sizeof def->build_id) == 0 &&
           strcmp(object->recorded_path, path) == 0;
}

static spc_object *find_object(const spc_import *import, uint64_t key, const spc_module_def *def,
                               const char *path)
{
    spc_map_probe probe = spc_map_probe_for(key);
    for (uint32_t index; (index = spc_map_next(&import->object_index, &probe)) != SPC_NONE;)
        if (is_same(import->objects.items[index], def, path))
            return import->objects.items[index];
    return NULL;
}

/* The first of a file's generations has the key without one, so that an unknown one finds it. */
spc_error *spc_object_intern(spc_import *import, const spc_module_def *def,
                             const char *recorded_path, spc_object **out)
{
    size_t length = strlen(recorded_path);
    uint64_t key = spc_hash_combine(spc_hash_bytes(recorded_path, length), def->inode);
    key = spc_hash_combine(key, spc_hash_bytes(def->build_id.bytes, def->build_id.size));
    key = spc_hash_combine(key, spc_pair(def->device_major, def->device_minor));
    key = spc_hash_combine(key, is_kernel_code(def) ? def->map_start : 0);
    *out = find_object(import, key, def, recorded_path);
    if (!*out && spc_map_get(&import->object_index, key) != SPC_NONE) {
        key = spc_hash_combine(key, def->inode_generation);
        *out = find_object(import, key, def, recorded_path);
    }
    if (*out)
        return NULL;
    spc_object *object = *out = spc_arena_alloc(&import->arena, 1, sizeof *object);
    if (!object)
        return spc_no_memory();
    *object = (spc_object){.def = *def, .module = SPC_NONE};
    object->def.path = object->recorded_path =
        spc_arena_text(&import->arena, recorded_path, length);
    if (spc_ends_with(recorded_path, SPC_DELETED_SUFFIX))
        object->def.path =
            spc_arena_text(&import->arena, recorded_path, length - strlen(SPC_DELETED_SUFFIX));
    if (!object->recorded_path || !object->def.path)
        return spc_no_memory();
    SPC_TRY(SPC_VEC_PUSH(&import->objects, object));
    return spc_map_add(&import->object_index, key, (uint32_t)import->objects.count - 1);
}

spc_error *spc_object_anonymous(spc_import *import, spc_image *image, spc_mapping *mapping)
{
    if (!image->anonymous) {
        image->anonymous = spc_arena_alloc(&import->arena, 1, sizeof *image->anonymous);
        if (!image->anonymous)
            return spc_no_memory();
        *image->anonymous = (spc_object){.def = {.kind = SPC_MODULE_ANONYMOUS,
                                                 .path = "//anon",
                                                 .map_start = mapping->start,
                                                 .map_size = mapping->last - mapping->start + 1,
                                                 .map_offset = mapping->start},
                                         .module = SPC_NONE,
                                         .owner = image};
    }
    mapping->object = image->anonymous;
    return NULL;
}

/*
 * Each process has a perf map of its own, and a forked one also needs its ancestors', back to the
 * one that mapped the memory. So anonymous memory is a module for each image along that line.
 */
static spc_error *anonymous_module(spc_import *import, const spc_object *object,
                                   const spc_image *image, uint32_t *out)
{
    const spc_image *line[MAX_INHERITANCE];
    size_t count = 0;
    *out = SPC_NONE;
    for (; image && count < MAX_INHERITANCE; image = image->forked_from) {
        *out =
            spc_map_get(&import->anonymous_modules, spc_pair(object->owner->serial, image->serial));
        if (*out != SPC_NONE)
            break;
        line[count++] = image;
        if (image == object->owner)
            break;
    }
    while (count) {
        image = line[--count];
        spc_module_def def = object->def;
        def.pid = image->pid;
        def.image = image->serial;
        def.inherited_from = *out;
        SPC_TRY(spc_write_module(import->writer, &def, out));
        SPC_TRY(spc_map_add(&import->anonymous_modules,
                            spc_pair(object->owner->serial, image->serial), *out));
    }
    return NULL;
}

/* Looked up late, since a pipe names a file's build id only before the first sample in it. */
static spc_error *add_build_id(spc_import *import, const spc_object *object, spc_module_def *def)
{
    const spc_features *features = &import->session.features;
    const spc_build_id *listed = NULL;
    if (def->kind == SPC_MODULE_KERNEL)
        listed = &features->kernel_build_id;
    else if (def->kind == SPC_MODULE_VDSO && def->word_size == 4)
        listed = spc_features_build_id(features, "[vdso32]");
    /* A 64-bit perf that cannot read a 32-bit vDSO lists its own under that name. */
    bool lists_another = def->word_size == 4 && strstr(features->recording.architecture, "64");
    if (!listed && !lists_another)
        listed = spc_features_build_id(features, object->recorded_path);
    if (!listed || def->build_id.size)
        return NULL;
    bool is_borrowed = false;
    if (def->kind == SPC_MODULE_FILE)
        SPC_TRY(spc_finder_is_borrowed_id(import->finder, def, listed, &is_borrowed));
    if (!is_borrowed)
        def->build_id = *listed;
    return NULL;
}

static spc_error *define_module(spc_import *import, spc_object *object)
{
    spc_module_def def = object->def;
    SPC_TRY(add_build_id(import, object, &def));
    def.inherited_from = SPC_NONE;
    if (!def.reference_symbol)
        def.reference_symbol = "";
    object->defined_id = def.build_id;
    return spc_write_module(import->writer, &def, &object->module);
}

spc_error *spc_module_of(spc_import *import, spc_object *object, spc_image *image, uint32_t *out)
{
    if (object->def.kind == SPC_MODULE_ANONYMOUS)
        return anonymous_module(import, object, image, out);
    if (SPC_UNLIKELY(object->module == SPC_NONE))
        SPC_TRY(define_module(import, object));
    *out = object->module;
    return NULL;
}

spc_error *spc_object_binary(spc_import *import, spc_object *object, spc_binary **out)
{
    if (!object->was_sought && object->def.kind <= SPC_MODULE_VDSO) {
        uint32_t module;
        SPC_TRY(spc_module_of(import, object, NULL, &module));
        spc_module_def def = object->def;
        def.build_id = object->defined_id;
        SPC_TRY(spc_finder_binary(import->finder, module, &def, &object->binary));
        object->was_sought = true;
    }
    *out = object->binary;
    return NULL;
}
