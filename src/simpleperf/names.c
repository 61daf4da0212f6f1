#include "simpleperf/names.h"

#include "simpleperf/simpleperf.h"
#include "spool/paths.h"
#include "symbols/dwarf/debug_info.h"

#include <stdio.h>

static bool name_at(spc_site *site, spc_stored_file *file, uint64_t address)
{
    const spc_stored_symbol *symbol = file ? spc_stored_file_lookup(file, address) : NULL;
    if (symbol)
        spc_site_set_function(site, symbol->name, SPC_ORIGIN_RECORDING, address - symbol->address,
                              symbol->size);
    return symbol != NULL;
}

/* Without the offset of the code, it is taken to start its mapping. */
static uint64_t address_in(const spc_stored_file *file, const spc_module_def *module,
                           uint64_t offset)
{
    if (file->kind != SPC_STORED_ELF && file->kind != SPC_STORED_KERNEL_MODULE)
        return offset;
    const bool has_offset = file->code_offset != SPC_STORED_NO_OFFSET;
    return offset - (has_offset ? file->code_offset : module->map_offset) + file->code_address;
}

static void name_kernel_site(spc_stored_files *files, const spc_module_def *module, spc_site *site)
{
    const uint64_t address = module->map_start + site->offset;
    if (!name_at(site, spc_stored_files_find(files, SPC_KERNEL_PATH), address))
        name_at(site, &files->kallsyms, address);
}

static void name_jit_site(spc_simpleperf *simpleperf, spc_site *site)
{
    const uint64_t index = (site->offset >> SPC_SIMPLEPERF_SLOT_BITS) - 1;
    if (index < simpleperf->jit_bases.count &&
        name_at(site, &simpleperf->files.list.items[index],
                simpleperf->jit_bases.items[index] + (uint32_t)site->offset))
        site->symbol.kind = SPC_FRAME_JIT;
}

static bool is_kernel(const spc_module_def *module)
{
    return module->kind == SPC_MODULE_KERNEL || module->kind == SPC_MODULE_KERNEL_MODULE;
}

static bool is_jit_cache(const spc_module_def *module)
{
    return strcmp(module->path, SPC_SIMPLEPERF_JIT_PATH) == 0;
}

static spc_stored_file *file_of(const spc_stored_files *files, const spc_module_def *module)
{
    if (module->kind == SPC_MODULE_KERNEL)
        return NULL;
    if (module->kind != SPC_MODULE_ANONYMOUS)
        return spc_stored_files_find(files, module->path);
    char path[32];
    snprintf(path, sizeof path, "perf-%d.map", (int)module->pid);
    return spc_stored_files_find(files, path);
}

static void name_site(spc_simpleperf *simpleperf, const spc_module_def *module,
                      spc_stored_file *file, spc_site *site)
{
    if (file && name_at(site, file, address_in(file, module, site->offset))) {
        if (file->kind == SPC_STORED_SYMBOL_MAP)
            site->symbol.kind = SPC_FRAME_JIT;
    } else if (is_kernel(module)) {
        name_kernel_site(&simpleperf->files, module, site);
    } else if (is_jit_cache(module)) {
        name_jit_site(simpleperf, site);
    }
}

static void forget_file(spc_naming *naming)
{
    spc_debug_info_destroy(naming->debug);
    naming->debug = NULL;
    naming->located = NULL;
    naming->status = (spc_module_status){.was_sought = true, .match = SPC_MATCH_MISSING};
    for (spc_site *site = naming->sites; site < naming->sites + naming->site_count; site++)
        *site = (spc_site){.offset = site->offset, .frame = site->frame};
}

static bool is_mere_namesake(const spc_naming *naming, const spc_stored_file *file)
{
    const spc_module_status *status = &naming->status;
    return file && file->symbols.count && status->match == SPC_MATCH_UNVERIFIED && status->file &&
           strcmp(status->file, spc_naming_module(naming)->path) == 0;
}

void spc_simpleperf_name(spc_simpleperf *simpleperf, const spc_options *options, spc_naming *naming)
{
    const spc_module_def *module = spc_naming_module(naming);
    spc_stored_file *file = file_of(&simpleperf->files, module);
    /* No ELF file could help with these. */
    const bool is_java = is_jit_cache(module) || (file && file->kind == SPC_STORED_DEX);
    if (is_java || is_mere_namesake(naming, file))
        forget_file(naming);
    naming->status.was_sought &= !is_java;
    if (options->symbols == SPC_SYMBOLS_NONE)
        return;
    size_t named = 0;
    for (spc_site *site = naming->sites; site < naming->sites + naming->site_count; site++) {
        if (site->name)
            continue;
        name_site(simpleperf, module, file, site);
        named += site->name != NULL;
    }
    const bool lacks_rules = simpleperf->needs_binaries && !is_kernel(module);
    if (2 * named > naming->site_count && !lacks_rules)
        naming->status.warning_code = naming->status.cause = naming->status.advice = NULL;
}
