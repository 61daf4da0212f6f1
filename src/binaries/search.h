/*
 * The inside of the finder. A search is written as the list of places to try, in order: once a
 * file is accepted, or something fatal has happened, the remaining tries do nothing.
 */
#ifndef SPC_BINARIES_SEARCH_H
#define SPC_BINARIES_SEARCH_H

#include "base/hash.h"
#include "binaries/elf_file.h"
#include "binaries/finder.h"
#include "binaries/processes.h"

#include <stdatomic.h>

/* What was found for a module that is an ELF file. */
typedef struct spc_located {
    spc_module_def module;
    const char *path; /* As recorded. */

    /* Held during a search for this module's files, so only those who want them wait. */
    pthread_mutex_t lock;
    spc_arena arena;
    bool binary_was_sought;
    atomic_bool debug_file_was_sought;
    struct spc_located *next_in_bucket;

    spc_module_status status;
    spc_binary *binary; /* Or NULL. */
    /* The rest is set by spc_finder_debug_file(). */
    spc_binary *debug_file;    /* Has DWARF, or at least symbols. It may be `binary`, or NULL. */
    const char *debug_problem; /* What was wrong with a file that may have been it, or NULL. */
} spc_located;

struct spc_finder {
    const spc_options *options;
    const spc_input_origin *origin;
    const spc_recording_def *recording;
    spc_cache *cache, *own_cache;
    struct spc_debuginfod *debuginfod; /* NULL without --debuginfod. */

    pthread_mutex_t lock; /* Guards the rest. No file is read under it. */
    SPC_VEC(spc_located *) modules;
    spc_map module_index;
    _Atomic(spc_located *) by_binary[1024]; /* Chains that may be read without the lock. */
    SPC_VEC(spc_cached_file *) files;       /* Acquired from the cache. */
    spc_cached_file *vdso;
    atomic_bool has_listed_contained; /* From then on, the next may be read without the lock. */
    spc_live_processes contained;
    spc_arena arena;
};

typedef struct spc_search spc_search;

/*
 * Examines a regular file, and sets `found` to end the search. An error that is not fatal says
 * why the file is of no use.
 */
typedef spc_error *spc_judge_fn(spc_search *search, const char *path, const struct stat *status);

struct spc_search {
    spc_finder *finder;
    spc_arena *arena; /* Receives the texts below. */
    spc_judge_fn *judge;
    void *context;
    const char *alias;     /* The recorded path of the binary that is sought, or NULL. */
    const char *origin;    /* A file whose container, if it is in one, is searched too; or NULL. */
    uint64_t mapped_inode; /* While set, only the file with this number is examined. */

    const char *found;
    const char *problem;    /* "PATH: why" for the first file that was of no use, or NULL. */
    bool problem_is_damage; /* Rather than a refusal to read it. Such a problem comes first. */
    spc_text_list searched;
    spc_error *error;
};

static inline bool spc_search_is_over(const spc_search *search)
{
    return search->found || search->error;
}

SPC_PRINTF(2, 3) void spc_search_try(spc_search *search, const char *format, ...);

/* Tries a path of the recording machine under --symfs, if given, and in the origin's container. */
void spc_search_symfs(spc_search *search, const char *path);

/* Tries a name in each of some folders, or in the one that holds the recording. */
void spc_search_folders(spc_search *search, const spc_text_list *folders, const char *name);
void spc_search_beside_recording(spc_search *search, const char *name);

/* Tries a name, unless it is absolute, in the folder that holds `path`. */
void spc_search_beside(spc_search *search, const char *path, const char *name);

/*
 * Gives an id without the zeros that old perf padded it with, if it may have any. Each search by
 * id below tries both.
 */
bool spc_build_id_unpad(const spc_build_id *id, spc_build_id *out);

/* Tries "elf", "debug", "vdso" or "kallsyms" in perf's build-id caches. */
void spc_search_perf_caches(spc_search *search, const spc_build_id *id, const char *member);

/* Tries .build-id/xx/rest and a suffix under --debug-dir and /usr/lib/debug. */
void spc_search_build_id_trees(spc_search *search, const spc_build_id *id, const char *suffix);

typedef enum spc_download {
    SPC_DOWNLOAD_EXECUTABLE,
    SPC_DOWNLOAD_DEBUG_FILE
} spc_download;

/* Tries the debuginfod servers, under --debuginfod. */
void spc_search_debuginfod(spc_search *search, const spc_build_id *id, spc_download what);
spc_error *spc_debuginfod_create(struct spc_debuginfod **out);
void spc_debuginfod_destroy(struct spc_debuginfod *debuginfod);

/* Ends a search and returns its fatal error. `status`, if given, receives the places tried. */
spc_error *spc_search_finish(spc_search *search, spc_module_status *status);

/* For judges. The results are valid as long as the finder. */
spc_error *spc_search_open(spc_search *search, const char *path, const struct stat *status,
                           spc_cached_file **out);
spc_error *spc_search_open_binary(spc_search *search, const char *path, const struct stat *status,
                                  spc_binary **out);

/* Searches for the ELF file of a module of any kind that has one, and remembers the answer. */
spc_error *spc_finder_locate(spc_finder *finder, uint32_t id, const spc_module_def *module,
                             spc_located **out);

/* The work of that, and of the next. Both need the lock of `located`. */
spc_error *spc_search_binary(spc_finder *finder, spc_located *located);
spc_error *spc_search_debug_file(spc_finder *finder, spc_located *located);

/* Completes `located`, which must have a binary. */
spc_error *spc_finder_debug_file(spc_finder *finder, spc_located *located);

/* Gives the dwz file that a debug file needs, or NULL. */
spc_error *spc_finder_supplement(spc_finder *finder, const spc_binary *debug_file,
                                 spc_binary **out);

/* overlayfs may put the layer's number in the high bits. */
static inline bool spc_is_inode_number(const spc_module_def *module, uint64_t number)
{
    return module->inode && (uint32_t)number == (uint32_t)module->inode;
}

#endif
