/*
 * The debug sections of a file, in a form that can be read at any offset without holding them in
 * memory. A plain section is read where it lies. A compressed one can only be unpacked from its
 * start, so that is done once: into memory if it is small, and else into a temporary file.
 */
#ifndef SPC_SYMBOLS_DWARF_SECTIONS_H
#define SPC_SYMBOLS_DWARF_SECTIONS_H

#include "binaries/elf_file.h"

typedef enum spc_dwarf_section_id {
    SPC_DEBUG_INFO,
    SPC_DEBUG_ABBREV,
    SPC_DEBUG_STR,
    SPC_DEBUG_STR_OFFSETS,
    SPC_DEBUG_RNGLISTS,
    SPC_DEBUG_RANGES,
    SPC_DEBUG_ADDR,
    SPC_DEBUG_LINE,
    SPC_DEBUG_LINE_STR,
    SPC_DEBUG_CU_INDEX,
    SPC_DEBUG_SECTION_COUNT
} spc_dwarf_section_id;

/* One that the file lacks is empty. It lasts as long as the binary. */
typedef struct spc_dwarf_section {
    const spc_binary *binary;
    spc_dwarf_section_id id;
    uint64_t size;
    const uint8_t *bytes; /* All of it and a terminator, if it is in memory; or NULL. */
    bool is_in_temporary_file;
    int fd;          /* Of that file. */
    uint64_t offset; /* Otherwise, where it lies in the binary. */
} spc_dwarf_section;

typedef struct spc_dwarf_sections {
    const spc_dwarf_section *of[SPC_DEBUG_SECTION_COUNT];
} spc_dwarf_sections;

/* The bytes that loading a section has to unpack, as they are stored; 0 for a plain one. */
uint64_t spc_dwarf_section_packed_size(const spc_binary *binary, spc_dwarf_section_id id);

/* Threads may load different sections of a file at once. A split file gives its ".dwo" ones. */
spc_error *spc_dwarf_section_load(spc_binary *binary, spc_dwarf_section_id id, unsigned jobs,
                                  const spc_dwarf_section **out);

spc_error *spc_dwarf_sections_load(spc_binary *binary, spc_dwarf_sections *out);

/* The range must lie in the section, which must not be in memory. */
spc_error *spc_dwarf_section_read(const spc_dwarf_section *section, uint64_t offset, void *data,
                                  size_t size);

#endif
