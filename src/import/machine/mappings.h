/* Keeps the address spaces of the processes and the kernel as the records change them. */
#ifndef SPC_IMPORT_MACHINE_MAPPINGS_H
#define SPC_IMPORT_MACHINE_MAPPINGS_H

#include "import/machine/objects.h"
#include "import/machine/space.h"

/* What a process has mapped at one moment. */
typedef struct spc_user_memory {
    spc_space space;
    spc_space jit_space; /* What jitdumps have placed. It outlasts mappings of the same memory. */
    uint64_t version;    /* Changes with the spaces. No two images share one. */
    uint64_t highest_address;
    bool has_python, has_jvm;
} spc_user_memory;

/* Likewise the kernel. */
typedef struct spc_kernel_memory {
    spc_space space; /* Modules and BPF programs. */
    uint64_t version;
    spc_object *object; /* The kernel itself, which lies between the next two. */
    uint64_t start, last;
} spc_kernel_memory;

/* A process's memory, from a fork or exec to the next exec. */
typedef struct spc_image {
    /* These never change, so any thread may read them. */
    int32_t pid;
    uint32_t serial;
    const struct spc_image *forked_from;

    spc_user_memory memory;
    spc_object *executable;
    spc_object *anonymous;
    struct spc_jit *jit;
    /* Its mappings are all known as long as spc_mappings.loss_count has this value. */
    uint64_t whole_at_loss_count;
    bool may_be_in_exec; /* Nothing has shown yet that the exec which made it has returned. */

    /* The timeline's: the last snapshot of it, and the slice that holds that. */
    uint64_t snapshot_slice;
    uint32_t snapshot;
} spc_image;

typedef struct spc_mappings {
    spc_replay *replay;
    spc_objects objects;
    spc_space_pool pool;
    uint64_t last_version;
    uint32_t image_count;
    spc_kernel_memory kernel;
    spc_build_id first_module_build_id;
    spc_image *only_image; /* If just one has mappings. */
    bool has_user_mappings;
    uint64_t loss_count;   /* How often records were lost, which may have been mappings. */
    bool may_lack_records; /* The recording was made in a way that can miss any mapping. */
    SPC_VEC(struct spc_jit *) jits;
} spc_mappings;

void spc_mappings_init(spc_mappings *mappings, spc_replay *replay);
void spc_mappings_free(spc_mappings *mappings);

/* Makes an empty image, or a fork's copy of `parent`. */
spc_error *spc_image_create(spc_mappings *mappings, int32_t pid, spc_image *parent,
                            spc_image **out);

/* Gives up the spaces of an image that no thread runs in any more. */
void spc_image_release(spc_mappings *mappings, spc_image *image);

/* Maps into one of an image's spaces. A mapping without an object is a hole. */
spc_error *spc_image_map(spc_mappings *mappings, spc_image *image, spc_space *space,
                         const spc_mapping *mapping);

/* Whether an address that lies in none of the image's executable mappings is surely no code. */
static inline bool spc_image_is_whole(const spc_mappings *mappings, const spc_image *image)
{
    return image->memory.highest_address && !mappings->may_lack_records &&
           image->whole_at_loss_count == mappings->loss_count;
}

spc_error *spc_mappings_map_user(spc_mappings *mappings, spc_image *image,
                                 const spc_record *record);
spc_error *spc_mappings_map_kernel(spc_mappings *mappings, const spc_perf_mmap *mmap);
spc_error *spc_mappings_on_ksymbol(spc_mappings *mappings, const spc_perf_ksymbol *symbol);

/* The memory that a sample's addresses lie in. It never changes, so any thread may read it. */
typedef struct spc_snapshot {
    const spc_image *image;
    spc_user_memory user;
    spc_kernel_memory kernel;
    bool is_whole; /* See spc_image_is_whole(). */
} spc_snapshot;

/* The serial stage takes snapshots and releases them. Both cost next to nothing. */
spc_error *spc_snapshot_take(spc_mappings *mappings, const spc_image *image, spc_snapshot *out);
void spc_snapshot_release(spc_mappings *mappings, spc_snapshot *snapshot);

static inline bool spc_snapshot_is_current(const spc_snapshot *snapshot,
                                           const spc_mappings *mappings)
{
    return snapshot->user.version == snapshot->image->memory.version &&
           snapshot->kernel.version == mappings->kernel.version &&
           snapshot->is_whole == spc_image_is_whole(mappings, snapshot->image);
}

/* Returns what a kernel address lies in; the object is NULL outside the kernel and its modules. */
spc_mapping spc_kernel_find(const spc_kernel_memory *kernel, uint64_t address);

/* The last byte of a range that is not empty. */
static inline uint64_t spc_last_byte(uint64_t start, uint64_t size)
{
    return size - 1 > UINT64_MAX - start ? UINT64_MAX : start + (size - 1);
}

#endif
