/* Builds a sample's stack from its call chain, its stack copy or its branch records. */
#ifndef SPC_IMPORT_STACKS_STACKS_H
#define SPC_IMPORT_STACKS_STACKS_H

#include "import/state.h"

typedef struct spc_stack_builder {
    uint32_t frames[SPC_MAX_FRAMES + 1]; /* Leaf first, with room for a marker at the root. */
    size_t count;
    spc_unwind unwind;
    uint8_t flags;
    bool is_deferred; /* The user part comes later, in a record with this cookie. */
    uint64_t cookie;

    spc_import *import;
    spc_image *image;
} spc_stack_builder;

spc_error *spc_stacks_init(spc_import *import);
void spc_stacks_free(spc_import *import);

/* Starts an empty stack in import->stacks, for an image's addresses. */
spc_error *spc_stack_begin(spc_import *import, spc_image *image);

/* Appends all the frames of a sample. */
spc_error *spc_stack_add_sample(spc_import *import, const spc_record *record);

/* Appends a call chain, whose addresses are of `mode` until a marker says otherwise. */
spc_error *spc_stack_add_chain(spc_import *import, spc_cursor chain, spc_mode mode);

/* Interns the stack, under "[truncated]" if it is. */
spc_error *spc_stack_end(spc_import *import, const spc_thread_state *thread, spc_stack_ref *out);

/* Likewise, and writes a sample with it. That is faster where nothing else needs the stack. */
spc_error *spc_stack_end_in_sample(spc_import *import, const spc_thread_state *thread,
                                   spc_entry *sample);

/* Whether a sample shows user code, which the idle task never runs. */
bool spc_sample_has_user_part(const spc_record *record);

#endif
