/*
 * Some programs copy their own code to anonymous memory at the same address, to get huge pages.
 * That memory keeps the names and unwinding rules of the file. It is an inference, since no record
 * says that a mapping was removed, so it is a module of its own, which is reported as unverified.
 */
#ifndef SPC_IMPORT_MACHINE_MOVED_CODE_H
#define SPC_IMPORT_MACHINE_MOVED_CODE_H

#include "import/machine/mappings.h"

/* Gives a new anonymous mapping the object and offset of the code that it replaces, if any. */
spc_error *spc_moved_code_inherit(spc_mappings *mappings, const spc_image *image,
                                  spc_mapping *mapping);

/*
 * In a process that perf attached to, moved code is a gap between two parts of its file. This
 * fills such a gap just below a new mapping of a file.
 */
spc_error *spc_moved_code_fill_gap(spc_mappings *mappings, spc_image *image,
                                   const spc_mapping *above);

#endif
