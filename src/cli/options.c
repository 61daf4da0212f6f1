#include "options.h"

#include <spconvert/spconvert.h>

const option all_options[] = {
    {"output", 'o', "FILE", OPTION_OUTPUT, "write FILE (repeatable); - is standard output"},
    {"format", 'f', "NAME,...", OPTION_FORMAT, "format, where no suffix says (default: perfetto)"},
    {"output-dir", 'd', "DIR", OPTION_OUTPUT_DIR, "convert many inputs, mirroring paths under DIR"},
    {"open", 0, NULL, OPTION_OPEN, "show the result in its viewer"},
    {"info", 0, NULL, OPTION_INFO, "describe the input and its quality; write no profile"},
    {"report", 0, "FILE", OPTION_REPORT, "write the facts and warnings as JSON"},
    {"event", 0, "NAME", OPTION_FILTER, "keep only this event (repeatable), such as off-cpu"},
    {"pid", 0, "LIST", OPTION_FILTER, "keep only these processes, such as 12,20-29"},
    {"tid", 0, "LIST", OPTION_FILTER, "keep only these threads"},
    {"comm", 0, "NAME", OPTION_FILTER, "keep only threads of this name (repeatable)"},
    {"cpu", 0, "LIST", OPTION_FILTER, "keep only these CPUs"},
    {"time", 0, "START,END", OPTION_FILTER, "keep only these seconds; +1.5,+3 is from the start"},
    {"symbols", 0, "LEVEL", OPTION_SETTING, "full (inline frames, lines; default), names or none"},
    {"no-demangle", 0, NULL, OPTION_SETTING, "show C++ and Rust names as the binary spells them"},
    {"python-native", 0, NULL, OPTION_SETTING, "keep the interpreter's frames in Python stacks"},
    {"no-off-cpu", 0, NULL, OPTION_SETTING, "leave out off-CPU time"},
    {"perfetto-legacy", 0, NULL, OPTION_SETTING, "write for Perfetto viewers before v58"},
    {"resymbolize", 0, NULL, OPTION_SETTING, "look for better names for a spool's frames"},
    {"symfs", 0, "DIR", OPTION_SETTING, "look for binaries with DIR as the root folder"},
    {"buildid-dir", 0, "DIR", OPTION_SETTING, "perf's build-id cache (default: ~/.debug)"},
    {"debug-dir", 0, "DIR", OPTION_SETTING, "more binaries and debug files (repeatable)"},
    {"jit-dir", 0, "DIR", OPTION_SETTING, "more perf maps and jitdumps (repeatable)"},
    {"kallsyms", 0, "FILE", OPTION_SETTING, "the recorded kernel's symbol list"},
    {"vmlinux", 0, "FILE", OPTION_SETTING, "the recorded kernel's image"},
    {"debuginfod", 0, NULL, OPTION_SETTING, "fetch missing files from $DEBUGINFOD_URLS"},
    {"strict", 0, "CODE,...", OPTION_STRICT, "write the outputs, then exit 3 on (these) warnings"},
    {"no-warn", 0, "CODE", OPTION_NO_WARN, "silence a warning (repeatable)"},
    {"jobs", 'j', "N", OPTION_JOBS, "threads to use (default: the available CPUs)"},
    {"quiet", 'q', NULL, OPTION_QUIET, "print errors only"},
    {"verbose", 'v', NULL, OPTION_VERBOSE, "print details too"},
    {"help", 'h', NULL, OPTION_HELP, "print this help"},
    {"version", 'V', NULL, OPTION_VERSION, "print the version and the optional features"},
    {0},
};

static void put_option(text_buffer *out, const option *entry)
{
    text_buffer usage = {0};
    if (entry->letter)
        put(&usage, "-%c, ", entry->letter);
    put(&usage, "--%s", entry->name);
    if (entry->value)
        put(&usage, entry->action == OPTION_STRICT ? "[=%s]" : " %s", entry->value);
    put(out, "  %-22s %s\n", usage.data, entry->help);
    buffer_free(&usage);
}

static void put_formats(text_buffer *out)
{
    const char *name;
    for (uint32_t i = 0; (name = spc_format_name(i)); i++)
        put(out, "%s%s (%s)",
            i == 0   ? "Formats: "
            : i == 3 ? ",\n  "
                     : ", ",
            name, spc_format_suffix(name, 0));
    put(out, "\n");
}

/* Two screens are 48 lines of 80 columns. */
void put_help(text_buffer *out)
{
    put(out, "Examples:\n"
             "  spconvert --open                          show ./perf.data in Perfetto\n"
             "  spconvert app.data -o app.json.gz         write a Firefox Profiler file\n"
             "  spconvert app.data --info                 see what a recording holds\n"
             "  spconvert */perf.data -d out -f pprof     convert many in parallel\n"
             "\n"
             "Usage: spconvert [OPTION]... [INPUT]...\n"
             "Converts perf recordings and spools. INPUT defaults to perf.data; - is stdin.\n"
             "\n");
    for (const option *entry = all_options; entry->name; entry++)
        put_option(out, entry);
    put(out, "\n");
    put_formats(out);
    put(out, "Exit status: 0 converted, 1 failed, 2 wrong usage, 3 a warning under --strict.\n"
             "'man spconvert' has the details, the warning codes and the limits.\n");
}

void put_version(text_buffer *out)
{
    const char *features = spc_features();
    put(out, "spconvert %s\nOptional features: %s\n", spc_version(), *features ? features : "none");
}
