/* The work on one module: its frames, and what has been found out about each. */
#ifndef SPC_SYMBOLS_NAMING_H
#define SPC_SYMBOLS_NAMING_H

#include "binaries/search.h"
#include "spool/writer.h"

typedef struct spc_site_level {
    const char *name; /* This and `file` may be NULL. */
    const char *file;
    uint32_t line;
    uint32_t start_line;
} spc_site_level;

/* A frame. Its texts belong to an arena or to the finder's files. */
typedef struct spc_site {
    uint64_t offset;  /* Of a byte of its instruction. */
    uint64_t address; /* In the module's ELF file, if is_in_elf. */
    uint32_t frame;
    bool is_in_elf;
    bool is_folded; /* Its outermost level has another of the symbols at this address. */
    const char *name;
    spc_site_level *levels;
    spc_symbol_def symbol; /* All but its name and first_level. */
} spc_site;

typedef struct spc_naming {
    spc_finder *finder;
    const spc_model *model;
    uint32_t id;
    spc_site *sites; /* In order of offset. */
    size_t site_count;
    spc_module_status status;
    spc_located *located;         /* Set when sites are in an ELF file. */
    struct spc_debug_info *debug; /* Set when they are to be looked up in DWARF. */
    spc_arena arena;
    bool has_moved_sites;
} spc_naming;

static inline const spc_module_def *spc_naming_module(const spc_naming *naming)
{
    return &naming->model->modules.items[naming->id];
}

/* Says that a site lies `distance` bytes into a function, whose name may be NULL. */
static inline void spc_site_set_function(spc_site *site, const char *name, spc_origin origin,
                                         uint64_t distance, uint64_t size)
{
    site->name = name;
    site->symbol.origin = name ? origin : SPC_ORIGIN_NONE;
    site->symbol.has_range = true;
    site->symbol.start = site->offset - distance;
    site->symbol.size = size;
}

/*
 * Gives a site room for a chain of `depth` levels. Of one that is longer than a spool can hold,
 * both ends are kept, and a level between them marks the gap.
 */
spc_error *spc_site_make_levels(spc_site *site, size_t depth, spc_arena *arena);

/* Sets level `at` of that chain. The outermost is 1. */
void spc_site_set_level(spc_site *site, size_t at, size_t depth, spc_site_level level);

/* Gives the module a warning, unless it has one. */
SPC_PRINTF(4, 5)
spc_error *spc_naming_warn(spc_naming *naming, const char *code, const char *advice,
                           const char *cause_format, ...);

/* Returns an error that is fatal, and turns any other into a warning about that file. */
spc_error *spc_naming_blame(spc_naming *naming, const spc_binary *file, const char *code,
                            spc_error *error);

bool spc_naming_has_unnamed(const spc_naming *naming);

/* Searches for the file of a FILE or VDSO module. */
spc_error *spc_naming_locate(const spc_naming *naming, spc_located **out);

/* Each of these names the sites of one kind of module and sets its status. */
spc_error *spc_name_file(spc_naming *naming);
spc_error *spc_name_kernel(spc_naming *naming);
spc_error *spc_name_kernel_module(spc_naming *naming);
spc_error *spc_name_jitdump(spc_naming *naming);

/* All ANONYMOUS modules at once, since they inherit. There is a naming for every module. */
spc_error *spc_name_anonymous(spc_naming *namings, size_t count);

/* Names the unnamed sites that have an address in naming->located, from its symbol tables. */
spc_error *spc_name_from_symbol_tables(spc_naming *naming);

/* Marks a named site as JIT code, or as Python if it is called "py::FUNCTION:FILE". */
spc_error *spc_site_interpret_jit_name(spc_site *site, spc_arena *arena);

/* Writes what the model lacks. */
spc_error *spc_naming_write(const spc_naming *naming, spc_writer *writer);

#endif
