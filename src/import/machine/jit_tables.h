/* The unwinding tables that a jitdump holds. Workers read them while more are added. */
#ifndef SPC_IMPORT_MACHINE_JIT_TABLES_H
#define SPC_IMPORT_MACHINE_JIT_TABLES_H

#include "import/machine/objects.h"
#include "symbols/jit/jitdump.h"

typedef struct spc_jit_tables spc_jit_tables;

spc_error *spc_jit_tables_create(spc_jit_tables **out);

/* Accepts NULL. */
void spc_jit_tables_destroy(spc_jit_tables *tables);

/* Keeps the table of some code, if it has one. Code comes in the order of the file. */
spc_error *spc_jit_tables_add(spc_jit_tables *tables, const spc_jitdump *dump,
                              const spc_jit_placement *code);

/* Ends the adding. The first call must come before a worker can see any of the code. */
void spc_jit_tables_seal(spc_jit_tables *tables);

/*
 * Gives the .eh_frame of the code at an offset of any object, which lasts as long as the object,
 * and how far into that code the offset is. The size is 0 when there is none.
 */
void spc_jit_eh_frame(const spc_object *object, uint64_t file_offset, const uint8_t **bytes,
                      size_t *size, uint64_t *offset_into_code);

#endif
