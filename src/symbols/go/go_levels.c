#include "symbols/go/go_levels.h"

#include "binaries/go_table.h"

/* Returns 0 if the levels do not lead to the function: a line would then be in the wrong one. */
static size_t count_levels(spc_go_walk walk)
{
    spc_go_level level;
    size_t count = 0;
    while (spc_go_walk_next(&walk, &level))
        count++;
    return walk.is_done && (count > 1 || level.file) ? count : 0;
}

static spc_error *set_levels(spc_naming *naming, const spc_go_table *table, spc_site *site)
{
    spc_go_function function;
    if (!spc_go_find_function(table, site->address, &function))
        return NULL;
    spc_go_walk walk = spc_go_walk_from(table, &function, site->address);
    size_t depth = count_levels(walk);
    if (!depth)
        return NULL;
    SPC_TRY(spc_site_make_levels(site, depth, &naming->arena));
    spc_go_level level;
    for (size_t at = depth; at > 0 && spc_go_walk_next(&walk, &level); at--)
        spc_site_set_level(site, at, depth,
                           (spc_site_level){level.name, level.file, level.line, level.start_line});
    return NULL;
}

/* Go's DWARF has no line for the first instructions of some generated functions. */
static bool lacks_line(const spc_site *site)
{
    size_t count = site->symbol.level_count;
    return site->is_in_elf && (!count || !site->levels[count - 1].file);
}

spc_error *spc_go_set_levels(spc_naming *naming)
{
    spc_binary *binary = naming->located->binary;
    const spc_go_table *table = NULL;
    for (spc_site *site = naming->sites; site < naming->sites + naming->site_count; site++) {
        if (!lacks_line(site))
            continue;
        if (!table)
            SPC_TRY(spc_naming_blame(naming, binary, SPC_WARN_BROKEN_BINARY,
                                     spc_binary_go_table(binary, &table)));
        if (!table)
            break;
        SPC_TRY(set_levels(naming, table, site));
    }
    return NULL;
}
