/* The start of a perf.data, and in file mode the sections that lie around its records. */
#ifndef SPC_PERFDATA_FILE_HEADER_H
#define SPC_PERFDATA_FILE_HEADER_H

#include "core/stream.h"
#include "perfdata/session.h"

#define SPC_PERF_LITTLE_ENDIAN_MAGIC "PERFILE2"
#define SPC_PERF_BIG_ENDIAN_MAGIC "2ELIFREP"

typedef struct spc_data_section {
    uint64_t size; /* Or SPC_TO_THE_END. */
    bool is_unfinished;
    bool is_directory_header;
    /* The file ends at this offset, short of the sections after its records; or 0. */
    uint64_t cut_offset;
} spc_data_section;

/* Whether the first bytes of an input are perf's magic. */
bool spc_is_perf_data(const uint8_t *head, size_t size);

/* Reads the events and features into the session, and leaves the stream at the first record. */
spc_error *spc_file_header_read(spc_session *session, spc_stream *stream, spc_data_section *data);

#endif
