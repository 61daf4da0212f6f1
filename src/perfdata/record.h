/* Decodes the kernel's records. What they point to lives as long as the record's bytes. */
#ifndef SPC_PERFDATA_RECORD_H
#define SPC_PERFDATA_RECORD_H

#include "base/text.h"
#include "perfdata/attr.h"
#include "perfdata/block.h"
#include "spool/model.h"

typedef struct spc_record_header {
    uint32_t type;
    uint16_t misc;
    uint16_t size;
} spc_record_header;

static inline spc_record_header spc_record_header_decode(spc_cursor *cursor)
{
    spc_record_header header;
    header.type = spc_cursor_u32(cursor);
    header.misc = spc_cursor_u16(cursor);
    header.size = spc_cursor_u16(cursor);
    return header;
}

/* simpleperf once put the data inside this record, which makes it larger than perf's. */
static inline bool spc_record_precedes_tracing_data(const spc_record_header *header)
{
    return header->type == SPC_PERF_TRACING_DATA && header->size >= 12 && header->size <= 16;
}

/* The size of the record at a cursor, with the payload that two types have after their end. */
static inline uint64_t spc_record_extent(spc_cursor cursor, spc_record_header *header)
{
    *header = spc_record_header_decode(&cursor);
    if (SPC_UNLIKELY(spc_record_precedes_tracing_data(header)))
        return (uint64_t)header->size + spc_cursor_u32(&cursor);
    if (SPC_UNLIKELY(header->type == SPC_PERF_AUXTRACE && header->size >= 16)) {
        uint64_t payload = spc_cursor_u64(&cursor);
        return header->size + SPC_MIN(payload, UINT64_MAX / 2);
    }
    return header->size;
}

static inline bool spc_record_is_compressed(uint32_t type)
{
    return type == SPC_PERF_COMPRESSED || type == SPC_PERF_COMPRESSED2;
}

/* A field that the event does not record is an empty cursor, or 0. */
typedef struct spc_perf_sample {
    uint64_t ip;
    uint64_t period;
    spc_cursor counters; /* Read them with spc_counters_next(). */
    spc_cursor chain;
    spc_cursor raw;
    spc_cursor branches;
    uint64_t branch_index; /* Where the newest branch stood in the LBR ring, or UINT64_MAX. */
    uint64_t register_abi;
    spc_cursor registers;
    spc_cursor stack; /* The valid part of the copy. A hollow sample's is empty until fetched. */
    uint16_t copy_size, valid_size;
    uint64_t cgroup; /* The id that a CGROUP record gives a path. */
} spc_perf_sample;

typedef struct spc_perf_mmap {
    int32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t device_major, device_minor;
    uint64_t inode, inode_generation;
    spc_build_id build_id;
    uint32_t protection; /* 0 when not recorded, and then the last two are false. */
    bool is_executable, is_writable, is_shared;
    spc_text path;
} spc_perf_mmap;

typedef struct spc_perf_comm {
    int32_t pid, tid;
    spc_text name;
} spc_perf_comm;

typedef struct spc_perf_task {
    int32_t pid, parent_pid, tid, parent_tid;
} spc_perf_task;

typedef struct spc_perf_ksymbol {
    uint64_t start;
    uint32_t size;
    bool is_removed;
    spc_text name;
} spc_perf_ksymbol;

typedef struct spc_perf_deferred {
    uint64_t cookie;
    spc_cursor chain;
} spc_perf_deferred;

typedef struct spc_perf_cgroup {
    uint64_t id;
    spc_text path;
} spc_perf_cgroup;

typedef struct spc_record {
    spc_record_header header;
    uint32_t attr;
    int32_t pid, tid;     /* Of the sample or the trailer; -1 when not recorded. */
    uint32_t cpu;         /* Or SPC_NONE. */
    uint64_t time;        /* As recorded: see spc_time_is_real(). */
    spc_cursor bytes;     /* The whole record. */
    uint16_t absent_size; /* What a hollow sample lacks beyond `bytes`, or 0. */
    spc_block *block;     /* Holds the bytes. Retain it to keep them. */
    union {
        spc_perf_sample sample;
        spc_perf_mmap mmap; /* MMAP and MMAP2 */
        spc_perf_comm comm;
        spc_perf_task task; /* FORK and EXIT */
        spc_perf_ksymbol ksymbol;
        spc_perf_deferred deferred;
        spc_perf_cgroup cgroup;
        uint64_t lost_count; /* LOST and LOST_SAMPLES */
        uint64_t stream_id;  /* THROTTLE and UNTHROTTLE */
    };
} spc_record;

/* perf makes up records with the times 0 and all ones, and --off-cpu totals with times near it. */
static inline bool spc_time_is_real(uint64_t time)
{
    return time - 1 < SPC_TIME_LIMIT - 1;
}

/* Whether spc_record_decode() knows the type. */
bool spc_record_is_wanted(uint32_t type);

/*
 * Reads only what ordering needs: the header, attr, ids, time and CPU. Returns false for a
 * malformed record, or one of an unknown event.
 */
bool spc_record_identify(const spc_attrs *attrs, spc_cursor bytes, spc_record *record);

/* Reads all of a record, whose attr spc_record_identify() gave. Returns false if malformed. */
bool spc_record_decode(const spc_attrs *attrs, uint32_t attr, spc_cursor bytes, spc_record *record);

/*
 * Fills in `record->sample` from `bytes` and `absent_size`, and changes nothing else. Any thread
 * may call it, with a copy of the record's attr. Returns false if the sample is malformed.
 */
bool spc_sample_decode(const spc_attr *attr, spc_record *record);

/* Steps over one counter of a sample. The event's read_format must hold SPC_READ_ID. */
bool spc_counters_next(const spc_attr *attr, spc_cursor *counters, uint64_t *id, uint64_t *value);

static inline spc_mode spc_record_mode(const spc_record *record)
{
    static const uint8_t modes[SPC_MISC_CPUMODE + 1] = {SPC_MODE_UNKNOWN,      SPC_MODE_KERNEL,
                                                        SPC_MODE_USER,         SPC_MODE_HYPERVISOR,
                                                        SPC_MODE_GUEST_KERNEL, SPC_MODE_GUEST_USER};
    return (spc_mode)modes[record->header.misc & SPC_MISC_CPUMODE];
}

#endif
