/*
 * Call frame information (CFI), as .eh_frame and .debug_frame hold it. A frame description entry
 * (FDE) covers one function, and refers to a common entry (CIE) for what functions share.
 * A table never changes once it is indexed, so any number of threads may search it.
 */
#ifndef SPC_BINARIES_CFI_H
#define SPC_BINARIES_CFI_H

#include "base/cursor.h"
#include "binaries/binary.h"
#include "binaries/spans.h"

typedef enum spc_cfi_section {
    SPC_CFI_EH_FRAME,
    SPC_CFI_DEBUG_FRAME
} spc_cfi_section;

typedef struct spc_cfi {
    spc_cursor bytes;
    uint64_t address; /* Of the first byte, for relative pointers. */
    spc_cfi_section section;
    unsigned word_size;
    spc_spans fdes; /* Sorted. A value is the entry's offset in `bytes`. */
} spc_cfi;

typedef struct spc_cie {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t address_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    spc_cursor instructions;
} spc_cie;

typedef struct spc_fde {
    spc_cie cie;
    uint64_t start, size;
    spc_cursor instructions;
} spc_fde;

/* Fills `fdes`. Those that start below `lowest` are of code that the linker discarded. */
spc_error *spc_cfi_index(spc_cfi *cfi, uint64_t lowest);

/* Finds the entry that covers an address, in an indexed table. */
bool spc_cfi_find(const spc_cfi *cfi, uint64_t address, spc_fde *fde);

/* Gives the first FDE. It needs no index. */
bool spc_cfi_first(const spc_cfi *cfi, spc_fde *fde);

/* Reads an address in a DW_EH_PE encoding, through a cursor that lies within cfi->bytes. */
uint64_t spc_cfi_read_address(const spc_cfi *cfi, spc_cursor *cursor, unsigned encoding);

/* Reads a signed LEB128. */
int64_t spc_cfi_read_signed(spc_cursor *cursor);

/* Gives a file's own table, which is empty if the section is missing or damaged. */
spc_error *spc_binary_cfi(spc_binary *binary, spc_cfi_section section, const spc_cfi **out);

/* 32-bit Arm's .ARM.exidx and .ARM.extab, with the addresses of their first bytes. */
typedef struct spc_arm_tables {
    spc_cursor index, entries;
    uint64_t index_address, entries_address;
} spc_arm_tables;

/* The cursors are empty where the file has no such tables. */
spc_error *spc_binary_arm_tables(spc_binary *binary, const spc_arm_tables **out);

#endif
