/* Takes an input all the way to each output format. */
#ifndef SPC_FUZZ_CONVERT_H
#define SPC_FUZZ_CONVERT_H

#include "memory_file.h"

#include <spconvert/spconvert.h>

/* Whatever opens must export, and its spool must open again with the same samples. */
static inline void convert(const uint8_t *data, size_t size)
{
    spc_options *options;
    if (spc_options_create(&options) || spc_options_set(options, "jobs", "1") ||
        spc_options_set(options, "symbols", "names") ||
        spc_options_set(options, "debug-dir", TESTDATA))
        abort();
    spc_spool *spool, *again;
    int input = memory_file(data, size), output = memory_file(NULL, 0);
    spc_error *error = spc_spool_open_fd(input, "input", options, &spool);
    if (!error) {
        if (spc_spool_export_fd(spool, output, "output", "spool") ||
            lseek(output, 0, SEEK_SET) != 0 ||
            spc_spool_open_fd(output, "output", options, &again) ||
            spc_spool_summary(again)->samples != spc_spool_summary(spool)->samples)
            abort();
        spc_spool_close(again);
        static const char *const names[] = {".pftrace", ".json", ".pb", ".folded", ".stackpulse"};
        error = spc_spool_export_fd(spool, output, names[size % SPC_COUNT(names)], NULL);
        spc_spool_close(spool);
    }
    spc_error_destroy(error);
    spc_options_destroy(options);
    close(input);
    close(output);
}

#endif
