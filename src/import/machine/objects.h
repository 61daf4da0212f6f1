/*
 * The things that are mapped. The serial stage makes them, workers find their binaries, and the
 * merge turns those that hold a frame into the spool's modules.
 */
#ifndef SPC_IMPORT_MACHINE_OBJECTS_H
#define SPC_IMPORT_MACHINE_OBJECTS_H

#include "import/replay.h"

#include <stdatomic.h>

/* A file, kernel code, or one image's anonymous memory. */
typedef struct spc_object {
    spc_module_def def;
    const char *recorded_path;     /* As the table of build ids spells it. */
    const struct spc_image *owner; /* Of anonymous memory: the image that mapped it. */
    struct spc_jit_tables *tables; /* Of a jitdump: its unwinding tables, or NULL. */
    bool is_code;
    spc_build_id listed_id; /* From perf's table of build ids. It is fixed once `is_used`. */

    /* Workers that race to fill these in all find the same values. */
    atomic_bool is_used;
    atomic_uchar listed_id_verdict;
    atomic_bool was_sought;
    _Atomic(spc_binary *) binary;

    /* The merge's. */
    uint32_t module; /* Its index in the spool, or SPC_NONE. */
    bool has_frames;
} spc_object;

typedef struct spc_objects {
    spc_replay *replay;
    SPC_VEC(spc_object *) list;
    spc_map index;
    uint64_t known_build_ids; /* How many perf had listed when they were last looked up. */
} spc_objects;

/* Gives the one object for this file or kernel code. The path comes from `recorded_path`. */
spc_error *spc_objects_intern(spc_objects *objects, const spc_module_def *def,
                              const char *recorded_path, bool is_code, spc_object **out);

/* A pipe may list a file's build id after its mapping, just before the first sample in it. */
static inline bool spc_objects_lack_build_ids(const spc_objects *objects)
{
    return objects->known_build_ids != objects->replay->session.features.build_id_changes;
}

/* Looks the build ids up again. No worker may be running. */
void spc_objects_update_build_ids(spc_objects *objects);

void spc_objects_free(spc_objects *objects);

/* Any thread may call the rest. */

static inline void spc_object_use(spc_object *object)
{
    if (!atomic_load_explicit(&object->is_used, memory_order_relaxed))
        atomic_store_explicit(&object->is_used, true, memory_order_relaxed);
}

/* Gives the definition of a module that is not anonymous, with its build id. */
spc_error *spc_object_describe(spc_object *object, spc_finder *finder, spc_module_def *out);

/* Gives the binary of a file or the vDSO, or NULL. */
spc_error *spc_object_binary(spc_object *object, spc_finder *finder, spc_binary **out);

#endif
