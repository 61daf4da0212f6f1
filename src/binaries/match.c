#include "binaries/match.h"

#include "base/text.h"
#include "binaries/host.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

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

/*
 * A rebuilt file often gets the inode number of the one it replaces, but not its generation. Where
 * perf makes up a mapping, it gives 0 or, in `perf inject --jit`, 1.
 */
static bool has_other_generation(const spc_module_def *module, const spc_cached_file *file)
{
    uint32_t generation;
    return module->inode_generation > 1 && spc_host_inode_generation(file, &generation) &&
           generation != (uint32_t)module->inode_generation;
}

/* Without a host name, an equal device is the sign that this is the same file system. */
static bool may_be_here(const spc_search *search)
{
    return spc_host_may_have_recorded(search->finder->recording);
}

static bool is_at_recorded_path(const spc_wanted *wanted)
{
    return wanted->place == SPC_PLACE_RECORDED || wanted->place == SPC_PLACE_DOUBTED;
}

static bool has_inode_number(const spc_module_def *module, const spc_cached_file *file)
{
    return spc_is_inode_number(module, file->status.st_ino);
}

static bool is_mapped_inode(const spc_module_def *module, const spc_cached_file *file)
{
    return has_inode_number(module, file) && !has_other_generation(module, file);
}

bool spc_is_mapped_at_its_path(const spc_module_def *module)
{
    struct stat status;
    return stat(module->path, &status) == 0 && spc_is_inode_number(module, status.st_ino) &&
           major(status.st_dev) == module->device_major &&
           minor(status.st_dev) == module->device_minor;
}

/* The change time is only a last resort: perf moves it when it links the file into its cache. */
static struct timespec creation_time(const char *path, const struct stat *status)
{
    struct statx more;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME, &more) != 0 || !(more.stx_mask & STATX_BTIME))
        return status->st_ctim;
    return (struct timespec){.tv_sec = more.stx_btime.tv_sec, .tv_nsec = more.stx_btime.tv_nsec};
}

static spc_error *is_id_of_a_namesake(spc_finder *finder, const spc_module_def *module,
                                      const spc_build_id *listed, bool *out)
{
    struct stat status;
    if (stat(module->path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    /* One that came after the recording has the id because it was built or installed again. */
    if (spc_origin_predates(finder->origin, creation_time(module->path, &status)))
        return NULL;
    spc_cached_file *file;
    SPC_TRY(spc_search_open(&(spc_search){finder}, module->path, &status, &file));
    if (is_mapped_inode(module, file))
        return NULL;
    spc_binary *binary;
    spc_error *error = spc_binary_of(file, &binary);
    *out = !error && spc_build_id_matches(listed, &binary->build_id);
    return spc_error_keep_fatal(error);
}

spc_error *spc_finder_is_borrowed_id(spc_finder *finder, const spc_module_def *module,
                                     const spc_build_id *listed, bool *out)
{
    *out = false;
    if (!module->inode || *module->path != '/' || !spc_host_recorded(finder->recording))
        return NULL;
    if (spc_is_mapped_at_its_path(module))
        return is_id_of_a_namesake(finder, module, listed, out);
    spc_located *located;
    spc_module_def file = *module;
    file.reference_symbol = ""; /* Code that was moved has its file's id. */
    SPC_TRY(spc_finder_locate(finder, 0, &file, &located));
    /* A process that still maps the file settles it. */
    if (located->status.match != SPC_MATCH_INODE ||
        !spc_starts_with(located->status.file, "/proc/"))
        return is_id_of_a_namesake(finder, module, listed, out);
    *out = !spc_build_id_matches(listed, &located->binary->build_id);
    return NULL;
}

static bool is_same_file(const spc_cached_file *a, const spc_cached_file *b)
{
    return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

static spc_match match_by_inode(const spc_search *search, const spc_cached_file *file)
{
    const spc_wanted *wanted = search->context;
    const spc_module_def *module = wanted->module;
    const struct stat *status = &file->status;
    if (wanted->replacement && is_same_file(wanted->replacement, file))
        return SPC_MATCH_MISMATCH;
    /* On overlayfs and btrfs, stat() and the kernel's records disagree about the device. */
    bool same_device = module->inode && major(status->st_dev) == module->device_major &&
                       minor(status->st_dev) == module->device_minor;
    bool same_number = has_inode_number(module, file), same_inode = is_mapped_inode(module, file);
    if (same_device && same_inode)
        return SPC_MATCH_INODE;
    if (may_be_here(search) && !same_inode &&
        (same_number || (same_device && is_at_recorded_path(wanted))))
        return SPC_MATCH_MISMATCH;
    bool needs_proof = wanted->place == SPC_PLACE_DOUBTED || wanted->place == SPC_PLACE_OTHER;
    return needs_proof ? SPC_MATCH_MISSING : SPC_MATCH_UNVERIFIED;
}

/*
 * A loader maps whole segments. A process may split a mapping later, which is rare enough to be
 * ruled out for a file that nothing else speaks for. One from offset 0 may span all the segments.
 */
static bool fits_mapping(const spc_binary *binary, const spc_module_def *module, bool exactly)
{
    uint64_t offset = module->map_offset, size = module->map_size;
    if (!offset || !size || (offset | size) % SPC_SMALLEST_PAGE)
        return true;
    for (uint64_t page = SPC_SMALLEST_PAGE; page <= SPC_LARGEST_PAGE && (offset | size) % page == 0;
         page *= 4) {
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

/* A doubt about a file that is used all the same is a reason to warn. */
struct verdict {
    spc_match match;
    const char *doubt;
};

static const char *doubt_recorded_path(const spc_search *search, const spc_cached_file *file)
{
    const spc_module_def *module = ((const spc_wanted *)search->context)->module;
    if (!may_be_here(search))
        return "this machine's file was used, but no build id shows that it is the recorded one";
    if (module->inode && !has_inode_number(module, file))
        return "the file at this path was used, but another was mapped, as in a container";
    return NULL;
}

/*
 * A live process maps the file under the recorded device and inode. Unless it is the recorded
 * process, they may have been given out again: a tmpfs or an overlay has no device of its own.
 */
static struct verdict judge_live(const spc_search *search, const spc_binary *binary)
{
    const spc_module_def *module = ((const spc_wanted *)search->context)->module;
    if (has_other_generation(module, binary->file))
        return (struct verdict){SPC_MATCH_MISSING};
    if (search->mapped_inode || module->device_major)
        return (struct verdict){SPC_MATCH_INODE};
    if (search->finder->options->symfs || !fits_mapping(binary, module, true))
        return (struct verdict){SPC_MATCH_MISSING};
    return (struct verdict){SPC_MATCH_UNVERIFIED,
                            "the process that mapped it is gone, and the file with its path and "
                            "inode in a running container was used"};
}

static struct verdict judge(const spc_search *search, const spc_binary *binary)
{
    const spc_wanted *wanted = search->context;
    const spc_module_def *module = wanted->module;
    if (module->kind == SPC_MODULE_VDSO && module->word_size == 4 && binary->is_64_bit)
        return (struct verdict){SPC_MATCH_MISSING};
    const bool is_live = wanted->place == SPC_PLACE_LIVE;
    if (spc_build_id_matches(&module->build_id, &binary->build_id))
        return (struct verdict){SPC_MATCH_BUILD_ID};
    if (module->build_id.size)
        return (struct verdict){is_live ? SPC_MATCH_MISSING : SPC_MATCH_MISMATCH};
    if (is_live)
        return judge_live(search, binary);
    if (!runs_on(binary, search->finder->recording->architecture))
        return (struct verdict){SPC_MATCH_MISMATCH};
    struct verdict verdict = {match_by_inode(search, binary->file)};
    if (verdict.match != SPC_MATCH_UNVERIFIED || module->kind != SPC_MODULE_FILE)
        return verdict;
    if (wanted->place == SPC_PLACE_RECORDED)
        verdict.doubt = doubt_recorded_path(search, binary->file);
    const bool has_rival = wanted->located->binary && !wanted->located->binary->is_debug_only;
    if (!binary->is_debug_only && !fits_mapping(binary, module, verdict.doubt || has_rival))
        verdict.match = SPC_MATCH_MISMATCH;
    return verdict;
}

static const char *describe_mismatch(const spc_search *search, const spc_binary *binary)
{
    const spc_wanted *wanted = search->context;
    const spc_module_def *module = wanted->module;
    const spc_build_id *id = &module->build_id;
    const char *path = strcmp(binary->file->path, module->path) ? binary->file->path : "the file";
    if (!runs_on(binary, search->finder->recording->architecture))
        return spc_arena_printf(search->arena, "%s is for another architecture, and was not used",
                                path);
    if (!id->size)
        return spc_arena_printf(search->arena, "%s %s, and was not used", path,
                                may_be_here(search) && is_at_recorded_path(wanted)
                                    ? "has been replaced since it was mapped"
                                    : "is not laid out as the recorded one was");
    char recorded[2 * SPC_MAX_BUILD_ID + 1], found[sizeof recorded];
    spc_text_hex(id->bytes, id->size, recorded);
    spc_text_hex(binary->build_id.bytes, binary->build_id.size, found);
    return spc_arena_printf(search->arena,
                            "%s was not used: its build id is %s, but %s was recorded", path,
                            *found ? found : "missing", recorded);
}

spc_error *spc_match_consider(spc_search *search, spc_binary *binary)
{
    spc_wanted *wanted = search->context;
    const struct verdict verdict = judge(search, binary);
    if (verdict.match == SPC_MATCH_MISMATCH && !wanted->mismatch) {
        wanted->replacement = binary->file;
        wanted->mismatch = describe_mismatch(search, binary);
        return wanted->mismatch ? NULL : spc_no_memory();
    }
    /* A debug file is kept in case nothing better comes: it gives names, but no unwinding. */
    spc_located *located = wanted->located;
    if (verdict.match <= SPC_MATCH_MISMATCH || (binary->is_debug_only && located->binary))
        return NULL;
    if (verdict.match == SPC_MATCH_UNVERIFIED && located->binary &&
        is_same_file(located->binary->file, binary->file))
        return NULL;
    located->binary = binary;
    located->status.match = verdict.match;
    located->status.file = binary->file->path;
    located->status.build_id = binary->build_id;
    located->status.warning_code = verdict.doubt ? SPC_WARN_UNVERIFIED_BINARY : NULL;
    located->status.cause = verdict.doubt;
    located->status.advice = verdict.doubt ? SPC_UNVERIFIED_BINARY_ADVICE : NULL;
    /* So is a doubtful file at the recorded path, since the user may have given the right one. */
    if (verdict.doubt && wanted->place == SPC_PLACE_RECORDED &&
        search->finder->options->debug_dirs.count)
        return NULL;
    if (!binary->is_debug_only || wanted->module->kind == SPC_MODULE_KERNEL)
        search->found = binary->file->path;
    return NULL;
}
