/* Where the ELF file of a module is sought. */
#include "base/text.h"
#include "binaries/find_live.h"
#include "binaries/host.h"
#include "binaries/match.h"
#include "spool/paths.h"

static spc_error *judge(spc_search *search, const char *path, const struct stat *status)
{
    spc_binary *binary;
    SPC_TRY(spc_search_open_binary(search, path, status, &binary));
    return spc_match_consider(search, binary);
}

static void search_for_debug_file_alone(spc_search *search, const spc_module_def *module)
{
    const char *name = spc_path_file_name(module->path);
    spc_search_perf_caches(search, &module->build_id, "debug");
    spc_search_build_id_trees(search, &module->build_id, ".debug");
    SPC_VEC_EACH (folder, &search->finder->options->debug_dirs)
        spc_search_try(search, "%s/%s.debug", *folder, name);
    if (!((spc_wanted *)search->context)->located->binary)
        spc_search_debuginfod(search, &module->build_id, SPC_DOWNLOAD_DEBUG_FILE);
}

static void search_live(spc_search *search, const spc_module_def *module)
{
    if (module->kind != SPC_MODULE_FILE)
        return;
    ((spc_wanted *)search->context)->place = SPC_PLACE_LIVE;
    spc_search_recorded_process(search, module);
    spc_search_containers(search, module);
}

/* A file that merely has the path would be accepted too, so a live process is asked before. */
static void search_by_name(spc_search *search, const char *path)
{
    spc_wanted *wanted = search->context;
    const spc_module_def *module = wanted->module;
    const spc_options *options = search->finder->options;
    const bool asks_first = module->inode && !spc_is_mapped_at_its_path(module);
    wanted->place = SPC_PLACE_CHOSEN;
    spc_search_symfs(search, path);
    if (asks_first)
        search_live(search, module);
    wanted->place = options->symfs ? SPC_PLACE_DOUBTED : SPC_PLACE_RECORDED;
    if (*path == '/')
        spc_search_try(search, "%s", path);
    if (!asks_first)
        search_live(search, module);
    wanted->place = SPC_PLACE_CHOSEN;
    spc_search_folders(search, &options->debug_dirs, path);
    spc_search_folders(search, &options->debug_dirs, spc_path_file_name(path));
    const spc_binary *doubtful = wanted->located->binary;
    if (!search->found && doubtful && !doubtful->is_debug_only)
        search->found = doubtful->file->path;
    wanted->place = SPC_PLACE_OTHER;
    spc_search_beside_recording(search, spc_path_file_name(path));
}

static void search_for_file(spc_search *search, const spc_module_def *module)
{
    search_by_name(search, module->path);
    spc_search_perf_caches(search, &module->build_id, "elf");
    spc_search_debuginfod(search, &module->build_id, SPC_DOWNLOAD_EXECUTABLE);
    if (module->build_id.size)
        search_for_debug_file_alone(search, module);
}

/* Where the input names no machine, the running kernel's symbols are the user's word for it. */
static bool is_of_running_kernel(const spc_finder *finder)
{
    const char *hostname = finder->recording->hostname, *kallsyms = finder->options->kallsyms;
    if (hostname && *hostname)
        return spc_host_runs_release(finder->recording);
    return kallsyms && strcmp(kallsyms, "/proc/kallsyms") == 0;
}

static spc_error *try_own_vdso(spc_search *search, const spc_module_def *module)
{
    spc_finder *finder = search->finder;
    pthread_mutex_lock(&finder->lock);
    spc_error *error = finder->vdso ? NULL : spc_host_vdso(&finder->vdso);
    spc_cached_file *vdso = finder->vdso;
    pthread_mutex_unlock(&finder->lock);
    if (!vdso)
        return error;
    spc_binary *binary;
    SPC_TRY(spc_binary_of(vdso, &binary));
    /* Another kernel's vDSO is missing here, rather than replaced. */
    bool is_the_one = module->build_id.size
                          ? spc_build_id_matches(&module->build_id, &binary->build_id)
                          : is_of_running_kernel(finder);
    return is_the_one ? spc_match_consider(search, binary) : NULL;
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

static const char *advice_for(const spc_module_def *module, const spc_recording_def *recording)
{
    const char *hostname = recording->hostname;
    if (recording->perf_version && spc_starts_with(recording->perf_version, "simpleperf"))
        return "collect the device's files with simpleperf's binary_cache_builder.py, and add "
               "--symfs binary_cache";
    if (spc_ends_with(module->path, ".dll"))
        return "precompiled .NET code has no symbols: run it with DOTNET_ReadyToRun=0 and "
               "DOTNET_PerfMapEnabled=1";
    if (module->kind == SPC_MODULE_VDSO && !module->build_id.size && !(hostname && *hostname))
        return "if the running kernel is the recorded one, add --kallsyms /proc/kallsyms";
    if (module->kind == SPC_MODULE_VDSO)
        return "convert on the recording machine, or unpack its `perf archive` into ~/.debug";
    if (spc_starts_with(module->path, SPC_MEMFD_PREFIX))
        return "it was loaded from memory: put a copy, named as after \"memfd:\", in a folder "
               "and give that with --debug-dir";
    if (module->build_id.size)
        return "give the recorded file with --symfs or --debug-dir, or unpack the recording "
               "machine's `perf archive` into ~/.debug";
    return "give the recorded file with --symfs or --debug-dir";
}

static void explain_absence(const spc_search *search, spc_module_status *status)
{
    const spc_wanted *wanted = search->context;
    status->advice = advice_for(wanted->module, search->finder->recording);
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

/* The kernel maps these pages into processes, and no file has their code. */
static bool is_kernels_page(const char *path)
{
    return strcmp(path, "[sigpage]") == 0 || strcmp(path, "[vectors]") == 0 ||
           strcmp(path, "[vsyscall]") == 0 || strcmp(path, "[uprobes]") == 0;
}

/* A program is never unloaded, so only a library's moved code is in real doubt. */
static void doubt_moved_code(const spc_module_def *module, spc_module_status *status)
{
    status->match = SPC_MATCH_UNVERIFIED;
    if (status->warning_code || !strstr(spc_base_name(module->path), ".so"))
        return;
    status->warning_code = SPC_WARN_UNVERIFIED_BINARY;
    status->cause = "anonymous memory replaced its code, and was taken for a copy on huge pages";
    status->advice = "if it was unloaded and JIT code ran there, these names are wrong: convert "
                     "the recording with that process's perf-PID.map in a --jit-dir";
}

spc_error *spc_search_binary(spc_finder *finder, spc_located *located)
{
    const spc_module_def *module = &located->module;
    spc_wanted wanted = {module, located, SPC_PLACE_CHOSEN};
    spc_search search = {finder, &located->arena, judge, &wanted, module->path};
    if (module->kind == SPC_MODULE_VDSO)
        search_for_vdso(&search, module);
    else if (module->kind == SPC_MODULE_KERNEL)
        search_for_vmlinux(&search, module);
    else if (module->kind == SPC_MODULE_FILE)
        search_for_file(&search, module);
    else /* Not by build id: some versions of perf give every kernel module the first one's. */
        search_by_name(&search, module->path);
    if (!located->binary && !is_kernels_page(module->path))
        explain_absence(&search, &located->status);
    else if (located->binary && spc_module_is_moved_code(module))
        doubt_moved_code(module, &located->status);
    return spc_search_finish(&search, &located->status);
}
