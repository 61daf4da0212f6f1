#include "symbols/jit/map_copies.h"

#include "base/file.h"
#include "spool/model.h"
#include "symbols/jit/perf_map.h"

#include <unistd.h>

struct tally {
    size_t sampled, named;
};

struct matcher {
    const spc_spans *addresses;
    spc_map_seeker *seekers;
    size_t count;
    struct tally *tallies;
    spc_perf_map_entry *entries;
};

/* Some runtimes list only a part of their code, but a stranger's map holds next to none of it. */
static bool fits(const struct tally *tally)
{
    return tally->named && tally->named * 4 >= tally->sampled;
}

static spc_error *count_names(struct matcher *matcher, int fd)
{
    const spc_spans *addresses = matcher->addresses;
    spc_arena names = {0};
    spc_error *error = spc_perf_map_resolve(fd, addresses, &names, matcher->entries);
    for (size_t i = 0; !error && i < addresses->count; i++) {
        struct tally *tally = &matcher->tallies[addresses->items[i].value];
        tally->sampled++;
        tally->named += matcher->entries[i].name != NULL;
    }
    spc_arena_free(&names);
    return spc_error_keep_fatal(error);
}

static bool fits_an_ancestor(const struct matcher *matcher, size_t index)
{
    const spc_map_seeker *seekers = matcher->seekers;
    for (uint32_t i = seekers[index].ancestor; i != SPC_NONE; i = seekers[i].ancestor)
        if (fits(&matcher->tallies[i]))
            return true;
    return false;
}

/* A parent's map also fits the children that run its code, so they are no rivals for it. */
static void note_fits(struct matcher *matcher, const char *path)
{
    size_t fitted = 0;
    for (size_t i = 0; i < matcher->count; i++)
        fitted += fits(&matcher->tallies[i]) && !fits_an_ancestor(matcher, i);
    for (size_t i = 0; i < matcher->count; i++) {
        spc_map_seeker *seeker = &matcher->seekers[i];
        if (!fits(&matcher->tallies[i]))
            continue;
        if (seeker->fit_count < SPC_COUNT(seeker->fits))
            seeker->fits[seeker->fit_count] = path;
        seeker->fit_count++;
        seeker->is_shared |= fitted > 1;
    }
}

static spc_error *try_map(struct matcher *matcher, const char *path)
{
    struct stat status;
    int fd = spc_file_open_regular(path, &status);
    if (fd < 0)
        return NULL;
    memset(matcher->tallies, 0, matcher->count * sizeof *matcher->tallies);
    spc_error *error = count_names(matcher, fd);
    close(fd);
    note_fits(matcher, path);
    return error;
}

spc_error *spc_match_map_copies(const spc_text_list *paths, const spc_spans *addresses,
                                spc_map_seeker *seekers, size_t count, const spc_options *options)
{
    struct matcher matcher = {addresses, seekers, count, calloc(count + 1, sizeof(struct tally)),
                              calloc(addresses->count + 1, sizeof(spc_perf_map_entry))};
    spc_error *error = matcher.tallies && matcher.entries ? NULL : spc_no_memory();
    for (size_t i = 0; !error && i < paths->count; i++) {
        error = spc_check_cancel(options);
        if (!error)
            error = try_map(&matcher, paths->items[i]);
    }
    free(matcher.tallies);
    free(matcher.entries);
    return error;
}
