/* The things that are mapped, and the modules that they become in the spool. */
#ifndef SPC_IMPORT_MACHINE_MODULES_H
#define SPC_IMPORT_MACHINE_MODULES_H

#include "import/state.h"

/* Gives the one object for this file or kernel code. The path comes from `recorded_path`. */
spc_error *spc_object_intern(spc_import *import, const spc_module_def *def,
                             const char *recorded_path, spc_object **out);

/* Sets a mapping's object to the image's own anonymous memory. */
spc_error *spc_object_anonymous(spc_import *import, spc_image *image, spc_mapping *mapping);

/* Gives an object's module, as `image` sees it, and defines it on first use. */
spc_error *spc_module_of(spc_import *import, spc_object *object, spc_image *image, uint32_t *out);

/* Gives the binary of a file or the vDSO, or NULL. */
spc_error *spc_object_binary(spc_import *import, spc_object *object, spc_binary **out);

#endif
