/* Names kernel code, from a table that can be shown to be the recorded kernel's. */
#include "base/text.h"
#include "binaries/host.h"
#include "binaries/symtab.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/naming.h"

#include <limits.h>

#define RUNNING_TABLE "/proc/kallsyms"

static const char advice[] = "convert on the recording machine, or give a copy of its "
                             "/proc/kallsyms with --kallsyms or its kernel with --vmlinux";
static const char advice_when_hidden[] =
    "record and convert as root, or after `sysctl kernel.kptr_restrict=0 "
    "kernel.perf_event_paranoid=1`";

struct wanted {
    const spc_module_def *kernel;
    const spc_module_def *module; /* A kernel module to be named, or NULL for the kernel itself. */
    char module_name[NAME_MAX + 1];
    /* What is known of the next table to be tried. */
    spc_match match;
    bool needs_same_address;

    const spc_kallsyms *table;
    uint64_t bias; /* What turns an offset into an address of the table. */
    uint32_t owner;
    bool saw_hidden_table, saw_other_kernel;
    const char *problem; /* Why a file was of no use, or NULL. */
};

static bool has_reference(const spc_module_def *kernel)
{
    return *kernel->reference_symbol && kernel->map_start;
}

static bool is_hidden(const spc_module_def *kernel)
{
    return *kernel->reference_symbol && !kernel->map_start;
}

/*
 * perf ends the kernel's mapping at _etext or _edata. Older versions ended it at the first module,
 * far above and on a page boundary, or nowhere.
 */
static bool has_other_size(const spc_module_def *kernel, const uint64_t *landmarks, uint64_t start)
{
    uint64_t etext = landmarks[SPC_LANDMARK_ETEXT], edata = landmarks[SPC_LANDMARK_EDATA];
    uint64_t size = kernel->map_size;
    if (!size || size > UINT32_MAX / 8 || etext <= start || start + size == etext ||
        start + size == edata)
        return false;
    return size < (etext - start) / 4 * 5 || (edata && (start + size) % SPC_SMALLEST_PAGE);
}

/* Gives the address that a table or a vmlinux has for the start of the recorded mapping. */
static spc_error *find_start(struct wanted *wanted, const uint64_t *landmarks, bool is_proven,
                             uint64_t *start)
{
    const spc_module_def *kernel = wanted->kernel;
    *start = kernel->map_start;
    if (!has_reference(kernel))
        return NULL;
    spc_landmark reference = spc_landmark_named(kernel->reference_symbol);
    if (reference == SPC_LANDMARK_COUNT || !landmarks[reference])
        return spc_fail(SPC_ERROR_CORRUPT, "it lacks the symbol %s", kernel->reference_symbol);
    *start = landmarks[reference];
    if ((*start - kernel->map_start) % SPC_SMALLEST_PAGE == 0 &&
        (is_proven || !has_other_size(kernel, landmarks, *start)))
        return NULL;
    wanted->saw_other_kernel = true;
    return spc_fail(SPC_ERROR_CORRUPT, "it describes another kernel");
}

/* Modules move by whole pages from load to load, and their code begins in their first page. */
static spc_error *align_with_module(struct wanted *wanted, const spc_kallsyms *table)
{
    wanted->owner = spc_kallsyms_owner(table, wanted->module_name);
    wanted->bias = wanted->module->map_start;
    if (!wanted->owner ||
        table->module_starts.items[wanted->owner - 1] - wanted->bias >= SPC_SMALLEST_PAGE)
        return spc_fail(SPC_ERROR_CORRUPT, "it does not have the module at the recorded address");
    return NULL;
}

static spc_error *judge(spc_search *search, const char *path, const struct stat *status)
{
    struct wanted *wanted = search->context;
    spc_cached_file *file;
    const spc_kallsyms *table;
    SPC_TRY(spc_search_open(search, path, status, &file));
    SPC_TRY(spc_kallsyms_of(file, &table));
    if (!table->symbols.count) {
        wanted->saw_hidden_table |= table->has_hidden_addresses;
        return spc_fail(SPC_ERROR_CORRUPT, "%s",
                        table->has_hidden_addresses ? "its addresses are all zero"
                                                    : "it is not in the format of kallsyms");
    }
    SPC_TRY(
        find_start(wanted, table->landmarks, wanted->match == SPC_MATCH_BUILD_ID, &wanted->bias));
    if (wanted->bias != wanted->kernel->map_start && (wanted->needs_same_address || wanted->module))
        return spc_fail(SPC_ERROR_CORRUPT, "it describes another boot");
    if (wanted->module)
        SPC_TRY(align_with_module(wanted, table));
    wanted->table = table;
    search->found = path;
    return NULL;
}

static spc_match match_running_kernel(const spc_finder *finder, const spc_module_def *kernel)
{
    spc_build_id running;
    spc_host_kernel_build_id(&running);
    if (kernel->build_id.size && running.size)
        return spc_build_id_matches(&kernel->build_id, &running) ? SPC_MATCH_BUILD_ID
                                                                 : SPC_MATCH_MISMATCH;
    return spc_host_runs_release(finder->recording) ? SPC_MATCH_UNVERIFIED : SPC_MATCH_MISSING;
}

static void expect(spc_search *search, spc_match match, bool needs_same_address)
{
    struct wanted *wanted = search->context;
    if (!search->found) {
        wanted->match = match;
        wanted->needs_same_address = needs_same_address;
    }
}

static void try_given_table(spc_search *search, const char *path, spc_match running)
{
    struct wanted *wanted = search->context;
    if (running == SPC_MATCH_MISMATCH && strcmp(path, RUNNING_TABLE) == 0) {
        wanted->saw_other_kernel = true;
        search->problem = RUNNING_TABLE ": the running kernel has another build id";
        return;
    }
    spc_search_try(search, "%s", path);
    if (!search->found && !search->problem)
        search->problem = "the file given with --kallsyms is missing, or is not a regular file";
}

static void search_for_table(spc_search *search)
{
    const spc_finder *finder = search->finder;
    const struct wanted *wanted = search->context;
    const spc_module_def *kernel = wanted->kernel;
    spc_match running = match_running_kernel(finder, kernel);
    expect(search, SPC_MATCH_UNVERIFIED, false);
    /* What the user gave is not silently replaced by something else. */
    if (finder->options->kallsyms) {
        try_given_table(search, finder->options->kallsyms, running);
        return;
    }
    if (finder->origin->directory)
        spc_search_try(search, "%s/kcore_dir/kallsyms", finder->origin->directory);
    if (!has_reference(kernel) && !wanted->module)
        return;
    expect(search, SPC_MATCH_BUILD_ID, false);
    spc_search_perf_caches(search, &kernel->build_id, "kallsyms");
    expect(search, running, running != SPC_MATCH_BUILD_ID);
    if (running > SPC_MATCH_MISMATCH)
        spc_search_try(search, RUNNING_TABLE);
}

static spc_error *name_from_kallsyms(spc_naming *naming, struct wanted *wanted)
{
    spc_search search = {naming->finder, &naming->arena, judge, wanted};
    search_for_table(&search);
    SPC_TRY(spc_search_finish(&search, &naming->status));
    wanted->problem = search.problem;
    naming->status.file = search.found;
    naming->status.match = wanted->saw_other_kernel ? SPC_MATCH_MISMATCH : SPC_MATCH_MISSING;
    if (!wanted->table)
        return NULL;
    naming->status.match = wanted->module ? SPC_MATCH_UNVERIFIED : wanted->match;
    if (naming->status.match == SPC_MATCH_BUILD_ID)
        naming->status.build_id = wanted->kernel->build_id;
    uint64_t end = wanted->module ? wanted->bias + wanted->module->map_size : 0;
    for (size_t i = 0; i < naming->site_count; i++) {
        spc_site *site = &naming->sites[i];
        uint64_t address = site->offset + wanted->bias;
        spc_span function;
        const char *name = spc_kallsyms_find(wanted->table, wanted->owner, address, end, &function);
        if (name)
            spc_site_set_function(site, name, SPC_ORIGIN_KALLSYMS, address - function.start,
                                  function.size);
    }
    return NULL;
}

static spc_error *read_landmarks(const spc_binary *binary, uint64_t *landmarks)
{
    const spc_section *section = spc_binary_section_of_type(binary, SHT_SYMTAB);
    if (!section || section->link >= binary->sections.count)
        return spc_fail(SPC_ERROR_CORRUPT, "it has no symbol table");
    spc_buffer entries = {0}, names = {0};
    spc_error *error = spc_section_read(binary, section, &entries);
    if (!error)
        error = spc_section_read(binary, &binary->sections.items[section->link], &names);
    for (spc_cursor cursor = spc_binary_cursor(binary, &entries); spc_cursor_left(&cursor);) {
        GElf_Sym symbol = spc_read_elf_symbol(binary, &cursor);
        spc_landmark landmark = symbol.st_name < names.size
                                    ? spc_landmark_named((const char *)names.data + symbol.st_name)
                                    : SPC_LANDMARK_COUNT;
        if (landmark != SPC_LANDMARK_COUNT)
            landmarks[landmark] = symbol.st_value;
    }
    spc_buffer_free(&entries);
    spc_buffer_free(&names);
    return error;
}

static void place_in_elf(spc_naming *naming, spc_located *located, uint64_t bias)
{
    naming->located = located;
    for (size_t i = 0; i < naming->site_count; i++) {
        naming->sites[i].address = naming->sites[i].offset + bias;
        naming->sites[i].is_in_elf = true;
    }
}

static spc_error *place_in_vmlinux(spc_naming *naming, struct wanted *wanted, spc_located *vmlinux)
{
    uint64_t landmarks[SPC_LANDMARK_COUNT] = {0}, start;
    SPC_TRY(read_landmarks(vmlinux->binary, landmarks));
    SPC_TRY(find_start(wanted, landmarks, vmlinux->status.match == SPC_MATCH_BUILD_ID, &start));
    place_in_elf(naming, vmlinux, start);
    return NULL;
}

/* The places that were tried for a table come before those tried for the ELF file. */
static spc_error *take_status(spc_naming *naming, const spc_located *located)
{
    spc_module_status *status = &naming->status;
    size_t count = (size_t)status->searched_count + located->status.searched_count;
    const char **searched = spc_arena_alloc(&naming->arena, count + 1, sizeof *searched);
    if (!searched)
        return spc_no_memory();
    for (size_t i = 0; i < count; i++)
        searched[i] = i < status->searched_count
                          ? status->searched[i]
                          : located->status.searched[i - status->searched_count];
    status->was_sought = true;
    status->searched = searched;
    status->searched_count = (uint32_t)count;
    if (naming->located) {
        status->match = located->status.match;
        status->file = located->status.file;
        status->build_id = located->status.build_id;
    } else if (located->status.match == SPC_MATCH_MISMATCH) {
        status->match = SPC_MATCH_MISMATCH;
    }
    return NULL;
}

static const char *why_not_given_vmlinux(const spc_located *vmlinux)
{
    return strcmp(vmlinux->status.warning_code, SPC_WARN_MISSING_BINARY) == 0
               ? "the file given with --vmlinux is missing, or is not a regular file"
               : vmlinux->status.cause;
}

/* With a table, vmlinux adds only lines and inline frames, so names are alike at every level. */
static spc_error *use_vmlinux(spc_naming *naming, struct wanted *wanted)
{
    spc_located *vmlinux;
    SPC_TRY(spc_finder_locate(naming->finder, naming->id, wanted->kernel, &vmlinux));
    spc_error *error = vmlinux->binary ? place_in_vmlinux(naming, wanted, vmlinux) : NULL;
    if (error)
        wanted->problem = spc_arena_printf(&naming->arena, "%s: %s", vmlinux->status.file,
                                           spc_error_message(error));
    else if (naming->finder->options->vmlinux && !vmlinux->binary)
        wanted->problem = why_not_given_vmlinux(vmlinux);
    SPC_TRY(spc_error_keep_fatal(error));
    if (wanted->table)
        return NULL;
    if (wanted->saw_other_kernel)
        naming->status.match = SPC_MATCH_MISMATCH;
    SPC_TRY(take_status(naming, vmlinux));
    return naming->located ? spc_name_from_symbol_tables(naming) : NULL;
}

static spc_error *warn_of_no_names(spc_naming *naming, const struct wanted *wanted)
{
    if (naming->status.match > SPC_MATCH_MISMATCH || !spc_naming_has_unnamed(naming))
        return NULL;
    if (is_hidden(wanted->kernel))
        return spc_naming_warn(naming, SPC_WARN_KERNEL_HIDDEN, advice_when_hidden,
                               "the kernel hid its address from perf, so its frames have no names");
    return spc_naming_warn(
        naming, wanted->saw_hidden_table ? SPC_WARN_KERNEL_HIDDEN : SPC_WARN_MISSING_KERNEL_SYMBOLS,
        wanted->saw_hidden_table ? advice_when_hidden : advice, "%s",
        wanted->problem ? wanted->problem
                        : "no symbols were found that are provably the recorded kernel's");
}

spc_error *spc_name_kernel(spc_naming *naming)
{
    const spc_options *options = naming->finder->options;
    const spc_module_def *kernel = spc_naming_module(naming);
    struct wanted wanted = {kernel};
    if (!options->vmlinux || options->kallsyms)
        SPC_TRY(name_from_kallsyms(naming, &wanted));
    naming->status.was_sought = true;
    bool can_place = has_reference(kernel) || (options->vmlinux && !is_hidden(kernel));
    if (can_place && (!wanted.table || options->symbols == SPC_SYMBOLS_FULL))
        SPC_TRY(use_vmlinux(naming, &wanted));
    bool starts_at_base = has_reference(kernel) && strcmp(kernel->reference_symbol, "_text") == 0;
    for (size_t i = 0; starts_at_base && i < naming->site_count; i++) {
        spc_site *site = &naming->sites[i];
        site->symbol.has_address = site->name != NULL;
        site->symbol.address = site->name ? site->offset : 0;
    }
    return warn_of_no_names(naming, &wanted);
}

/* "[snd_pcm]" and "/lib/modules/6.1/snd-pcm.ko.xz" are both snd_pcm. */
static void extract_module_name(const char *path, char *name, size_t size)
{
    const char *base = spc_base_name(path) + (*path == '[');
    size_t length = SPC_MIN(strcspn(base, ".]"), size - 1);
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(base[i] == '-' ? '_' : base[i]);
    name[length] = '\0';
}

static const spc_module_def *kernel_of(const spc_model *model)
{
    static const spc_module_def unknown = {.reference_symbol = ""};
    SPC_VEC_EACH (module, &model->modules)
        if (module->kind == SPC_MODULE_KERNEL)
            return module;
    return &unknown;
}

/* The kernel lays out a module's code in the order of its sections. */
static bool begins_with_text(const spc_binary *binary)
{
    SPC_VEC_EACH (section, &binary->sections)
        if (spc_section_is_code(section) && section->size)
            return binary->type == ET_REL && strcmp(section->name, ".text") == 0;
    return false;
}

static spc_error *use_module_file(spc_naming *naming)
{
    spc_located *located;
    SPC_TRY(spc_finder_locate(naming->finder, naming->id, spc_naming_module(naming), &located));
    if (located->binary && begins_with_text(located->binary))
        place_in_elf(naming, located, 0);
    SPC_TRY(take_status(naming, located));
    return naming->located ? spc_name_from_symbol_tables(naming) : NULL;
}

spc_error *spc_name_kernel_module(spc_naming *naming)
{
    const spc_module_def *module = spc_naming_module(naming);
    struct wanted wanted = {kernel_of(naming->model), module};
    extract_module_name(module->path, wanted.module_name, sizeof wanted.module_name);
    SPC_TRY(name_from_kallsyms(naming, &wanted));
    if (!wanted.table && module->build_id.size && module->map_start && *module->path == '/')
        SPC_TRY(use_module_file(naming));
    return warn_of_no_names(naming, &wanted);
}
