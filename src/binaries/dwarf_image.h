/*
 * To read .debug_frame, libdw is given an ELF file in memory with only that section, unpacked.
 * So it inflates nothing in vain, reads zstd sections in any version, opens and maps no file,
 * and any number of threads can each have a handle on the same bytes.
 */
#ifndef SPC_BINARIES_DWARF_IMAGE_H
#define SPC_BINARIES_DWARF_IMAGE_H

#include "binaries/elf_file.h"

#define SPC_IMAGE_MAX_SECTIONS 16

typedef struct spc_dwarf_image {
    const spc_binary *binary;
    uint8_t *bytes;
    size_t size;
    spc_section sections[SPC_IMAGE_MAX_SECTIONS];
    size_t section_count;
} spc_dwarf_image;

/*
 * Fills a zeroed image with those of the static `names`, ended by NULL, that the binary has.
 * Sections of one name are joined, as a linker would.
 */
spc_error *spc_dwarf_image_init(spc_dwarf_image *image, const spc_binary *binary,
                                const char *const *names);

void spc_dwarf_image_deinit(spc_dwarf_image *image);

/* For one thread at a time. All zeros is a closed one. */
typedef struct spc_dwarf_handle {
    Elf *elf;
    Dwarf *dwarf;
} spc_dwarf_handle;

/* Close the handle on failure too. */
spc_error *spc_dwarf_open(const spc_dwarf_image *image, spc_dwarf_handle *handle);
void spc_dwarf_close(spc_dwarf_handle *handle);

/*
 * libdw cannot return from some failed allocations, and would exit. Make every call on a handle
 * inside `work`, which is then abandoned instead; so it must keep all it owns in `context`.
 * After that error, the handle is fit only to be closed. Guards do not nest.
 */
spc_error *spc_dwarf_guard(spc_error *(*work)(void *context), void *context);

/* Describes the libdw call that has just failed, reading `what`. */
SPC_RETURNS_ERROR spc_error *spc_dwarf_failure(const char *what);

#endif
