/* A call chain as the kernel writes it: addresses, leaf first, with a marker before each mode's. */
#ifndef SPC_IMPORT_STACKS_CHAIN_H
#define SPC_IMPORT_STACKS_CHAIN_H

#include "perfdata/record.h"

/* The kernel's default for perf_event_max_stack. */
#define SPC_DEFAULT_MAX_CHAIN 127

/* The addresses of one mode. The first was sampled; the rest are return addresses. */
typedef struct spc_chain_part {
    spc_mode mode;
    spc_cursor addresses;
} spc_chain_part;

/* Set `rest` to the chain, and `part.mode` to the mode of any addresses before a marker. */
typedef struct spc_chain_reader {
    spc_cursor rest;
    spc_chain_part part;
    size_t length;    /* The addresses in the parts so far. */
    bool is_deferred; /* The user part comes later, in a record with this cookie. */
    uint64_t cookie;
} spc_chain_reader;

/* Steps to the next part that has addresses. */
bool spc_chain_next(spc_chain_reader *reader);

/* Reads a whole chain, for its length and its cookie. */
spc_chain_reader spc_chain_survey(spc_cursor chain);

/* Whether a decoded sample shows user code, which the idle task never runs. */
bool spc_sample_has_user_part(const spc_record *record);

#endif
