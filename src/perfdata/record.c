#include "perfdata/record.h"

#include "perfdata/identity.h"

enum {
    PROT_WRITABLE = 2,
    PROT_EXECUTE = 4,
    FLAG_SHARED = 1,
    MMAP_BUILD_ID_SIZE = 20,
    KSYMBOL_FIXED_SIZE = 16,
    KSYMBOL_UNREGISTER = 1,
    MAX_TRAILER_SIZE = 48
};

bool spc_record_is_wanted(uint32_t type)
{
    switch (type) {
    case SPC_PERF_MMAP:
    case SPC_PERF_LOST:
    case SPC_PERF_COMM:
    case SPC_PERF_EXIT:
    case SPC_PERF_THROTTLE:
    case SPC_PERF_UNTHROTTLE:
    case SPC_PERF_FORK:
    case SPC_PERF_SAMPLE:
    case SPC_PERF_MMAP2:
    case SPC_PERF_LOST_SAMPLES:
    case SPC_PERF_SWITCH:
    case SPC_PERF_SWITCH_CPU_WIDE:
    case SPC_PERF_KSYMBOL:
    case SPC_PERF_CGROUP:
    case SPC_PERF_CALLCHAIN_DEFERRED:
        return true;
    default:
        return false;
    }
}

static inline uint64_t word_if(spc_cursor *cursor, bool is_present)
{
    return is_present ? spc_cursor_u64(cursor) : 0;
}

/* Some kernels give a KSYMBOL too large a size. Its trailer follows its name all the same. */
static void trim_ksymbol(const spc_attrs *attrs, spc_cursor *body)
{
    spc_cursor name = *body;
    spc_cursor_bytes(&name, KSYMBOL_FIXED_SIZE);
    size_t payload = KSYMBOL_FIXED_SIZE + (spc_cursor_text_length(&name) + 8) / 8 * 8;
    for (size_t trailer = 0; trailer <= MAX_TRAILER_SIZE; trailer += 8) {
        spc_cursor whole = *body, candidate = spc_cursor_take(&whole, payload + trailer);
        uint32_t attr = candidate.overrun ? SPC_NONE : spc_attrs_of_trailer(attrs, candidate);
        if (attr != SPC_NONE && spc_attr_trailer_size(&attrs->list.items[attr]) == trailer) {
            *body = candidate;
            return;
        }
    }
}

bool spc_record_identify(const spc_attrs *attrs, spc_cursor bytes, spc_record *record)
{
    record->header = spc_record_header_decode(&bytes);
    if (record->header.type == SPC_PERF_KSYMBOL && attrs->list.count)
        trim_ksymbol(attrs, &bytes);
    return spc_record_identify_body(attrs, bytes, record);
}

static size_t count_of(uint64_t format, uint64_t fields)
{
    return (size_t)__builtin_popcountll(format & fields);
}

static spc_cursor take_counters(spc_cursor *body, uint64_t format)
{
    size_t times = count_of(format, SPC_READ_TIME_ENABLED | SPC_READ_TIME_RUNNING);
    size_t words = 1 + count_of(format, SPC_READ_ID | SPC_READ_LOST);
    if (!(format & SPC_READ_GROUP))
        return spc_cursor_take(body, 8 * (times + words));
    uint64_t count = spc_cursor_u64(body);
    spc_cursor_bytes(body, 8 * times);
    return spc_cursor_take_array(body, count, 8 * words);
}

bool spc_counters_next(const spc_attr *attr, spc_cursor *counters, uint64_t *id, uint64_t *value)
{
    uint64_t format = attr->read_format;
    *value = spc_cursor_u64(counters);
    if (!(format & SPC_READ_GROUP))
        spc_cursor_bytes(counters,
                         8 * count_of(format, SPC_READ_TIME_ENABLED | SPC_READ_TIME_RUNNING));
    *id = spc_cursor_u64(counters);
    word_if(counters, format & SPC_READ_LOST);
    return !counters->overrun;
}

static void read_branches(spc_cursor *body, const spc_attr *attr, spc_perf_sample *sample)
{
    uint64_t count = spc_cursor_u64(body);
    if (attr->branch_sample_type & SPC_BRANCH_HW_INDEX)
        sample->branch_index = spc_cursor_u64(body);
    sample->branches = spc_cursor_take_array(body, count, SPC_BRANCH_ENTRY_SIZE);
    if (attr->has_branch_counters)
        spc_cursor_take_array(body, count, 8);
}

/* Returns false if the place of the later fields cannot be known. */
static bool read_user_state(spc_cursor *body, const spc_attr *attr, spc_record *record)
{
    spc_perf_sample *sample = &record->sample;
    uint64_t abi = word_if(body, attr->sample_type & SPC_SAMPLE_REGS_USER);
    /* Any other ABI adds data of a size that we cannot know, which hides the stack. */
    if (abi > SPC_REGS_ABI_64)
        return false;
    sample->register_abi = abi;
    if (abi != SPC_REGS_ABI_NONE)
        sample->registers = spc_cursor_take(body, 8 * count_of(attr->user_register_mask, ~0ULL));
    uint64_t size = word_if(body, attr->sample_type & SPC_SAMPLE_STACK_USER);
    if (size == 0)
        return true;
    spc_cursor copy = spc_cursor_take(body, size - record->absent_size);
    uint64_t valid = spc_cursor_u64(body);
    sample->stack = spc_cursor_take(&copy, record->absent_size ? 0 : valid);
    sample->copy_size = (uint16_t)size;
    sample->valid_size = (uint16_t)valid;
    if (copy.overrun)
        spc_cursor_fail(body);
    return true;
}

static uint64_t read_cgroup(spc_cursor *body, const spc_attr *attr)
{
    const uint64_t fields = attr->sample_type;
    word_if(body, fields & (SPC_SAMPLE_WEIGHT | SPC_SAMPLE_WEIGHT_STRUCT));
    spc_cursor_bytes(body, 8 * count_of(fields, SPC_SAMPLE_DATA_SRC | SPC_SAMPLE_TRANSACTION));
    uint64_t abi = word_if(body, fields & SPC_SAMPLE_REGS_INTR);
    if (abi > SPC_REGS_ABI_64)
        return 0;
    if (abi != SPC_REGS_ABI_NONE)
        spc_cursor_bytes(body, 8 * count_of(attr->interrupt_register_mask, ~0ULL));
    word_if(body, fields & SPC_SAMPLE_PHYS_ADDR);
    return spc_cursor_u64(body);
}

bool spc_sample_decode(const spc_attr *attr, spc_record *record)
{
    spc_cursor body = record->bytes;
    const uint64_t fields = attr->sample_type;
    spc_perf_sample *sample = &record->sample;
    const spc_cursor none = {body.at, body.at, body.swap, false};
    sample->counters = sample->chain = sample->raw = sample->branches = none;
    sample->registers = sample->stack = none;
    sample->register_abi = SPC_REGS_ABI_NONE;
    sample->copy_size = sample->valid_size = 0;
    sample->cgroup = 0;
    sample->branch_index = UINT64_MAX;

    spc_cursor_bytes(&body, SPC_PERF_HEADER_SIZE);
    spc_cursor start = spc_cursor_take(&body, attr->sample_start.size);
    word_if(&start, fields & SPC_SAMPLE_IDENTIFIER);
    sample->ip = word_if(&start, fields & SPC_SAMPLE_IP);
    sample->period = fields & SPC_SAMPLE_PERIOD ? spc_cursor_u64(&body) : attr->rate;
    if (fields & SPC_SAMPLE_READ)
        sample->counters = take_counters(&body, attr->read_format);
    if (fields & SPC_SAMPLE_CALLCHAIN)
        sample->chain = spc_cursor_take_array(&body, spc_cursor_u64(&body), 8);
    if (fields & SPC_SAMPLE_RAW)
        sample->raw = spc_cursor_take(&body, spc_cursor_u32(&body));
    if (fields & SPC_SAMPLE_BRANCH_STACK)
        read_branches(&body, attr, sample);
    if ((fields & (SPC_SAMPLE_REGS_USER | SPC_SAMPLE_STACK_USER)) &&
        !read_user_state(&body, attr, record))
        return !body.overrun;
    if (fields & SPC_SAMPLE_CGROUP)
        sample->cgroup = read_cgroup(&body, attr);
    return !body.overrun;
}

static spc_text rest_as_text(const spc_cursor *body)
{
    return (spc_text){(const char *)body->at, spc_cursor_text_length(body)};
}

static void read_file_identity(spc_cursor *body, uint16_t misc, spc_perf_mmap *mmap)
{
    if (misc & SPC_MISC_MMAP_BUILD_ID) {
        uint8_t size = spc_cursor_u8(body);
        spc_cursor_bytes(body, 3);
        const uint8_t *bytes = spc_cursor_bytes(body, MMAP_BUILD_ID_SIZE);
        if (bytes && size <= MMAP_BUILD_ID_SIZE) {
            mmap->build_id.size = size;
            memcpy(mmap->build_id.bytes, bytes, size);
        }
        return;
    }
    mmap->device_major = spc_cursor_u32(body);
    mmap->device_minor = spc_cursor_u32(body);
    mmap->inode = spc_cursor_u64(body);
    mmap->inode_generation = spc_cursor_u64(body);
}

static void read_mmap(spc_cursor *body, spc_record_header header, spc_perf_mmap *mmap)
{
    *mmap = (spc_perf_mmap){.is_executable = !(header.misc & SPC_MISC_MMAP_DATA)};
    mmap->pid = spc_read_task_id(body);
    mmap->tid = spc_read_task_id(body);
    mmap->start = spc_cursor_u64(body);
    mmap->size = spc_cursor_u64(body);
    mmap->offset = spc_cursor_u64(body);
    if (header.type == SPC_PERF_MMAP2) {
        read_file_identity(body, header.misc, mmap);
        /* perf inject and some kernels leave the protection 0. */
        mmap->protection = spc_cursor_u32(body);
        if (mmap->protection)
            mmap->is_executable = mmap->protection & PROT_EXECUTE;
        mmap->is_writable = mmap->protection & PROT_WRITABLE;
        mmap->is_shared = spc_cursor_u32(body) & FLAG_SHARED;
    }
    mmap->path = rest_as_text(body);
}

static void read_task(spc_cursor *body, spc_perf_task *task)
{
    task->pid = spc_read_task_id(body);
    task->parent_pid = spc_read_task_id(body);
    task->tid = spc_read_task_id(body);
    task->parent_tid = spc_read_task_id(body);
}

static void read_ksymbol(spc_cursor *body, spc_perf_ksymbol *symbol)
{
    symbol->start = spc_cursor_u64(body);
    symbol->size = spc_cursor_u32(body);
    spc_cursor_u16(body);
    symbol->is_removed = spc_cursor_u16(body) & KSYMBOL_UNREGISTER;
    symbol->name = rest_as_text(body);
}

static void read_side_band(spc_cursor *body, spc_record *record)
{
    switch (record->header.type) {
    case SPC_PERF_MMAP:
    case SPC_PERF_MMAP2:
        read_mmap(body, record->header, &record->mmap);
        break;
    case SPC_PERF_COMM:
        record->comm.pid = spc_read_task_id(body);
        record->comm.tid = spc_read_task_id(body);
        record->comm.name = rest_as_text(body);
        break;
    case SPC_PERF_FORK:
    case SPC_PERF_EXIT:
        read_task(body, &record->task);
        break;
    case SPC_PERF_LOST:
        spc_cursor_u64(body);
        record->lost_count = spc_cursor_u64(body);
        break;
    case SPC_PERF_LOST_SAMPLES:
        record->lost_count = spc_cursor_u64(body);
        break;
    case SPC_PERF_THROTTLE:
    case SPC_PERF_UNTHROTTLE:
        spc_cursor_bytes(body, 16); /* time, id */
        record->stream_id = spc_cursor_u64(body);
        break;
    case SPC_PERF_KSYMBOL:
        read_ksymbol(body, &record->ksymbol);
        break;
    case SPC_PERF_CGROUP:
        record->cgroup.id = spc_cursor_u64(body);
        record->cgroup.path = rest_as_text(body);
        break;
    case SPC_PERF_CALLCHAIN_DEFERRED:
        record->deferred.cookie = spc_cursor_u64(body);
        record->deferred.chain = spc_cursor_take_array(body, spc_cursor_u64(body), 8);
        break;
    default:
        break;
    }
}

bool spc_record_decode(const spc_attrs *attrs, uint32_t attr, spc_cursor bytes, spc_record *record)
{
    record->bytes = bytes;
    record->absent_size = 0;
    record->attr = attr;
    record->header = spc_record_header_decode(&bytes);
    const spc_attr *event = &attrs->list.items[attr];
    if (record->header.type == SPC_PERF_SAMPLE)
        return spc_read_sample_start(event, bytes, record) && spc_sample_decode(event, record);
    if (record->header.type == SPC_PERF_KSYMBOL)
        trim_ksymbol(attrs, &bytes);
    if (!spc_take_trailer(event, &bytes, record))
        return false;
    read_side_band(&bytes, record);
    return !bytes.overrun;
}
