/* What the kernel's names for mappings mean, whichever recorder passed them on. */
#ifndef SPC_SPOOL_PATHS_H
#define SPC_SPOOL_PATHS_H

#include "base/text.h"
#include "spool/model.h"

#define SPC_KERNEL_PATH "[kernel.kallsyms]"
#define SPC_DELETED_SUFFIX " (deleted)"
#define SPC_MEMFD_PREFIX "/memfd:"

/* The reference symbol of a FILE module whose code ran from a copy in anonymous memory. */
#define SPC_MOVED_CODE "//anon"

static inline bool spc_module_is_moved_code(const spc_module_def *module)
{
    return module->kind == SPC_MODULE_FILE && module->reference_symbol &&
           strcmp(module->reference_symbol, SPC_MOVED_CODE) == 0;
}

/* A path's last part, or the name that a memfd was given. */
static inline const char *spc_path_file_name(const char *path)
{
    return spc_base_name(spc_starts_with(path, SPC_MEMFD_PREFIX) ? path + strlen(SPC_MEMFD_PREFIX)
                                                                 : path);
}

static inline bool spc_path_is_c_library(const char *path)
{
    static const char *const prefixes[] = {"libc.", "libc-", "libpthread", "ld-musl-"};
    for (size_t i = 0; i < SPC_COUNT(prefixes); i++)
        if (spc_starts_with(spc_base_name(path), prefixes[i]))
            return true;
    return false;
}

/* A memfd counts too, unless a build id shows that it holds an ELF file. */
static inline bool spc_path_is_anonymous(const char *path, bool has_build_id)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "[stack", "[heap",     "[anon"};
    for (size_t i = 0; i < SPC_COUNT(prefixes); i++)
        if (spc_starts_with(path, prefixes[i]))
            return true;
    return !*path || (spc_starts_with(path, SPC_MEMFD_PREFIX) && !has_build_id);
}

#endif
