/*
 * Names code in anonymous memory from perf maps: a process's own, then its ancestors', and if they
 * name nothing, a copy in a --jit-dir that fits its addresses.
 */
#include "base/file.h"
#include "binaries/find_jit.h"
#include "symbols/jit/map_advice.h"
#include "symbols/jit/perf_map.h"

#include <inttypes.h>
#include <unistd.h>

struct waiting {
    spc_naming *naming;
    spc_site *site;
};

typedef SPC_VEC(struct waiting) waiting_list;

struct namer {
    spc_naming *namings;
    waiting_list *waiting; /* For each module, the sites that its map is to be asked about. */
    spc_map latest_of_pid;
    spc_spans addresses;
    SPC_VEC(spc_perf_map_entry) entries;
    spc_map pids_with_maps; /* Those whose own map named something. */
    spc_map process_of_pid;
    SPC_VEC(spc_map_seeker) seekers;
    spc_map seeker_of_pid;
    spc_text_list copies;
};

static bool is_anonymous(const spc_naming *naming)
{
    return spc_naming_module(naming)->kind == SPC_MODULE_ANONYMOUS;
}

static spc_error *enlist(struct namer *namer, spc_naming *naming)
{
    const spc_module_def *module = spc_naming_module(naming);
    uint32_t latest = spc_map_get(&namer->latest_of_pid, (uint32_t)module->pid);
    if (latest == SPC_NONE || spc_naming_module(&namer->namings[latest])->image <= module->image)
        SPC_TRY(spc_map_set(&namer->latest_of_pid, (uint32_t)module->pid, naming->id));
    for (size_t i = 0; i < naming->site_count; i++)
        SPC_TRY(
            SPC_VEC_PUSH(&namer->waiting[naming->id], (struct waiting){naming, &naming->sites[i]}));
    naming->status.was_sought = true;
    return NULL;
}

/* A map has no times, so it can only be taken to describe the last program that had its pid. */
static bool owns_its_map(const struct namer *namer, const spc_naming *naming)
{
    const spc_module_def *module = spc_naming_module(naming);
    uint32_t latest = spc_map_get(&namer->latest_of_pid, (uint32_t)module->pid);
    return module->pid > 0 && spc_naming_module(&namer->namings[latest])->image == module->image;
}

static spc_error *sort_addresses(struct namer *namer, const spc_naming *owner)
{
    const waiting_list *waiting = &namer->waiting[owner->id];
    namer->addresses.count = 0;
    for (uint32_t i = 0; i < waiting->count; i++)
        SPC_TRY(SPC_VEC_PUSH(&namer->addresses, (spc_span){waiting->items[i].site->offset, 1, i}));
    return spc_spans_sort(&namer->addresses);
}

static spc_error *read_map(struct namer *namer, spc_naming *owner, int fd)
{
    const waiting_list *waiting = &namer->waiting[owner->id];
    size_t named = 0, reused = 0;
    SPC_TRY(SPC_VEC_RESIZE(&namer->entries, waiting->count));
    SPC_TRY(spc_perf_map_resolve(fd, &namer->addresses, &owner->arena, namer->entries.items));
    for (size_t i = 0; i < waiting->count; i++) {
        const spc_perf_map_entry *entry = &namer->entries.items[i];
        const struct waiting *asker = &waiting->items[namer->addresses.items[i].value];
        if (!entry->name)
            continue;
        named++;
        reused += entry->is_reused;
        spc_site_set_function(asker->site, entry->name, SPC_ORIGIN_PERF_MAP,
                              asker->site->offset - entry->start, entry->size);
        SPC_TRY(spc_site_interpret_jit_name(asker->site, &owner->arena));
        if (!asker->naming->status.file) {
            asker->naming->status.file = owner->status.file;
            asker->naming->status.match = owner->status.match;
        }
    }
    const uint32_t pid = (uint32_t)spc_naming_module(owner)->pid;
    SPC_TRY(spc_warn_of_reuse(owner, reused, named));
    return named ? spc_map_set(&namer->pids_with_maps, pid, 0) : NULL;
}

static spc_error *read_and_close(struct namer *namer, spc_naming *owner, int fd)
{
    if (fd < 0)
        return NULL;
    spc_error *error = read_map(namer, owner, fd);
    close(fd);
    return spc_error_keep_fatal(error);
}

static spc_error *consult_map(struct namer *namer, spc_naming *owner)
{
    spc_jit_file file = {&owner->arena, &owner->status};
    SPC_TRY(sort_addresses(namer, owner));
    SPC_TRY(spc_finder_open_perf_map(owner->finder, spc_naming_module(owner)->pid,
                                     &namer->addresses, &file));
    return read_and_close(namer, owner, file.fd);
}

static spc_naming *parent_of(const struct namer *namer, const spc_naming *naming)
{
    const uint32_t parent = spc_naming_module(naming)->inherited_from;
    return parent < naming->id && is_anonymous(&namer->namings[parent]) ? &namer->namings[parent]
                                                                        : NULL;
}

/* What is still unnamed moves on to the parent. */
static spc_error *pass_on(struct namer *namer, const spc_naming *owner)
{
    waiting_list *waiting = &namer->waiting[owner->id];
    const spc_naming *parent = parent_of(namer, owner);
    SPC_VEC_EACH (asker, waiting)
        if (parent && !asker->site->name)
            SPC_TRY(SPC_VEC_PUSH(&namer->waiting[parent->id], *asker));
    SPC_VEC_FREE(waiting);
    return NULL;
}

static spc_error *name_waiting_sites(struct namer *namer, spc_naming *owner)
{
    SPC_TRY(spc_check_cancel(owner->finder->options));
    if (owns_its_map(namer, owner))
        SPC_TRY(consult_map(namer, owner));
    return pass_on(namer, owner);
}

static bool has_named(const spc_naming *naming)
{
    for (size_t i = 0; i < naming->site_count; i++)
        if (naming->sites[i].name)
            return true;
    return false;
}

static bool has_map(const struct namer *namer, int32_t pid)
{
    return spc_map_get(&namer->pids_with_maps, (uint32_t)pid) != SPC_NONE;
}

static spc_map_seeker *seeker_of(const struct namer *namer, const spc_naming *naming)
{
    uint32_t index = spc_map_get(&namer->seeker_of_pid, (uint32_t)spc_naming_module(naming)->pid);
    return index != SPC_NONE && owns_its_map(namer, naming) ? &namer->seekers.items[index] : NULL;
}

static spc_map_seeker describe_seeker(const struct namer *namer, const spc_naming *naming)
{
    const int32_t pid = spc_naming_module(naming)->pid;
    spc_map_seeker seeker = {pid, pid, SPC_NONE};
    while ((naming = parent_of(namer, naming))) {
        const spc_map_seeker *ancestor = seeker_of(namer, naming);
        if (ancestor) {
            seeker.ancestor = (uint32_t)(ancestor - namer->seekers.items);
            seeker.first_pid = ancestor->first_pid;
            break;
        }
        seeker.first_pid = spc_naming_module(naming)->pid;
    }
    return seeker;
}

/* Each process seeks by its own samples: forked ones may put different code at one address. */
static spc_error *enlist_seeker(struct namer *namer, spc_naming *naming)
{
    const int32_t pid = spc_naming_module(naming)->pid;
    for (spc_site *site = naming->sites; site < naming->sites + naming->site_count; site++)
        if (!site->name)
            SPC_TRY(SPC_VEC_PUSH(&namer->waiting[naming->id], (struct waiting){naming, site}));
    if (!naming->site_count || !owns_its_map(namer, naming) || has_map(namer, pid) ||
        has_named(naming))
        return NULL;
    if (spc_map_get(&namer->seeker_of_pid, (uint32_t)pid) == SPC_NONE) {
        const spc_map_seeker seeker = describe_seeker(namer, naming);
        SPC_TRY(SPC_VEC_PUSH(&namer->seekers, seeker));
        SPC_TRY(
            spc_map_add(&namer->seeker_of_pid, (uint32_t)pid, (uint32_t)namer->seekers.count - 1));
    }
    uint32_t index = spc_map_get(&namer->seeker_of_pid, (uint32_t)pid);
    for (size_t i = 0; i < naming->site_count; i++)
        SPC_TRY(SPC_VEC_PUSH(&namer->addresses, (spc_span){naming->sites[i].offset, 1, index}));
    return NULL;
}

/* A map that named the code of the process with its pid is that one's, and is left out. */
static spc_error *list_copies(struct namer *namer)
{
    spc_naming *any = namer->namings;
    while (!is_anonymous(any))
        any++;
    SPC_TRY(spc_finder_list_perf_maps(any->finder, &any->arena, &namer->copies));
    size_t kept = 0;
    SPC_VEC_EACH (path, &namer->copies)
        if (!has_map(namer, spc_pid_in_name(*path, "perf-", ".map")))
            namer->copies.items[kept++] = *path;
    namer->copies.count = kept;
    return NULL;
}

static spc_error *use_copy(struct namer *namer, spc_naming *owner)
{
    const spc_map_seeker *seeker = seeker_of(namer, owner);
    if (!seeker || !seeker->fit_count)
        return pass_on(namer, owner);
    if (!spc_map_seeker_has_match(seeker))
        return NULL;
    owner->status.file = seeker->fits[0];
    owner->status.match = SPC_MATCH_UNVERIFIED;
    owner->status.cause = NULL;
    SPC_TRY(sort_addresses(namer, owner));
    struct stat status;
    SPC_TRY(read_and_close(namer, owner, spc_file_open_regular(seeker->fits[0], &status)));
    return pass_on(namer, owner);
}

static spc_error *consult_copies(struct namer *namer, size_t count)
{
    namer->addresses.count = 0;
    for (size_t i = 0; i < count; i++)
        if (is_anonymous(&namer->namings[i]))
            SPC_TRY(enlist_seeker(namer, &namer->namings[i]));
    if (!namer->seekers.count)
        return NULL;
    SPC_TRY(list_copies(namer));
    SPC_TRY(spc_spans_sort(&namer->addresses));
    SPC_TRY(spc_match_map_copies(&namer->copies, &namer->addresses, namer->seekers.items,
                                 namer->seekers.count, namer->namings->finder->options));
    for (size_t i = count; i-- > 0;)
        if (namer->waiting[i].count)
            SPC_TRY(use_copy(namer, &namer->namings[i]));
    return NULL;
}

static spc_error *warn_of_no_names(const struct namer *namer, spc_naming *naming,
                                   spc_runtime by_libraries)
{
    const spc_model *model = naming->model;
    const int32_t pid = spc_naming_module(naming)->pid;
    if (has_named(naming) || !spc_naming_has_unnamed(naming))
        return NULL;
    if (!owns_its_map(namer, naming))
        return spc_naming_warn(naming, SPC_WARN_MISSING_JIT_SYMBOLS,
                               "record with -k mono and a jitdump, which has times",
                               "a perf map describes only the last program that had pid %" PRId32,
                               pid);
    const spc_map_seeker *seeker = seeker_of(namer, naming);
    if (seeker && seeker->fit_count && !spc_map_seeker_has_match(seeker))
        return spc_warn_of_ambiguous_map(naming, seeker);
    uint32_t process = spc_map_get(&namer->process_of_pid, (uint32_t)pid);
    spc_runtime runtime = process == SPC_NONE
                              ? SPC_RUNTIME_UNKNOWN
                              : spc_runtime_of_process(model, &model->processes.items[process]);
    return spc_warn_of_missing_map(naming, runtime ? runtime : by_libraries);
}

static spc_error *warn_of_all(struct namer *namer, size_t count)
{
    const spc_model *model = namer->namings->model;
    for (uint32_t i = 0; i < model->processes.count; i++)
        SPC_TRY(spc_map_set(&namer->process_of_pid, (uint32_t)model->processes.items[i].pid, i));
    const spc_runtime by_libraries = spc_runtime_of_libraries(model);
    for (size_t i = 0; i < count; i++)
        if (is_anonymous(&namer->namings[i]))
            SPC_TRY(warn_of_no_names(namer, &namer->namings[i], by_libraries));
    return NULL;
}

static spc_error *name_all(struct namer *namer, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_anonymous(&namer->namings[i]))
            SPC_TRY(enlist(namer, &namer->namings[i]));
    /* Children come after their parents, so each map is read once. */
    for (size_t i = count; i-- > 0;)
        if (namer->waiting[i].count)
            SPC_TRY(name_waiting_sites(namer, &namer->namings[i]));
    if (namer->namings->finder->options->jit_dirs.count)
        SPC_TRY(consult_copies(namer, count));
    return warn_of_all(namer, count);
}

spc_error *spc_name_anonymous(spc_naming *namings, size_t count)
{
    struct namer namer = {namings, calloc(count, sizeof(waiting_list))};
    if (!namer.waiting)
        return spc_no_memory();
    spc_error *error = name_all(&namer, count);
    for (size_t i = 0; i < count; i++)
        SPC_VEC_FREE(&namer.waiting[i]);
    free(namer.waiting);
    spc_map_free(&namer.latest_of_pid);
    spc_map_free(&namer.pids_with_maps);
    spc_map_free(&namer.process_of_pid);
    spc_map_free(&namer.seeker_of_pid);
    SPC_VEC_FREE(&namer.seekers);
    SPC_VEC_FREE(&namer.copies);
    SPC_VEC_FREE(&namer.addresses);
    SPC_VEC_FREE(&namer.entries);
    return error;
}
