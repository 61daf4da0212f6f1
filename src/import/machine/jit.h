/*
 * Places the code that a jitdump lists into its process's memory, each piece at its own time. A
 * frame in such code is then an offset in the dump, which stays right however addresses are reused.
 */
#ifndef SPC_IMPORT_MACHINE_JIT_H
#define SPC_IMPORT_MACHINE_JIT_H

#include "import/machine/mappings.h"

/* The image has mapped a jitdump file, which is how a runtime announces it. */
spc_error *spc_jit_announce(spc_mappings *mappings, spc_image *image, const spc_module_def *mapped,
                            const char *path);

/* Places the code that exists by now. */
spc_error *spc_jit_catch_up(spc_mappings *mappings, spc_image *image);

/* Frees what a jitdump holds. Accepts NULL, and one that was released before. */
void spc_jit_release(struct spc_jit *jit);

#endif
