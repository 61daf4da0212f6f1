/* Tells inputs apart by their first bytes. */
#ifndef SPC_API_RECOGNIZE_H
#define SPC_API_RECOGNIZE_H

#include "core/stream.h"

typedef enum spc_input_kind {
    SPC_INPUT_RECORDING,
    SPC_INPUT_SPOOL,
    SPC_INPUT_STACKPULSE
} spc_input_kind;

/* For anything else, the error says what it seems to be. */
spc_error *spc_recognize(const spc_stream *stream, spc_input_kind *kind);

#endif
