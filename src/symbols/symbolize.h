/* Names the frames of a spool. */
#ifndef SPC_SYMBOLS_SYMBOLIZE_H
#define SPC_SYMBOLS_SYMBOLIZE_H

#include "binaries/finder.h"
#include "spool/writer.h"

/*
 * Writes a status for each module that has frames and, at options->symbols, a symbol for each
 * frame. What the model has already is superseded only by something better. What is written does
 * not depend on options->jobs or on the cache. A missing or broken file is never an error.
 */
spc_error *spc_symbolize(const spc_model *model, spc_finder *finder, const spc_options *options,
                         spc_writer *writer);

struct spc_simpleperf;

/* Likewise, and uses the symbols that a recording by simpleperf holds. Accepts NULL for those. */
spc_error *spc_symbolize_recording(const spc_model *model, spc_finder *finder,
                                   struct spc_simpleperf *simpleperf, const spc_options *options,
                                   spc_writer *writer);

#endif
