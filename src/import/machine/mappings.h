/* Keeps the address spaces of the processes and the kernel as the records change them. */
#ifndef SPC_IMPORT_MACHINE_MAPPINGS_H
#define SPC_IMPORT_MACHINE_MAPPINGS_H

#include "import/state.h"

/* Makes an empty image, or a fork's copy of `parent`. */
spc_error *spc_image_create(spc_import *import, int32_t pid, spc_image *parent, spc_image **out);

/* Gives up the spaces of an image that no thread runs in any more. */
void spc_image_release(spc_import *import, spc_image *image);

/* Maps into one of an image's spaces. A mapping without an object is a hole. */
spc_error *spc_image_map(spc_import *import, spc_image *image, spc_space *space,
                         const spc_mapping *mapping);

spc_error *spc_mappings_on_mmap(spc_import *import, const spc_record *record);
spc_error *spc_mappings_on_ksymbol(spc_import *import, const spc_record *record);

/* Gives what a kernel address lies in; the object is NULL outside the kernel and its modules. */
spc_error *spc_mappings_find_kernel(spc_import *import, uint64_t address, spc_mapping *out);

/* The last byte of a range that is not empty. */
static inline uint64_t spc_last_byte(uint64_t start, uint64_t size)
{
    return size - 1 > UINT64_MAX - start ? UINT64_MAX : start + (size - 1);
}

#endif
