/*
 * Decides whether other samples show who called the outermost frame of a cut stack.
 *
 * The nearest sighting of that frame on each side in time is a donor. A donor is unbroken if no
 * walk between it and the cut one shows that the frame had returned. Its overlap is the frames
 * that both hold, from the join inwards, and the stack's bytes in those frames.
 *
 * A frame that was only ever seen with one caller gets it from an unbroken donor whose bytes do not
 * conflict, or if it has donors on both sides and one's bytes agree. A frame that has rivals gets a
 * caller only from unbroken donors, and only if its sightings nearby predict each other well.
 */
#ifndef SPC_IMPORT_STITCH_EVIDENCE_H
#define SPC_IMPORT_STITCH_EVIDENCE_H

#include "import/stitch/index.h"

/* A cut stack, as far as it has been extended. */
typedef struct spc_cut_stack {
    uint32_t walk;
    uint32_t witnesses[2];     /* Where the search for each goes on. They start as `walk`. */
    const uint32_t *positions; /* Leaf first. */
    uint32_t count;
} spc_cut_stack;

/* Returns the sighting that gives the stack's next frame, or NULL if there is too little proof. */
const spc_sighting *spc_find_donor(const spc_walk_index *index, spc_cut_stack *stack);

#endif
