/* Where the ELF file of a module is sought, and what proves that a file is the recorded one. */
#include "base/text.h"
#include "binaries/host.h"
#include "binaries/search.h"

#include <sys/sysmacros.h>

/* What a place says about a file in it, when the recording has no build id. */
enum place {
    PLACE_CHOSEN,   /* The user pointed at it: it may hold a copy. */
    PLACE_RECORDED, /* The file there is the one, unless something shows otherwise. */
    PLACE_DOUBTED,  /* The recorded path, when the user pointed elsewhere: the file needs proof. */
    PLACE_OTHER     /* The file there needs proof, and may merely share the name. */
};

struct wanted {
    const spc_module_def *module;
    spc_located *located;
    enum place place;
    const spc_cached_file *replacement; /* The other file that now has the recorded path. */
    const char *mismatch;               /* Why the first file that is another was refused. */
};

static bool runs_on(const spc_binary *binary, const char *architecture)
{
    static const struct {
        const char *prefix;
        uint16_t machines[2];
    } families[] = {
        {"x86_64", {EM_X86_64, EM_386}}, {"i386", {EM_X86_64, EM_386}},
        {"i686", {EM_X86_64, EM_386}},   {"aarch64", {EM_AARCH64, EM_ARM}},
        {"arm", {EM_AARCH64, EM_ARM}},   {"ppc", {EM_PPC64, EM_PPC}},
        {"riscv", {EM_RISCV, EM_RISCV}}, {"s390", {EM_S390, EM_S390}},
    };
    for (size_t i = 0; architecture && i < SPC_COUNT(families); i++)
        if (spc_starts_with(architecture, families[i].prefix))
            return binary->machine == families[i].machines[0] ||
                   binary->machine == families[i].machines[1];
    return true;
}

/* A rebuilt file often gets the inode number of the one it replaces, but not its generation. */
static bool has_other_generation(const spc_module_def *module, const spc_cached_file *file)
{
    uint32_t generation;
    return module->inode_generation && spc_host_inode_generation(file, &generation) &&
           generation != (uint32_t)module->inode_generation;
}

/* Without a host name, an equal device is the sign that this is the same file system. */
static bool may_be_here(const spc_search *search)
{
    const spc_recording_def *recording = search->finder->recording;
    return !recording->hostname || !*recording->hostname || spc_host_recorded(recording);
}

static spc_match match_by_inode(const spc_search *search, const spc_cached_file *file)
{
    const struct wanted *wanted = search->context;
    const spc_module_def *module = wanted->module;
    const struct stat *status = &file->status;
    if (wanted->replacement && wanted->replacement->status.st_dev == status->st_dev &&
        wanted->replacement->status.st_ino == status->st_ino)
        return SPC_MATCH_MISMATCH;
    /* On overlayfs and btrfs, stat() and the kernel's records disagree about the device. */
    bool same_device = module->inode && major(status->st_dev) == module->device_major &&
                       minor(status->st_dev) == module->device_minor;
    bool same_number = module->inode && status->st_ino == module->inode;
    bool same_inode = same_number && !has_other_generation(module, file);
    if (same_device && same_inode)
        return SPC_MATCH_INODE;
    bool is_at_recorded_path = wanted->place == PLACE_RECORDED || wanted->place == PLACE_DOUBTED;
    if (may_be_here(search) && !same_inode && (same_number || (same_device && is_at_recorded_path)))
        return SPC_MATCH_MISMATCH;
    bool needs_proof = wanted->place == PLACE_DOUBTED || wanted->place == PLACE_OTHER;
    return needs_proof ? SPC_MATCH_MISSING : SPC_MATCH_UNVERIFIED;
}

/*
 * A loader maps whole segments. A process may split a mapping later, which is rare enough to be
 * ruled out for a file that nothing else speaks for. One from offset 0 may span all the segments.
 */
static bool fits_mapping(const spc_binary *binary, const spc_module_def *module, bool exactly)
{
    uint64_t offset = module->map_offset, size = module->map_size;
    if (!offset || !size || offset % SPC_SMALLEST_PAGE)
        return true;
    for (uint64_t page = SPC_SMALLEST_PAGE; page <= SPC_LARGEST_PAGE; page *= 4) {
        SPC_VEC_EACH (segment, &binary->segments) {
            uint64_t start = segment->p_offset & -page;
            uint64_t end = (segment->p_offset + segment->p_filesz + page - 1) & -page;
            if (exactly ? offset == start && offset + size == end
                        : offset >= start && offset + size <= end)
                return true;
        }
    }
    return false;
}

static const char *describe_mismatch(const spc_search *search, const spc_binary *binary)
{
    const spc_module_def *module = ((const struct wanted *)search->context)->module;
    const spc_build_id *id = &module->build_id;
    const char *path = strcmp(binary->file->path, module->path) ? binary->file->path : "the file";
    if (!runs_on(binary, search->finder->recording->architecture))
        return spc_arena_printf(search->arena, "%s is for another architecture, and was not used",
                                path);
    if (!id->size)
        return spc_arena_printf(search->arena, "%s %s, and was not used", path,
                                may_be_here(search) ? "has been replaced since the recording"
                                                    : "is not laid out as the recorded one was");
    char recorded[2 * SPC_MAX_BUILD_ID + 1], found[sizeof recorded];
    spc_text_hex(id->bytes, id->size, recorded);
    spc_text_hex(binary->build_id.bytes, binary->build_id.size, found);
    return spc_arena_printf(search->arena,
                            "%s was not used: its build id is %s, but %s was recorded", path,
                            *found ? found : "missing", recorded);
}

static spc_match match_binary(const spc_search *search, const spc_binary *binary)
{
    const struct wanted *wanted = search->context;
    const spc_module_def *module = wanted->module;
    if (module->kind == SPC_MODULE_VDSO && module->word_size == 4 && binary->is_64_bit)
        return SPC_MATCH_MISSING;
    if (module->build_id.size)
        return spc_build_id_matches(&module->build_id, &binary->build_id) ? SPC_MATCH_BUILD_ID
                                                                          : SPC_MATCH_MISMATCH;
    if (!runs_on(binary, search->finder->recording->architecture))
        return SPC_MATCH_MISMATCH;
    spc_match match = match_by_inode(search, binary->file);
    if (match == SPC_MATCH_UNVERIFIED && wanted->place == PLACE_RECORDED &&
        !fits_mapping(binary, module, !may_be_here(search)))
        return SPC_MATCH_MISMATCH;
    return match;
}

static spc_error *consider(spc_search *search, spc_binary *binary)
{
    struct wanted *wanted = search->context;
    spc_match match = match_binary(search, binary);
    if (match == SPC_MATCH_MISMATCH && !wanted->mismatch) {
        wanted->replacement = binary->file;
        wanted->mismatch = describe_mismatch(search, binary);
        return wanted->mismatch ? NULL : spc_no_memory();
    }
    /* A debug file is kept in case nothing better comes: it gives names, but no unwinding. */
    spc_located *located = wanted->located;
    if (match <= SPC_MATCH_MISMATCH || (binary->is_debug_only && located->binary))
        return NULL;
    located->binary = binary;
    located->status.match = match;
    located->status.file = binary->file->path;
    located->status.build_id = binary->build_id;
    if (!binary->is_debug_only || wanted->module->kind == SPC_MODULE_KERNEL)
        search->found = binary->file->path;
    return NULL;
}

static spc_error *judge(spc_search *search, const char *path, const struct stat *status)
{
    spc_binary *binary;
    SPC_TRY(spc_search_open_binary(search, path, status, &binary));
    return consider(search, binary);
}

static void search_for_debug_file_alone(spc_search *search, const spc_module_def *module)
{
    const char *name = spc_base_name(module->path);
    spc_search_perf_caches(search, &module->build_id, "debug");
    spc_search_build_id_trees(search, &module->build_id, ".debug");
    SPC_VEC_EACH (folder, &search->finder->options->debug_dirs)
        spc_search_try(search, "%s/%s.debug", *folder, name);
    if (!((struct wanted *)search->context)->located->binary)
        spc_search_debuginfod(search, &module->build_id, SPC_DOWNLOAD_DEBUG_FILE);
}

static void search_by_name(spc_search *search, const char *path)
{
    struct wanted *wanted = search->context;
    const spc_options *options = search->finder->options;
    wanted->place = PLACE_CHOSEN;
    spc_search_symfs(search, path);
    wanted->place = options->symfs ? PLACE_DOUBTED : PLACE_RECORDED;
    if (*path == '/')
        spc_search_try(search, "%s", path);
    wanted->place = PLACE_CHOSEN;
    spc_search_folders(search, &options->debug_dirs, path);
    spc_search_folders(search, &options->debug_dirs, spc_base_name(path));
    wanted->place = PLACE_OTHER;
    spc_search_beside_recording(search, spc_base_name(path));
}

static void search_for_file(spc_search *search, const spc_module_def *module)
{
    search_by_name(search, module->path);
    spc_search_perf_caches(search, &module->build_id, "elf");
    spc_search_debuginfod(search, &module->build_id, SPC_DOWNLOAD_EXECUTABLE);
    if (module->build_id.size)
        search_for_debug_file_alone(search, module);
}

static spc_error *try_own_vdso(spc_search *search, const spc_module_def *module)
{
    spc_finder *finder = search->finder;
    if (!finder->vdso)
        SPC_TRY(spc_host_vdso(&finder->vdso));
    if (!finder->vdso)
        return NULL;
    spc_binary *binary;
    SPC_TRY(spc_binary_of(finder->vdso, &binary));
    /* Another kernel's vDSO is missing here, rather than replaced. */
    bool is_the_one = module->build_id.size
                          ? spc_build_id_matches(&module->build_id, &binary->build_id)
                          : spc_host_runs_release(finder->recording);
    return is_the_one ? consider(search, binary) : NULL;
}

static void search_for_vdso(spc_search *search, const spc_module_def *module)
{
    search->error = spc_error_keep_fatal(try_own_vdso(search, module));
    spc_search_perf_caches(search, &module->build_id, "vdso");
    spc_search_symfs(search, module->path);
    spc_search_folders(search, &search->finder->options->debug_dirs, "vdso");
    spc_search_debuginfod(search, &module->build_id, SPC_DOWNLOAD_EXECUTABLE);
}

static void search_for_vmlinux(spc_search *search, const spc_module_def *module)
{
    static const char *const places[][2] = {
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/lib/modules/", "/build/vmlinux"},
        {"/boot/vmlinux-", ""},
    };
    const spc_options *options = search->finder->options;
    const char *release = search->finder->recording->os_release;
    if (options->vmlinux)
        spc_search_try(search, "%s", options->vmlinux);
    if (options->vmlinux || !module->build_id.size)
        return;
    spc_search_perf_caches(search, &module->build_id, "elf");
    spc_search_build_id_trees(search, &module->build_id, ".debug");
    spc_search_folders(search, &options->debug_dirs, "vmlinux");
    spc_search_beside_recording(search, "vmlinux");
    for (size_t i = 0; release && *release && i < SPC_COUNT(places); i++)
        spc_search_try(search, "%s%s%s%s", options->symfs ? options->symfs : "", places[i][0],
                       release, places[i][1]);
    spc_search_debuginfod(search, &module->build_id, SPC_DOWNLOAD_DEBUG_FILE);
}

static const char *advice_for(const spc_module_def *module)
{
    if (module->kind == SPC_MODULE_VDSO)
        return "convert on the recording machine, or unpack its `perf archive` into ~/.debug";
    if (module->build_id.size)
        return "give the recorded file with --symfs or --debug-dir, or unpack the recording "
               "machine's `perf archive` into ~/.debug";
    return "give the recorded file with --symfs or --debug-dir";
}

static void explain_absence(const spc_search *search, spc_module_status *status)
{
    const struct wanted *wanted = search->context;
    status->advice = advice_for(wanted->module);
    if (wanted->mismatch) {
        status->match = SPC_MATCH_MISMATCH;
        status->warning_code = SPC_WARN_MISMATCHED_BINARY;
        status->cause = wanted->mismatch;
    } else if (search->problem) {
        status->warning_code =
            search->problem_is_damage ? SPC_WARN_BROKEN_BINARY : SPC_WARN_MISSING_BINARY;
        const char *path = wanted->module->path;
        bool repeats_path = spc_starts_with(search->problem, path) &&
                            spc_starts_with(search->problem + strlen(path), ": ");
        status->cause = search->problem + (repeats_path ? strlen(path) + strlen(": ") : 0);
    } else {
        status->warning_code = SPC_WARN_MISSING_BINARY;
        status->cause = "the file was not found";
    }
}

spc_error *spc_search_binary(spc_finder *finder, const spc_module_def *module, spc_located *located)
{
    struct wanted wanted = {module, located, PLACE_CHOSEN};
    spc_search search = {finder, &finder->arena, judge, &wanted};
    if (module->kind == SPC_MODULE_VDSO)
        search_for_vdso(&search, module);
    else if (module->kind == SPC_MODULE_KERNEL)
        search_for_vmlinux(&search, module);
    else if (module->kind == SPC_MODULE_FILE)
        search_for_file(&search, module);
    else /* Not by build id: some versions of perf give every kernel module the first one's. */
        search_by_name(&search, module->path);
    if (!located->binary)
        explain_absence(&search, &located->status);
    return spc_search_finish(&search, &located->status);
}
