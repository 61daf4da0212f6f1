/* What the parts of the pprof writer share. A location is a frame; ids are indexes plus one. */
#ifndef SPC_EXPORT_PPROF_PPROF_H
#define SPC_EXPORT_PPROF_PPROF_H

#include "analysis/tally.h"
#include "export/encode/protobuf.h"
#include "export/writers.h"

/* Field numbers, each under its message's name. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    LABEL_NUMBER = 3,
    LABEL_UNIT = 4,
    ITEM_ID = 1, /* Of a mapping, location or function. */
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINES = 10,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5
};

typedef struct spc_pprof {
    const spc_view *view;
    spc_sink *sink;
    spc_buffer *out;
    spc_strings strings; /* They follow the view's in the string table. */
    spc_buffer text;
    spc_tally tally;
    uint32_t *first_values; /* For each event, the index of its first sample type. */
    uint32_t value_count;
    struct spc_labels *labels; /* For each task. */
    spc_buffer label_bytes;
    struct spc_mapping_use *mappings; /* For each module, while the code is written. */
} spc_pprof;

/* Returns the index of the text, cleaned. Failure marks the output as failed. */
uint64_t spc_pprof_string(spc_pprof *profile, const char *text);

void spc_pprof_write_type(spc_pprof *profile, unsigned field, uint64_t name, bool is_time);

/* Appends a sample's label to `out`. */
void spc_pprof_add_label(spc_pprof *profile, spc_buffer *out, const char *key, const char *text);

SPC_PRINTF(2, 3) void spc_pprof_comment(spc_pprof *profile, const char *format, ...);

/* Adds a comment for each --label of the whole profile, and one for what narrowed it. */
void spc_pprof_comment_on_options(spc_pprof *profile);

/* Ends the profile. */
spc_error *spc_pprof_write_strings(spc_pprof *profile);

void spc_pprof_free(spc_pprof *profile);

/* Writes the locations, mappings and functions. */
spc_error *spc_pprof_write_code(spc_pprof *profile);

#endif
