/* The recorded events (struct perf_event_attr), and which one a record belongs to. */
#ifndef SPC_PERFDATA_ATTR_H
#define SPC_PERFDATA_ATTR_H

#include "base/cursor.h"
#include "base/hash.h"
#include "base/vec.h"
#include "perfdata/abi.h"

/* Where the fields that identify a record lie, in the start of a sample or in a trailer. */
typedef struct spc_identity_layout {
    uint8_t ids, time, cpu; /* Offsets, for the fields that the event records. */
    uint8_t size;           /* 0 for an event whose records have no trailer. */
} spc_identity_layout;

typedef struct spc_attr {
    uint32_t type;
    uint64_t config;
    uint64_t rate; /* A frequency if by_frequency, otherwise a period. */
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t branch_sample_type;
    uint64_t user_register_mask;
    uint64_t interrupt_register_mask;
    uint32_t stack_copy_size;
    int32_t clock_id;   /* If use_clock_id. */
    uint16_t max_stack; /* 0 for the kernel's setting. */
    uint8_t precision;
    bool inherit, by_frequency, enable_on_exec, sample_id_all, use_clock_id;
    bool tracks_mappings, context_switch, write_backward, defers_chains;
    bool exclude_user, exclude_kernel, exclude_hypervisor, exclude_host, exclude_guest;
    /* Callers in its chains are given by an address within the call, not the one after it. */
    bool chain_has_call_sites;
    bool has_branch_counters; /* It or a member of its group asks for them. */

    const char *name; /* perf's, or NULL when the recording gives none. */
    size_t id_count;
    /* Set by spc_attrs_add(). */
    spc_identity_layout sample_start, trailer;
    uint8_t sample_id_offset, trailer_id_distance; /* From the header, and from the end. */
} spc_attr;

static inline bool spc_attr_is_software(const spc_attr *attr, uint64_t config)
{
    return attr->type == SPC_TYPE_SOFTWARE && attr->config == config;
}

/* The bytes that end each of its records other than samples. */
static inline size_t spc_attr_trailer_size(const spc_attr *attr)
{
    return attr->trailer.size;
}

/* All zeros is an empty list. */
typedef struct spc_attrs {
    SPC_VEC(spc_attr) list;
    spc_map by_id;
    uint64_t version; /* Grows with each event and id. */
} spc_attrs;

/* Reads an attr of any version, by the size that it states. Returns false if it is malformed. */
bool spc_attr_decode(spc_cursor *cursor, spc_attr *attr);

/* `ids` holds 64-bit ids. */
spc_error *spc_attrs_add(spc_attrs *attrs, const spc_attr *attr, spc_cursor ids);

spc_error *spc_attrs_add_id(spc_attrs *attrs, uint32_t attr, uint64_t id);

/* Returns the index of the attr of a kernel record, given what follows its header, or SPC_NONE. */
uint32_t spc_attrs_of_sample(const spc_attrs *attrs, spc_cursor body);
uint32_t spc_attrs_of_trailer(const spc_attrs *attrs, spc_cursor body);

void spc_attrs_free(spc_attrs *attrs);

#endif
