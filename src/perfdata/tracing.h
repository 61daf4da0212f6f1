/* Tracepoint formats, from the tracing data that a recording holds. */
#ifndef SPC_PERFDATA_TRACING_H
#define SPC_PERFDATA_TRACING_H

#include "base/arena.h"
#include "perfdata/attr.h"

typedef enum spc_field_place {
    SPC_FIELD_IN_PLACE,
    SPC_FIELD_AT_OFFSET,   /* __data_loc: the field holds an offset and a size. */
    SPC_FIELD_AFTER_ITSELF /* __rel_loc: likewise, counted from the field's end. */
} spc_field_place;

typedef struct spc_tracepoint_field {
    const char *name;
    uint32_t offset;
    uint32_t size;
    uint32_t element_size; /* Of an array that is not text. */
    spc_field_place place;
    bool is_signed, is_pointer, is_array, is_text;
} spc_tracepoint_field;

typedef struct spc_tracepoint {
    uint64_t id;
    const char *name;                   /* "sched:sched_switch" */
    const spc_tracepoint_field *fields; /* Its own, without the common_ ones. */
    uint32_t field_count;
} spc_tracepoint;

/* All zeros holds no formats. */
typedef struct spc_tracing {
    SPC_VEC(const spc_tracepoint *) tracepoints;
    spc_arena arena;
} spc_tracing;

/* Keeps the formats of the events in `attrs`. */
spc_error *spc_tracing_read(spc_tracing *tracing, const spc_attrs *attrs, spc_cursor data);

/* Returns an event's format, or NULL. */
const spc_tracepoint *spc_tracing_find(const spc_tracing *tracing, const spc_attr *attr);

void spc_tracing_free(spc_tracing *tracing);

#endif
