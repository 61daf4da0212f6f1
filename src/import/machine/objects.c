#include "import/machine/objects.h"

#include "import/machine/jit_tables.h"
#include "spool/paths.h"

/* Whether the build id that perf listed for an object's path is that of the mapped file. */
enum {
    NOT_JUDGED,
    IS_ITS_OWN,
    IS_BORROWED
};

/* Kernel code, and jitdumps, whose paths repeat from one container to the next. */
static bool is_known_by_address(const spc_module_def *def)
{
    return def->kind >= SPC_MODULE_KERNEL;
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
           spc_module_is_moved_code(known) == spc_module_is_moved_code(def) &&
           (def->kind != SPC_MODULE_JITDUMP || known->pid == def->pid) &&
           (!is_known_by_address(def) || known->map_start == def->map_start) &&
           memcmp(&known->build_id, &def->build_id, sizeof def->build_id) == 0 &&
           strcmp(object->recorded_path, path) == 0;
}

static spc_object *find_object(const spc_objects *objects, uint64_t key, const spc_module_def *def,
                               const char *path, bool is_code)
{
    spc_map_probe probe = spc_map_probe_for(key);
    for (uint32_t index; (index = spc_map_next(&objects->index, &probe)) != SPC_NONE;) {
        spc_object *object = objects->list.items[index];
        if (object->is_code == is_code && is_same(object, def, path))
            return object;
    }
    return NULL;
}

static void look_up_build_id(const spc_features *features, spc_object *object)
{
    const spc_module_def *def = &object->def;
    const spc_build_id *listed = NULL;
    if (def->kind == SPC_MODULE_KERNEL)
        listed = &features->kernel_build_id;
    else if (def->kind == SPC_MODULE_VDSO && def->word_size == 4)
        listed = spc_features_build_id(features, "[vdso32]");
    /* A 64-bit perf that cannot read a 32-bit vDSO lists its own under that name. */
    bool lists_another = def->word_size == 4 && strstr(features->recording.architecture, "64");
    if (!listed && !lists_another)
        listed = spc_features_build_id(features, object->recorded_path);
    if (listed)
        object->listed_id = *listed;
}

/* The first of a file's generations has the key without one, so that an unknown one finds it. */
spc_error *spc_objects_intern(spc_objects *objects, const spc_module_def *def,
                              const char *recorded_path, bool is_code, spc_object **out)
{
    spc_arena *arena = &objects->replay->arena;
    size_t length = strlen(recorded_path);
    uint64_t key = spc_hash_combine(spc_hash_bytes(recorded_path, length), def->inode);
    key = spc_hash_combine(key, spc_hash_bytes(def->build_id.bytes, def->build_id.size));
    key = spc_hash_combine(key, spc_pair(def->device_major, def->device_minor) + is_code);
    key = spc_hash_combine(key, is_known_by_address(def) ? def->map_start : 0);
    *out = find_object(objects, key, def, recorded_path, is_code);
    if (!*out && spc_map_get(&objects->index, key) != SPC_NONE) {
        key = spc_hash_combine(key, def->inode_generation);
        *out = find_object(objects, key, def, recorded_path, is_code);
    }
    if (*out)
        return NULL;
    spc_object *object = *out = spc_arena_alloc(arena, 1, sizeof *object);
    if (!object)
        return spc_no_memory();
    *object = (spc_object){.def = *def, .is_code = is_code, .module = SPC_NONE};
    object->def.path = object->recorded_path = spc_arena_text(arena, recorded_path, length);
    if (spc_ends_with(recorded_path, SPC_DELETED_SUFFIX))
        object->def.path =
            spc_arena_text(arena, recorded_path, length - strlen(SPC_DELETED_SUFFIX));
    if (!object->recorded_path || !object->def.path)
        return spc_no_memory();
    look_up_build_id(&objects->replay->session.features, object);
    SPC_TRY(SPC_VEC_PUSH(&objects->list, object));
    return spc_map_add(&objects->index, key, (uint32_t)objects->list.count - 1);
}

void spc_objects_update_build_ids(spc_objects *objects)
{
    const spc_features *features = &objects->replay->session.features;
    objects->known_build_ids = features->build_id_changes;
    SPC_VEC_EACH (object, &objects->list)
        if (!atomic_load(&(*object)->is_used))
            look_up_build_id(features, *object);
}

void spc_objects_free(spc_objects *objects)
{
    SPC_VEC_EACH (object, &objects->list)
        spc_jit_tables_destroy((*object)->tables);
    SPC_VEC_FREE(&objects->list);
    spc_map_free(&objects->index);
}

spc_error *spc_object_describe(spc_object *object, spc_finder *finder, spc_module_def *out)
{
    spc_object_use(object);
    *out = object->def;
    out->inherited_from = SPC_NONE;
    if (!out->reference_symbol)
        out->reference_symbol = "";
    if (out->build_id.size || !object->listed_id.size)
        return NULL;
    if (atomic_load(&object->listed_id_verdict) == NOT_JUDGED) {
        bool is_borrowed = false;
        if (out->kind == SPC_MODULE_FILE)
            SPC_TRY(spc_finder_is_borrowed_id(finder, out, &object->listed_id, &is_borrowed));
        unsigned char not_judged = NOT_JUDGED;
        atomic_compare_exchange_strong(&object->listed_id_verdict, &not_judged,
                                       is_borrowed ? IS_BORROWED : IS_ITS_OWN);
    }
    if (atomic_load(&object->listed_id_verdict) == IS_ITS_OWN)
        out->build_id = object->listed_id;
    return NULL;
}

spc_error *spc_object_binary(spc_object *object, spc_finder *finder, spc_binary **out)
{
    if (object->def.kind <= SPC_MODULE_VDSO && !atomic_load(&object->was_sought)) {
        spc_module_def def;
        SPC_TRY(spc_object_describe(object, finder, &def));
        SPC_TRY(spc_finder_binary(finder, SPC_NONE, &def, out));
        atomic_store(&object->binary, *out);
        atomic_store(&object->was_sought, true);
    }
    *out = atomic_load(&object->binary);
    return NULL;
}
