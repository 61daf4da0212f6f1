/* Where separate debug files and their dwz supplements are sought. */
#include "base/text.h"
#include "binaries/roots.h"
#include "binaries/search.h"

#include <stdio.h>
#include <zlib.h>

#define CHECKSUM_BLOCK_SIZE ((size_t)1 << 20)

static spc_error *build_checksum(void *index, void *context, size_t *size)
{
    const spc_cached_file *file = context;
    uint32_t *checksum = index;
    uint8_t *block = malloc(CHECKSUM_BLOCK_SIZE);
    spc_error *error = block ? NULL : spc_no_memory();
    uint64_t file_size = (uint64_t)file->status.st_size;
    for (uint64_t at = 0; !error && at < file_size; at += CHECKSUM_BLOCK_SIZE) {
        size_t count = (size_t)SPC_MIN(file_size - at, CHECKSUM_BLOCK_SIZE);
        error = spc_cached_file_read(file, at, block, count);
        if (!error)
            *checksum = (uint32_t)crc32_z(*checksum, block, count);
    }
    free(block);
    *size = sizeof *checksum;
    return error;
}

static spc_error *belongs_to(const spc_binary *binary, spc_binary *candidate, bool *belongs)
{
    static const spc_index_type type = {SPC_INDEX_CHECKSUM, sizeof(uint32_t), build_checksum, free};
    *belongs = spc_build_id_matches(&binary->build_id, &candidate->build_id);
    if (!binary->debug_link || (binary->build_id.size && candidate->build_id.size))
        return NULL;
    void *checksum;
    SPC_TRY(spc_cached_file_index(candidate->file, &type, candidate->file, &checksum));
    *belongs = *(uint32_t *)checksum == binary->debug_link_checksum;
    return NULL;
}

static spc_error *judge_debug_file(spc_search *search, const char *path, const struct stat *status)
{
    spc_located *located = search->context;
    spc_binary *candidate;
    spc_error *error = spc_search_open_binary(search, path, status, &candidate);
    /* Any file may share a binary's name; only damaged ELF is worth a word. */
    if (error)
        return spc_error_code(error) == SPC_ERROR_CORRUPT ? error : spc_error_keep_fatal(error);
    bool has_dwarf = spc_binary_has_dwarf(candidate), belongs;
    if (spc_is_same_file(status, &located->binary->file->status) ||
        (!has_dwarf && (located->debug_file || !spc_binary_section_of_type(candidate, SHT_SYMTAB))))
        return NULL;
    SPC_TRY(belongs_to(located->binary, candidate, &belongs));
    if (belongs)
        located->debug_file = candidate;
    if (belongs && has_dwarf)
        search->found = path;
    return NULL;
}

static void search_by_link(spc_search *search, const char *binary_path, const char *link)
{
    int length = (int)(spc_base_name(binary_path) - binary_path);
    spc_search_try(search, "%.*s%s", length, binary_path, link);
    spc_search_try(search, "%.*s.debug/%s", length, binary_path, link);
    if (*binary_path != '/')
        return;
    SPC_VEC_EACH (folder, &search->finder->options->debug_dirs)
        spc_search_try(search, "%s%.*s%s", *folder, length, binary_path, link);
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "/usr/lib/debug%.*s%s", length, binary_path, link) >= PATH_MAX)
        return;
    spc_search_symfs(search, path);
    spc_search_try(search, "%s", path);
}

static void search_by_name(spc_search *search, const spc_located *located, const char *name)
{
    spc_search_folders(search, &search->finder->options->debug_dirs, name);
    search_by_link(search, located->binary->file->path, name);
    if (*located->path == '/')
        search_by_link(search, located->path, name);
    spc_search_beside_recording(search, name);
}

spc_error *spc_search_debug_file(spc_finder *finder, spc_located *located)
{
    const spc_binary *binary = located->binary;
    if (spc_binary_has_dwarf(binary)) {
        located->debug_file = located->binary;
        return NULL;
    }
    if (!binary->build_id.size && !binary->debug_link)
        return NULL;
    const char *name = spc_base_name(located->path);
    const char *usual_name = spc_arena_printf(&located->arena, "%s.debug", name);
    if (!usual_name)
        return spc_no_memory();
    spc_search search = {finder, &located->arena, judge_debug_file, located,
                         .origin = binary->file->path};
    spc_search_build_id_trees(&search, &binary->build_id, ".debug");
    if (binary->debug_link)
        search_by_name(&search, located, spc_base_name(binary->debug_link));
    search_by_name(&search, located, usual_name);
    search_by_name(&search, located, name);
    spc_search_perf_caches(&search, &binary->build_id, "debug");
    spc_search_perf_caches(&search, &binary->build_id, "elf");
    spc_search_debuginfod(&search, &binary->build_id, SPC_DOWNLOAD_DEBUG_FILE);
    located->debug_problem = !search.found && search.problem_is_damage ? search.problem : NULL;
    return spc_search_finish(&search, NULL);
}

struct supplement {
    const spc_build_id *id;
    spc_binary *file;
};

static spc_error *judge_supplement(spc_search *search, const char *path, const struct stat *status)
{
    struct supplement *wanted = search->context;
    spc_binary *candidate;
    SPC_TRY(spc_search_open_binary(search, path, status, &candidate));
    if (spc_build_id_matches(wanted->id, &candidate->build_id)) {
        wanted->file = candidate;
        search->found = path;
    }
    return NULL;
}

static void search_for_supplement(spc_search *search, const spc_binary *debug_file)
{
    const spc_text_list *debug_dirs = &search->finder->options->debug_dirs;
    const char *link = debug_file->supplement, *path = debug_file->file->path;
    /* A relative link starts from the file itself, not from a .build-id link to it. */
    char real_path[PATH_MAX];
    if (!spc_root_length(path) && realpath(path, real_path))
        path = real_path;
    if (*link == '/')
        spc_search_symfs(search, link);
    spc_search_beside(search, path, link);
    spc_search_beside(search, path, spc_base_name(link));
    spc_search_build_id_trees(search, &debug_file->supplement_id, ".debug");
    const char *below_debug_folder = strstr(link, "/.dwz/");
    spc_search_folders(search, debug_dirs, below_debug_folder ? below_debug_folder : link);
    spc_search_folders(search, debug_dirs, spc_base_name(link));
    spc_search_beside_recording(search, spc_base_name(link));
    spc_search_debuginfod(search, &debug_file->supplement_id, SPC_DOWNLOAD_DEBUG_FILE);
}

spc_error *spc_finder_supplement(spc_finder *finder, const spc_binary *debug_file, spc_binary **out)
{
    struct supplement wanted = {&debug_file->supplement_id, NULL};
    spc_arena arena = {0};
    spc_search search = {finder, &arena, judge_supplement, &wanted,
                         .origin = debug_file->file->path};
    search_for_supplement(&search, debug_file);
    spc_arena_free(&arena);
    *out = wanted.file;
    return spc_search_finish(&search, NULL);
}
