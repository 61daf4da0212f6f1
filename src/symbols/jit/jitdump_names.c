/* Names the frames that lie in the code of a jitdump. */
#include "symbols/jit/find_dump.h"
#include "symbols/naming.h"

static spc_error *set_line(spc_naming *naming, spc_site *site, const spc_jit_line *line)
{
    site->levels = spc_arena_alloc(&naming->arena, 1, sizeof *site->levels);
    if (!site->levels ||
        !(site->levels->file = spc_arena_text(&naming->arena, line->file, strlen(line->file))))
        return spc_no_memory();
    site->levels->line = line->line;
    site->symbol.level_count = 1;
    return NULL;
}

static spc_error *name_function(spc_naming *naming, spc_jitdump *dump,
                                const spc_jit_placement *code, spc_site *site, const spc_site *end)
{
    const char *name = spc_jitdump_name(dump);
    if (!*name)
        return NULL;
    if (!(name = spc_arena_text(&naming->arena, name, strlen(name))))
        return spc_no_memory();
    const spc_jit_line *lines = NULL;
    size_t line_count = 0, passed = 0;
    if (naming->finder->options->symbols == SPC_SYMBOLS_FULL)
        SPC_TRY(spc_jitdump_lines(dump, &lines, &line_count));
    for (; site < end; site++) {
        uint64_t distance = site->offset - code->file_offset;
        spc_site_set_function(site, name, SPC_ORIGIN_JITDUMP, distance, code->size);
        SPC_TRY(spc_site_interpret_jit_name(site, &naming->arena));
        while (passed < line_count && lines[passed].code_offset <= distance)
            passed++;
        /* The code before the first line is the prologue, which belongs to the same file. */
        if (line_count && site->levels)
            site->levels->line = passed ? lines[passed - 1].line : 0;
        else if (line_count)
            SPC_TRY(set_line(naming, site,
                             passed ? &lines[passed - 1] : &(spc_jit_line){.file = lines->file}));
    }
    return NULL;
}

static spc_error *name_sites(spc_naming *naming, spc_jitdump *dump)
{
    spc_site *site = naming->sites, *end = site + naming->site_count;
    while (site < end) {
        spc_jit_placement code;
        bool found;
        SPC_TRY(spc_jitdump_next(dump, &code, &found));
        if (!found)
            break;
        if (!spc_jitdump_name(dump))
            continue;
        while (site < end && site->offset < code.file_offset)
            site++;
        spc_site *first = site;
        while (site < end && site->offset - code.file_offset < code.size)
            site++;
        if (first < site)
            SPC_TRY(name_function(naming, dump, &code, first, site));
    }
    return NULL;
}

spc_error *spc_name_jitdump(spc_naming *naming)
{
    spc_jitdump *dump;
    SPC_TRY(spc_jitdump_find(naming->finder, spc_naming_module(naming), &naming->arena,
                             &naming->status, &dump));
    if (!dump)
        return spc_naming_warn(naming, SPC_WARN_MISSING_JIT_SYMBOLS,
                               "give its folder with --jit-dir", "the file %s",
                               naming->status.file ? "is not a jitdump" : "was not found");
    spc_error *error = name_sites(naming, dump);
    spc_jitdump_close(dump);
    return spc_error_keep_fatal(error);
}
