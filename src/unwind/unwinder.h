/* Walks a copy of a user stack. It allocates nothing, and takes no lock. */
#ifndef SPC_UNWIND_UNWINDER_H
#define SPC_UNWIND_UNWINDER_H

#include "unwind/rule.h"

#include <spconvert/spool.h>

/* What is known of a code address. */
typedef struct spc_site {
    const spc_rule *rule; /* NULL outside executable memory. */
    uint32_t frame;       /* The caller's name for it. */
    bool is_in_vdso;
    spc_effect effect; /* Only the address of a precise sample needs it. */
} spc_site;

/* For a return address, the rule is that of the call before it. */
typedef spc_error *spc_site_fn(void *context, uint64_t address, bool is_return_address,
                               spc_site *site);

/* Where a frame stood. Its stack pointer is the one that its own code saw at that pc. */
typedef struct spc_frame_trace {
    uint64_t pc, sp;
    bool is_exact;    /* It was sampled or interrupted by a signal, rather than making a call. */
    bool was_guessed; /* It was reached without an unwinding table. */
} spc_frame_trace;

/* The frame that a walk stands in, apart from its registers. */
typedef struct spc_walk_position {
    spc_site site, callee;
    bool is_exact, was_guessed;
    bool may_skip; /* A guess on the way here may have passed over callers. */
} spc_walk_position;

typedef struct spc_unwinder {
    const spc_arch *arch;
    spc_machine machine;
    uint64_t code_mask; /* The bits that code addresses can have. */
    /* The IP of a precise sample in user code, or 0. The registers may be from just after it. */
    uint64_t precise_ip;
    spc_effect precise_effect; /* Of the instruction there. */
    spc_site_fn *find_site;
    void *context;

    /* Frames are appended, leaf first, up to the capacity. */
    uint32_t *frames;
    spc_frame_trace *trace; /* NULL, or filled at the same indexes as `frames`. */
    size_t count;
    size_t capacity;

    spc_unwind outcome;
    bool copy_had_room; /* It ended outside the copy, but a larger one would not have helped. */
    spc_walk_position position;
} spc_unwinder;

/* `copy_is_full` says that the kernel copied as much of the stack as it was asked to. */
spc_error *spc_unwind_walk(spc_unwinder *unwinder, bool copy_is_full);

/*
 * A walk that ends as SPC_UNWIND_STACK_COPY_TOO_SMALL leaves `machine` and `position` at its last
 * frame. This appends that frame's callers, once machine.stack and machine.stack_address have been
 * set to other bytes of the same stack.
 */
spc_error *spc_unwind_resume(spc_unwinder *unwinder, bool copy_is_full);

#endif
