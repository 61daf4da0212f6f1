#include "options.h"

#include <spconvert/spconvert.h>

const option all_options[] = {
    {OPTION_OUTPUT, 'o', "output", "FILE", "write FILE (repeatable); - is standard output"},
    {OPTION_FORMAT, 'f', "format", "NAME,...", "format, where no suffix says (default: perfetto)"},
    {OPTION_OUTPUT_DIR, 'd', "output-dir", "DIR", "convert many inputs, mirroring paths under DIR"},
    {OPTION_OPEN, 0, "open", NULL, "show the result in its viewer"},
    {OPTION_INFO, 0, "info", NULL, "describe the input and its quality; write no profile"},
    {OPTION_REPORT, 0, "report", "FILE", "write the facts and warnings as JSON"},
    {OPTION_LABEL, 0, "label", "KEY=VALUE", "keep a fact, such as the commit (repeatable)"},

    {OPTION_MERGE, 0, "merge", NULL, "make one profile of all inputs, each a run of it"},
    {OPTION_VS, 0, "vs", NULL, "compare the inputs after it with those before it"},
    {OPTION_SETTING, 0, "normalize", NULL, "compare shares of each run's total"},
    {OPTION_SETTING, 0, "fail-if-slower", "PERCENT",
     "exit 4 on more growth than this, beyond noise"},

    {OPTION_FILTER, 0, "event", "NAME", "keep only this event (repeatable), such as off-cpu"},
    {OPTION_FILTER, 0, "pid", "LIST", "keep only these processes, such as 12,20-29"},
    {OPTION_FILTER, 0, "tid", "LIST", "keep only these threads"},
    {OPTION_FILTER, 0, "comm", "NAME", "keep only threads of this name (repeatable)"},
    {OPTION_FILTER, 0, "cpu", "LIST", "keep only these CPUs"},
    {OPTION_FILTER, 0, "time", "START,END", "keep only these seconds; +1.5,+3 is from the start"},
    {OPTION_FILTER, 0, "cgroup", "PATH", "keep this cgroup and those below it (repeatable)"},
    {OPTION_FILTER, 0, "focus", "RE", "keep only samples that have a matching frame"},
    {OPTION_FILTER, 0, "ignore", "RE", "drop samples that have a matching frame"},
    {OPTION_FILTER, 0, "root", "RE", "like --focus, and start each stack at the match"},

    {OPTION_SETTING, 0, "stitch", NULL, "extend cut stacks from the thread's other samples"},
    {OPTION_SETTING, 0, "hide", "RE", "leave matching frames out; callers get their weight"},
    {OPTION_SETTING, 0, "collapse-recursion", NULL, "show consecutive calls of a function as one"},
    {OPTION_SETTING, 0, "short-names", NULL, "no parameters, template arguments or JIT tiers"},
    {OPTION_SETTING, 0, "full-names", NULL, "keep them, also in reports and comparisons"},
    {OPTION_SETTING, 0, "symbols", "LEVEL", "full (inline frames, lines; default), names or none"},
    {OPTION_SETTING, 0, "no-demangle", NULL, "show C++ and Rust names as the binary spells them"},
    {OPTION_SETTING, 0, "python-native", NULL, "keep the interpreter's frames in Python stacks"},
    {OPTION_SETTING, 0, "no-off-cpu", NULL, "leave out off-CPU time"},
    {OPTION_SETTING, 0, "max-samples", "N", "thin Perfetto and Firefox timelines to about N"},
    {OPTION_SETTING, 0, "perfetto-legacy", NULL, "write for Perfetto viewers before v58"},

    {OPTION_SETTING, 0, "top", "N", "rows in tables of functions (default: 20; 0 is all)"},
    {OPTION_SETTING, 0, "function", "RE", "add these functions' callers, callees and lines"},
    {OPTION_SETTING, 0, "source", "DIR", "show hot lines' source, from files under DIR"},

    {OPTION_SETTING, 0, "resymbolize", NULL, "look for better names for a spool's frames"},
    {OPTION_SETTING, 0, "symfs", "DIR", "look for binaries with DIR as the root folder"},
    {OPTION_SETTING, 0, "buildid-dir", "DIR", "perf's build-id cache (default: ~/.debug)"},
    {OPTION_SETTING, 0, "debug-dir", "DIR", "more binaries and debug files (repeatable)"},
    {OPTION_SETTING, 0, "jit-dir", "DIR", "more perf maps and jitdumps (repeatable)"},
    {OPTION_SETTING, 0, "kallsyms", "FILE", "the recorded kernel's symbol list"},
    {OPTION_SETTING, 0, "vmlinux", "FILE", "the recorded kernel's image"},
    {OPTION_SETTING, 0, "debuginfod", NULL, "fetch missing files from $DEBUGINFOD_URLS"},

    {OPTION_STRICT, 0, "strict", "CODE,...", "write the outputs, then exit 3 on (these) warnings"},
    {OPTION_NO_WARN, 0, "no-warn", "CODE", "silence a warning (repeatable)"},
    {OPTION_JOBS, 'j', "jobs", "N", "threads to use (default: the available CPUs)"},
    {OPTION_QUIET, 'q', "quiet", NULL, "print errors only"},
    {OPTION_VERBOSE, 'v', "verbose", NULL, "print details too"},
    {OPTION_HELP, 'h', "help", NULL, "print this help"},
    {OPTION_VERSION, 'V', "version", NULL, "print the version and the optional features"},
    {0},
};

/* --help puts each heading above the option that starts its group. */
static const struct {
    const char *first_option, *heading;
} groups[] = {
    {"output", "Outputs"},
    {"merge", "Merging and comparing"},
    {"event", "Filters (RE is a POSIX extended regular expression)"},
    {"stitch", "What is shown"},
    {"top", "Reports (html, text, markdown)"},
    {"resymbolize", "Where names come from"},
    {"strict", "Messages and resources"},
};

static void put_option(text_buffer *out, const option *entry)
{
    for (size_t i = 0; i < COUNT(groups); i++)
        if (same_text(groups[i].first_option, entry->name))
            put(out, "\n%s:\n", groups[i].heading);
    text_buffer usage = {0};
    if (entry->letter)
        put(&usage, "-%c, ", entry->letter);
    put(&usage, "--%s", entry->name);
    if (entry->value)
        put(&usage, entry->action == OPTION_STRICT ? "[=%s]" : " %s", entry->value);
    put(out, "  %-24s %s\n", usage.data, entry->help);
    buffer_free(&usage);
}

static void put_formats(text_buffer *out)
{
    const char *name;
    for (uint32_t i = 0; (name = spc_format_name(i)); i++)
        put(out, "%s%s (%s)",
            i == 0       ? "Formats: "
            : i % 4 == 3 ? ",\n  "
                         : ", ",
            name, spc_format_suffix(name, 0));
    put(out, "\n");
}

/* Lines fit 80 columns. */
void put_help(text_buffer *out)
{
    put(out, "Examples:\n"
             "  spconvert --open                          show ./perf.data in Perfetto\n"
             "  spconvert app.data -o app.json.gz         write a Firefox Profiler file\n"
             "  spconvert app.data --info                 see what a recording holds\n"
             "  spconvert */perf.data -d out -f pprof     convert many in parallel\n"
             "  spconvert */perf.data --merge -o all.html make one report of many\n"
             "  spconvert before.data --vs after.data     see what became slower\n"
             "\n"
             "Usage: spconvert [OPTION]... [INPUT]...\n"
             "Converts perf recordings and spools. INPUT defaults to perf.data; - is stdin.\n");
    for (const option *entry = all_options; entry->name; entry++)
        put_option(out, entry);
    put(out, "\n");
    put_formats(out);
    put(out, "Exit status: 0 converted, 1 failed, 2 wrong usage, 3 a warning under --strict,\n"
             "  4 slower than --fail-if-slower allows.\n"
             "'man spconvert' has the details, the warning codes and the limits.\n");
}

void put_version(text_buffer *out)
{
    const char *features = spc_features();
    put(out, "spconvert %s\nOptional features: %s\n", spc_version(), *features ? features : "none");
}
