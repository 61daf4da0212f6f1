/*
 * One thread's access to debug sections, through a small cache of blocks.
 *
 * Like a cursor's overrun, a failure is sticky: the reads give nothing, which ends every loop over
 * them, and spc_dwarf_check() reports it afterwards.
 */
#ifndef SPC_SYMBOLS_DWARF_READER_H
#define SPC_SYMBOLS_DWARF_READER_H

#include "base/hash.h"
#include "symbols/dwarf/sections.h"

/* Each block repeats this much of the next, so that a small item lies whole in one of them. */
#define SPC_DWARF_SMALL_ITEM 512
#define SPC_DWARF_BLOCK_SIZE ((size_t)32 << 10)
#define SPC_DWARF_BLOCKS 32 /* For each kind of section. */

typedef struct spc_dwarf_block {
    const spc_dwarf_section *section; /* Or NULL. */
    uint64_t start;
    size_t size;
    uint8_t *bytes;
} spc_dwarf_block;

/* All zeros is a new one. */
typedef struct spc_dwarf_reader {
    spc_dwarf_block blocks[SPC_DEBUG_SECTION_COUNT][SPC_DWARF_BLOCKS];
    spc_buffer large_item;
    SPC_VEC(struct spc_abbreviations *) tables;
    spc_map table_index;
    spc_error *error;
} spc_dwarf_reader;

void spc_dwarf_reader_free(spc_dwarf_reader *reader);

/* Keeps the first failure. Returns whether `error` is NULL. */
bool spc_dwarf_note(spc_dwarf_reader *reader, spc_error *error);

/* Notes that the debug information is damaged, and returns false. */
bool spc_dwarf_damaged(spc_dwarf_reader *reader);

/* Returns the failure, if there was one, and forgets it. */
spc_error *spc_dwarf_check(spc_dwarf_reader *reader);

/*
 * Returns a cursor on at least `size` bytes at an offset, or on all that the section has there.
 * It is valid until the reader's next use.
 */
spc_cursor spc_dwarf_at(spc_dwarf_reader *reader, const spc_dwarf_section *section, uint64_t offset,
                        size_t size);

/* Returns a cursor on exactly that range, which stays valid while `room` is left alone. */
spc_cursor spc_dwarf_range(spc_dwarf_reader *reader, const spc_dwarf_section *section,
                           uint64_t offset, uint64_t size, spc_buffer *room);

/* Reads item `index` of a table of numbers that starts at `base`. */
uint64_t spc_dwarf_item(spc_dwarf_reader *reader, const spc_dwarf_section *section, uint64_t base,
                        uint64_t index, size_t size);

/* Returns the string at an offset, which belongs to the section or to the arena; or NULL. */
const char *spc_dwarf_text(spc_dwarf_reader *reader, const spc_dwarf_section *section,
                           uint64_t offset, spc_arena *arena);

#endif
