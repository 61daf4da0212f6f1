/*
 * Files and what has been worked out from them, shared by threads and inputs. A file is known by
 * its path and identity, so one that is rewritten is another file. No descriptor is kept.
 */
#ifndef SPC_BINARIES_CACHE_H
#define SPC_BINARIES_CACHE_H

#include "binaries/binary.h"

#include <spconvert/options.h>

#include <pthread.h>
#include <sys/stat.h>

/* An index may depend on those before it. */
typedef enum spc_index_kind {
    SPC_INDEX_ELF,
    SPC_INDEX_KALLSYMS,
    SPC_INDEX_CHECKSUM,
    SPC_INDEX_SYMBOLS,
    SPC_INDEX_MINI_SYMBOLS,
    SPC_INDEX_PLT,
    SPC_INDEX_FDES,
    SPC_INDEX_GO_TABLE,
    SPC_INDEX_DWARF_IMAGE,
    SPC_INDEX_UNITS,
    SPC_INDEX_EH_FRAME,
    SPC_INDEX_DEBUG_FRAME,
    SPC_INDEX_UNWIND_RULES,
    SPC_INDEX_COUNT
} spc_index_kind;

typedef struct spc_index_slot {
    pthread_mutex_t lock;
    spc_attachment index;
} spc_index_slot;

typedef struct spc_cached_file {
    char *path;
    char *alias; /* The path that a recording knows it by. */
    struct stat status;
    uint8_t *memory; /* The status.st_size bytes of one that is not on disk, or NULL. */
    spc_index_slot slots[SPC_INDEX_COUNT];

    /* The cache's own, under its lock. */
    size_t users;
    size_t idle_size;
    struct spc_cached_file *next_in_bucket, *older, *newer;
} spc_cached_file;

/* Gives the file that has this path and status. It stays until it is released. */
spc_error *spc_cache_acquire(spc_cache *cache, const char *path, const struct stat *status,
                             spc_cached_file **out);

/*
 * Likewise, for a file that stands in for `alias`. Each alias has a file of its own, since its
 * debug file is sought by that name too.
 */
spc_error *spc_cache_acquire_as(spc_cache *cache, const char *path, const char *alias,
                                const struct stat *status, spc_cached_file **out);

void spc_cache_release(spc_cache *cache, spc_cached_file *file);

/* Makes a file outside any cache from a copy of some bytes. */
spc_error *spc_cached_file_create(const char *name, const void *bytes, size_t size,
                                  spc_cached_file **out);

/* Accepts NULL. */
void spc_cached_file_destroy(spc_cached_file *file);

bool spc_is_same_file(const struct stat *a, const struct stat *b);

/* Opens the file again, or fails if the path now leads to another. */
spc_error *spc_cached_file_open(const spc_cached_file *file, int *fd);

/* Reads a range, or fails if the file does not hold it. */
spc_error *spc_cached_file_read(const spc_cached_file *file, uint64_t offset, void *data,
                                size_t size);

typedef struct spc_index_type {
    spc_index_kind kind;
    size_t struct_size;
    /* Fills a zeroed struct, and gives the number of bytes that it refers to. */
    spc_error *(*build)(void *index, void *context, size_t *size);
    /* Frees the struct too. It also receives one whose building failed. */
    void (*destroy)(void *index);
} spc_index_type;

/*
 * Gives an index, which the first caller builds while the others wait. Failures are not kept. Once
 * it is built, this takes no lock.
 */
spc_error *spc_cached_file_index(spc_cached_file *file, const spc_index_type *type, void *context,
                                 void **out);

/* Counts memory that an index has taken since it was built. */
void spc_cached_file_charge(spc_cached_file *file, spc_index_kind kind, size_t size);

#endif
