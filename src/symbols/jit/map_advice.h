/* What to say of a process whose generated code got no name from a perf map. */
#ifndef SPC_SYMBOLS_JIT_MAP_ADVICE_H
#define SPC_SYMBOLS_JIT_MAP_ADVICE_H

#include "symbols/jit/map_copies.h"
#include "symbols/jit/runtime.h"
#include "symbols/naming.h"

spc_error *spc_warn_of_missing_map(spc_naming *naming, spc_runtime runtime);

/* For a seeker that some map fits, but not it alone. */
spc_error *spc_warn_of_ambiguous_map(spc_naming *naming, const spc_map_seeker *seeker);

/* Warns if the map gives several names to many of the sampled addresses that it names. */
spc_error *spc_warn_of_reuse(spc_naming *naming, size_t reused, size_t named);

#endif
