/* Names code in anonymous memory from perf maps: a process's own, then its ancestors'. */
#include "symbols/jit/perf_map.h"
#include "symbols/naming.h"

#include <inttypes.h>
#include <stdio.h>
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

static spc_error *read_map(struct namer *namer, spc_naming *owner, int fd)
{
    const waiting_list *waiting = &namer->waiting[owner->id];
    namer->addresses.count = 0;
    for (uint32_t i = 0; i < waiting->count; i++)
        SPC_TRY(SPC_VEC_PUSH(&namer->addresses, (spc_span){waiting->items[i].site->offset, 1, i}));
    SPC_TRY(spc_spans_sort(&namer->addresses));
    SPC_TRY(SPC_VEC_RESIZE(&namer->entries, waiting->count));
    SPC_TRY(spc_perf_map_resolve(fd, &namer->addresses, &owner->arena, namer->entries.items));
    for (size_t i = 0; i < waiting->count; i++) {
        const spc_perf_map_entry *entry = &namer->entries.items[i];
        const struct waiting *asker = &waiting->items[namer->addresses.items[i].value];
        if (!entry->name)
            continue;
        spc_site_set_function(asker->site, entry->name, SPC_ORIGIN_PERF_MAP,
                              asker->site->offset - entry->start, entry->size);
        SPC_TRY(spc_site_interpret_jit_name(asker->site, &owner->arena));
        if (!asker->naming->status.file) {
            asker->naming->status.file = owner->status.file;
            asker->naming->status.match = owner->status.match;
        }
    }
    return NULL;
}

static spc_error *consult_map(struct namer *namer, spc_naming *owner)
{
    char path[40];
    snprintf(path, sizeof path, "/tmp/perf-%" PRId32 ".map", spc_naming_module(owner)->pid);
    int fd;
    SPC_TRY(spc_finder_open_jit_file(owner->finder, path, &owner->arena, &owner->status, &fd));
    if (fd < 0)
        return NULL;
    spc_error *error = read_map(namer, owner, fd);
    close(fd);
    return spc_error_keep_fatal(error);
}

static spc_error *name_waiting_sites(struct namer *namer, spc_naming *owner)
{
    waiting_list *waiting = &namer->waiting[owner->id];
    SPC_TRY(spc_check_cancel(owner->finder->options));
    if (owns_its_map(namer, owner))
        SPC_TRY(consult_map(namer, owner));
    uint32_t parent = spc_naming_module(owner)->inherited_from;
    if (parent < owner->id && is_anonymous(&namer->namings[parent])) {
        SPC_VEC_EACH (asker, waiting)
            if (!asker->site->name)
                SPC_TRY(SPC_VEC_PUSH(&namer->waiting[parent], *asker));
    }
    SPC_VEC_FREE(waiting);
    return NULL;
}

static bool has_named(const spc_naming *naming)
{
    for (size_t i = 0; i < naming->site_count; i++)
        if (naming->sites[i].name)
            return true;
    return false;
}

static spc_error *warn_of_no_names(const struct namer *namer, spc_naming *naming)
{
    static const char advice[] = "have the runtime write one (node --perf-basic-prof, python -X "
                                 "perf), and give its folder with --jit-dir";
    const char *code = SPC_WARN_MISSING_JIT_SYMBOLS;
    int32_t pid = spc_naming_module(naming)->pid;
    if (has_named(naming) || !spc_naming_has_unnamed(naming))
        return NULL;
    if (naming->status.file)
        return spc_naming_warn(naming, code, "check that the recorded process wrote that file",
                               "%s names none of the sampled code", naming->status.file);
    if (naming->status.cause)
        return spc_naming_warn(naming, code,
                               "if it is the recorded process's, give it with --jit-dir", "%s",
                               naming->status.cause);
    if (!owns_its_map(namer, naming))
        return spc_naming_warn(naming, code, "record with -k mono and a jitdump, which has times",
                               "a perf map describes only the last program that had pid %" PRId32,
                               pid);
    return spc_naming_warn(naming, code, advice,
                           "the file was not found, so JIT code has no names");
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
    for (size_t i = 0; i < count; i++)
        if (is_anonymous(&namer->namings[i]))
            SPC_TRY(warn_of_no_names(namer, &namer->namings[i]));
    return NULL;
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
    SPC_VEC_FREE(&namer.addresses);
    SPC_VEC_FREE(&namer.entries);
    return error;
}
