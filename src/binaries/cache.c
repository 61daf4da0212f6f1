#include "binaries/cache.h"

#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_BOUND ((size_t)1 << 30)
#define BUCKETS 4096

struct spc_cache {
    pthread_mutex_t lock;
    size_t bound;
    size_t idle_size;
    spc_cached_file *oldest, *newest; /* The files that nobody uses. */
    spc_cached_file *buckets[BUCKETS];
};

static spc_cached_file *create_file(const char *path, const char *alias)
{
    spc_cached_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    for (size_t i = 0; i < SPC_INDEX_COUNT; i++)
        pthread_mutex_init(&file->slots[i].lock, NULL);
    if ((file->path = strdup(path)) && (file->alias = strdup(alias)))
        return file;
    spc_cached_file_destroy(file);
    return NULL;
}

spc_error *spc_cached_file_create(const char *name, const void *bytes, size_t size,
                                  spc_cached_file **out)
{
    spc_cached_file *file = create_file(name, name);
    if (!file || !(file->memory = malloc(size + 1))) {
        spc_cached_file_destroy(file);
        return spc_no_memory();
    }
    if (size)
        memcpy(file->memory, bytes, size);
    file->status.st_size = (off_t)size;
    *out = file;
    return NULL;
}

void spc_cached_file_destroy(spc_cached_file *file)
{
    if (!file)
        return;
    for (size_t i = SPC_INDEX_COUNT; i-- > 0;) {
        spc_attachment *index = &file->slots[i].index;
        if (index->data && index->destroy)
            index->destroy(index->data);
        pthread_mutex_destroy(&file->slots[i].lock);
    }
    free(file->memory);
    free(file->path);
    free(file->alias);
    free(file);
}

/* Not the change time, which moves when perf links a file into its build-id cache. */
bool spc_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

spc_error *spc_cached_file_open(const spc_cached_file *file, int *fd)
{
    struct stat status;
    *fd = spc_file_open_regular(file->path, &status);
    if (*fd < 0)
        return spc_fail_errno(errno, "cannot open it");
    if (spc_is_same_file(&status, &file->status))
        return NULL;
    close(*fd);
    *fd = -1;
    return spc_fail(SPC_ERROR_IO, "it changed while it was being read");
}

spc_error *spc_cached_file_read(const spc_cached_file *file, uint64_t offset, void *data,
                                size_t size)
{
    uint64_t file_size = (uint64_t)file->status.st_size;
    if (offset > file_size || size > file_size - offset)
        return spc_fail(SPC_ERROR_CORRUPT, "it is cut short");
    if (file->memory) {
        memcpy(data, file->memory + offset, size);
        return NULL;
    }
    int fd;
    SPC_TRY(spc_cached_file_open(file, &fd));
    spc_error *error = spc_file_read_at(fd, offset, data, size);
    close(fd);
    return error;
}

static spc_error *build_index(const spc_index_type *type, void *context, spc_attachment *out)
{
    spc_attachment index = {calloc(1, type->struct_size), type->destroy, 0};
    if (!index.data)
        return spc_no_memory();
    spc_error *error = type->build(index.data, context, &index.size);
    if (error) {
        type->destroy(index.data);
        return error;
    }
    out->destroy = index.destroy;
    __atomic_fetch_add(&out->size, index.size, __ATOMIC_RELAXED);
    __atomic_store_n(&out->data, index.data, __ATOMIC_RELEASE);
    return NULL;
}

spc_error *spc_cached_file_index(spc_cached_file *file, const spc_index_type *type, void *context,
                                 void **out)
{
    spc_index_slot *slot = &file->slots[type->kind];
    *out = __atomic_load_n(&slot->index.data, __ATOMIC_ACQUIRE);
    if (*out)
        return NULL;
    pthread_mutex_lock(&slot->lock);
    spc_error *error = slot->index.data ? NULL : build_index(type, context, &slot->index);
    *out = slot->index.data;
    pthread_mutex_unlock(&slot->lock);
    return error;
}

void spc_cached_file_charge(spc_cached_file *file, spc_index_kind kind, size_t size)
{
    __atomic_fetch_add(&file->slots[kind].index.size, size, __ATOMIC_RELAXED);
}

spc_error *spc_cache_create(size_t max_bytes, spc_cache **out)
{
    spc_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return spc_no_memory();
    pthread_mutex_init(&cache->lock, NULL);
    cache->bound = max_bytes ? max_bytes : DEFAULT_BOUND;
    *out = cache;
    return NULL;
}

static spc_cached_file **bucket_of(spc_cache *cache, const char *path)
{
    return &cache->buckets[spc_hash_bytes(path, strlen(path)) % BUCKETS];
}

static void leave_idle_list(spc_cache *cache, spc_cached_file *file)
{
    *(file == cache->oldest ? &cache->oldest : &file->older->newer) = file->newer;
    *(file == cache->newest ? &cache->newest : &file->newer->older) = file->older;
    cache->idle_size -= file->idle_size;
}

static void join_idle_list(spc_cache *cache, spc_cached_file *file)
{
    file->idle_size = sizeof *file + strlen(file->path);
    for (size_t i = 0; i < SPC_INDEX_COUNT; i++)
        file->idle_size += file->slots[i].index.size;
    cache->idle_size += file->idle_size;
    file->older = cache->newest;
    file->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = file;
    cache->newest = file;
}

static void evict_down_to(spc_cache *cache, size_t bound)
{
    for (spc_cached_file *file = cache->oldest, *next; file && cache->idle_size > bound;
         file = next) {
        next = file->newer;
        leave_idle_list(cache, file);
        spc_cached_file **link = bucket_of(cache, file->path);
        while (*link != file)
            link = &(*link)->next_in_bucket;
        *link = file->next_in_bucket;
        spc_cached_file_destroy(file);
    }
}

void spc_cache_destroy(spc_cache *cache)
{
    if (!cache)
        return;
    evict_down_to(cache, 0);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static spc_cached_file *find_or_add(spc_cache *cache, const char *path, const char *alias,
                                    const struct stat *status)
{
    spc_cached_file **bucket = bucket_of(cache, path), *file;
    for (file = *bucket; file; file = file->next_in_bucket) {
        if (spc_is_same_file(&file->status, status) && strcmp(file->path, path) == 0 &&
            strcmp(file->alias, alias) == 0) {
            if (file->users++ == 0)
                leave_idle_list(cache, file);
            return file;
        }
    }
    file = create_file(path, alias);
    if (file) {
        file->status = *status;
        file->users = 1;
        file->next_in_bucket = *bucket;
        *bucket = file;
    }
    return file;
}

spc_error *spc_cache_acquire(spc_cache *cache, const char *path, const struct stat *status,
                             spc_cached_file **out)
{
    return spc_cache_acquire_as(cache, path, path, status, out);
}

spc_error *spc_cache_acquire_as(spc_cache *cache, const char *path, const char *alias,
                                const struct stat *status, spc_cached_file **out)
{
    pthread_mutex_lock(&cache->lock);
    *out = find_or_add(cache, path, alias, status);
    pthread_mutex_unlock(&cache->lock);
    return *out ? NULL : spc_no_memory();
}

void spc_cache_release(spc_cache *cache, spc_cached_file *file)
{
    pthread_mutex_lock(&cache->lock);
    if (--file->users == 0) {
        join_idle_list(cache, file);
        evict_down_to(cache, cache->bound);
    }
    pthread_mutex_unlock(&cache->lock);
}
