#include "symbols/jit/runtime.h"

#include "base/text.h"

/* A name may go on with a version or a suffix, as in python3.12 and libnode.so.108. */
static bool has_stem(const char *name, const char *stem)
{
    return spc_starts_with(name, stem) && strchr("0123456789.", name[strlen(stem)]);
}

spc_runtime spc_runtime_of_path(const char *path)
{
    static const struct {
        const char *stem;
        spc_runtime runtime;
    } known[] = {
        {"java", SPC_RUNTIME_JAVA},         {"libjvm", SPC_RUNTIME_JAVA},
        {"node", SPC_RUNTIME_NODE},         {"nodejs", SPC_RUNTIME_NODE},
        {"libnode", SPC_RUNTIME_NODE},      {"python", SPC_RUNTIME_PYTHON},
        {"dotnet", SPC_RUNTIME_DOTNET},     {"libpython", SPC_RUNTIME_PYTHON},
        {"libcoreclr", SPC_RUNTIME_DOTNET}, {"libclrjit", SPC_RUNTIME_DOTNET},
    };
    for (size_t i = 0; i < SPC_COUNT(known); i++)
        if (has_stem(spc_base_name(path), known[i].stem))
            return known[i].runtime;
    return SPC_RUNTIME_UNKNOWN;
}

spc_runtime spc_runtime_of_process(const spc_model *model, const spc_process_def *process)
{
    spc_runtime runtime = process->executable == SPC_NONE
                              ? SPC_RUNTIME_UNKNOWN
                              : spc_runtime_of_path(model->modules.items[process->executable].path);
    return runtime ? runtime : spc_runtime_of_path(process->name);
}

spc_runtime spc_runtime_of_libraries(const spc_model *model)
{
    spc_runtime only = SPC_RUNTIME_UNKNOWN;
    SPC_VEC_EACH (module, &model->modules) {
        if (!spc_starts_with(spc_base_name(module->path), "lib"))
            continue;
        spc_runtime runtime = spc_runtime_of_path(module->path);
        if (runtime && only && runtime != only)
            return SPC_RUNTIME_UNKNOWN;
        only = runtime ? runtime : only;
    }
    return only;
}

static const struct {
    const char *flag;
    const char *advice;
    const char *dump_flag;
} maps[] = {
    [SPC_RUNTIME_UNKNOWN] = {NULL, "have the runtime write a perf map or a jitdump"},
    [SPC_RUNTIME_JAVA] = {"+DumpPerfMapAtExit",
                          "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or "
                          "`jcmd PID Compiler.perfmap` while it is running"},
    [SPC_RUNTIME_NODE] = {"--perf-basic-prof", "run node with --perf-basic-prof", "--perf-prof"},
    [SPC_RUNTIME_PYTHON] = {"-X perf", "run python with -X perf", "perf_jit"},
    [SPC_RUNTIME_DOTNET] = {"DOTNET_PerfMapEnabled=", "run it with DOTNET_PerfMapEnabled=1"},
};

bool spc_runtime_was_told_to_write_map(const spc_recording_def *recording, spc_runtime runtime)
{
    return (maps[runtime].flag && strstr(recording->command, maps[runtime].flag)) ||
           (runtime == SPC_RUNTIME_PYTHON && strstr(recording->command, "-Xperf"));
}

bool spc_runtime_was_told_to_write_dump(const spc_recording_def *recording, spc_runtime runtime)
{
    return maps[runtime].dump_flag && strstr(recording->command, maps[runtime].dump_flag);
}

bool spc_java_was_run_without_frame_pointers(const spc_recording_def *recording)
{
    const char *command = recording->workload;
    if (strstr(command, "+PreserveFramePointer") || strstr(command, " @") ||
        strstr(command, "-XX:Flags=") || strstr(command, "-XX:VMOptionsFile="))
        return false;
    for (const char *at = command; (at = strstr(at, "java ")); at++)
        if (at == command || strchr("/ '\"", at[-1]))
            return true;
    return false;
}

const char *spc_runtime_map_advice(spc_runtime runtime)
{
    return maps[runtime].advice;
}
