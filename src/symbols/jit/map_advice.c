#include "symbols/jit/map_advice.h"

#include <inttypes.h>
#include <stdio.h>

static const char *missing_map_advice(spc_naming *naming, spc_runtime runtime)
{
    const char *place = naming->finder->options->jit_dirs.count
                            ? "into a --jit-dir"
                            : "and give its folder with --jit-dir";
    if (spc_runtime_was_told_to_write_dump(&naming->model->recording, runtime))
        return spc_arena_printf(&naming->arena, "copy the jit-PID.dump that it wrote instead %s",
                                place);
    if (spc_runtime_was_told_to_write_map(&naming->model->recording, runtime))
        return spc_arena_printf(&naming->arena,
                                "copy the map from /tmp of the machine or container that it ran "
                                "in %s",
                                place);
    return spc_arena_printf(
        &naming->arena,
        "%s; if its map or jitdump is on another machine or in a container, copy it %s",
        spc_runtime_map_advice(runtime), place);
}

static bool has_jitdump(const spc_naming *naming)
{
    const int32_t pid = spc_naming_module(naming)->pid;
    SPC_VEC_EACH (module, &naming->model->modules)
        if (module->kind == SPC_MODULE_JITDUMP && module->pid == pid)
            return true;
    return false;
}

spc_error *spc_warn_of_missing_map(spc_naming *naming, spc_runtime runtime)
{
    const char *code = SPC_WARN_MISSING_JIT_SYMBOLS;
    if (naming->status.file)
        return spc_naming_warn(naming, code, "check that the recorded process wrote that file",
                               "%s names none of the sampled code", naming->status.file);
    if (naming->status.cause)
        return spc_naming_warn(naming, code,
                               "if it is the recorded process's, give it with --jit-dir", "%s",
                               naming->status.cause);
    if (has_jitdump(naming))
        return spc_naming_warn(
            naming, code,
            "if the process was still running, convert again once it has ended "
            "and written the rest",
            "the process's jitdump does not list this code, and there is no map");
    const char *advice = missing_map_advice(naming, runtime);
    if (!advice)
        return spc_no_memory();
    return spc_naming_warn(naming, code, advice,
                           "the file was not found, so JIT code has no names");
}

spc_error *spc_warn_of_ambiguous_map(spc_naming *naming, const spc_map_seeker *seeker)
{
    const char *code = SPC_WARN_MISSING_JIT_SYMBOLS;
    char inherited[80] = "";
    if (seeker->first_pid != seeker->pid)
        snprintf(inherited, sizeof inherited, ", or one that it inherited to perf-%" PRId32 ".map",
                 seeker->first_pid);
    const char *advice =
        spc_arena_printf(&naming->arena, "%s to perf-%" PRId32 ".map%s",
                         seeker->fit_count > 1 ? "rename the one that this process wrote"
                                               : "if this process wrote it, rename it",
                         seeker->pid, inherited);
    if (!advice)
        return spc_no_memory();
    if (seeker->fit_count == 1)
        return spc_naming_warn(naming, code, advice,
                               "%s fits its addresses, but also those of another process",
                               seeker->fits[0]);
    if (seeker->fit_count == 2)
        return spc_naming_warn(naming, code, advice, "both %s and %s fit its addresses",
                               seeker->fits[0], seeker->fits[1]);
    return spc_naming_warn(naming, code, advice, "%s, %s and %" PRIu32 " more fit its addresses",
                           seeker->fits[0], seeker->fits[1], seeker->fit_count - 2);
}

spc_error *spc_warn_of_reuse(spc_naming *naming, size_t reused, size_t named)
{
    enum {
        LEAST_PERCENT = 2
    };
    if (!reused || 100 * reused < LEAST_PERCENT * named)
        return NULL;
    return spc_naming_warn(naming, SPC_WARN_REUSED_JIT_ADDRESSES,
                           "record with -k mono and a jitdump, which has times (node --perf-prof)",
                           "it gives several names to %zu%% of the sampled addresses, and the last "
                           "one, which is shown, may be wrong",
                           100 * reused / named);
}
