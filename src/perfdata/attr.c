#include "perfdata/attr.h"

#include "spool/model.h"

enum {
    FIRST_ATTR_SIZE = 64,
    MAX_IDS = 16 * 1024 * 1024
};

/* A big-endian compiler fills bit fields from the top. */
static unsigned bit_field(uint64_t word, bool big_endian, unsigned first, unsigned width)
{
    return (unsigned)(word >> (big_endian ? 64 - first - width : first)) & ((1U << width) - 1);
}

static void decode_flags(uint64_t word, bool big_endian, spc_attr *attr)
{
    const struct {
        unsigned bit;
        bool *flag;
    } flags[] = {
        {1, &attr->inherit},         {4, &attr->exclude_user},
        {5, &attr->exclude_kernel},  {6, &attr->exclude_hypervisor},
        {10, &attr->by_frequency},   {12, &attr->enable_on_exec},
        {18, &attr->sample_id_all},  {19, &attr->exclude_host},
        {20, &attr->exclude_guest},  {25, &attr->use_clock_id},
        {26, &attr->context_switch}, {27, &attr->write_backward},
        {38, &attr->defers_chains},  {8, &attr->tracks_mappings},
    };
    for (size_t i = 0; i < SPC_COUNT(flags); i++)
        *flags[i].flag = bit_field(word, big_endian, flags[i].bit, 1);
    attr->precision = (uint8_t)bit_field(word, big_endian, 15, 2);
}

bool spc_attr_decode(spc_cursor *cursor, spc_attr *attr)
{
    spc_cursor peek = *cursor;
    spc_cursor_u32(&peek);
    uint32_t size = spc_cursor_u32(&peek);
    /* Fields that an older perf lacks lie past the end, and so read as zeros. */
    spc_cursor fields = spc_cursor_take(cursor, size ? size : FIRST_ATTR_SIZE);
    if (spc_cursor_left(&fields) < FIRST_ATTR_SIZE)
        return false;
    *attr = (spc_attr){.type = spc_cursor_u32(&fields)};
    spc_cursor_u32(&fields);
    attr->config = spc_cursor_u64(&fields);
    attr->rate = spc_cursor_u64(&fields);
    attr->sample_type = spc_cursor_u64(&fields);
    attr->read_format = spc_cursor_u64(&fields);
    decode_flags(spc_cursor_u64(&fields), fields.swap != SPC_HOST_BIG_ENDIAN, attr);
    spc_cursor_bytes(&fields, 24); /* wakeup_events, bp_type, config1, config2 */
    attr->branch_sample_type = spc_cursor_u64(&fields);
    attr->user_register_mask = spc_cursor_u64(&fields);
    attr->stack_copy_size = spc_cursor_u32(&fields);
    attr->clock_id = (int32_t)spc_cursor_u32(&fields);
    attr->interrupt_register_mask = spc_cursor_u64(&fields);
    spc_cursor_u32(&fields); /* aux_watermark */
    attr->max_stack = spc_cursor_u16(&fields);
    attr->has_branch_counters = attr->branch_sample_type & SPC_BRANCH_COUNTERS;
    return true;
}

static uint8_t size_of_fields(const spc_attr *attr, uint64_t fields)
{
    return (uint8_t)(8 * __builtin_popcountll(attr->sample_type & fields));
}

/* `before` are the fields that precede the ids, and `between` those between the time and the CPU.
 */
static spc_identity_layout layout_of(const spc_attr *attr, uint64_t before, uint64_t between,
                                     uint64_t after)
{
    const uint64_t up_to_cpu = before | SPC_SAMPLE_TID | SPC_SAMPLE_TIME | between;
    return (spc_identity_layout){.ids = size_of_fields(attr, before),
                                 .time = size_of_fields(attr, before | SPC_SAMPLE_TID),
                                 .cpu = size_of_fields(attr, up_to_cpu),
                                 .size = size_of_fields(attr, up_to_cpu | SPC_SAMPLE_CPU | after)};
}

static void lay_out(spc_attr *attr)
{
    const uint64_t ids = SPC_SAMPLE_ID | SPC_SAMPLE_STREAM_ID;
    attr->sample_start =
        layout_of(attr, SPC_SAMPLE_IDENTIFIER | SPC_SAMPLE_IP, SPC_SAMPLE_ADDR | ids, 0);
    attr->trailer = layout_of(attr, 0, ids, SPC_SAMPLE_IDENTIFIER);
    if (!attr->sample_id_all)
        attr->trailer.size = 0;
    attr->sample_id_offset = 0;
    attr->trailer_id_distance = 8;
    if (attr->sample_type & SPC_SAMPLE_IDENTIFIER)
        return;
    attr->sample_id_offset =
        size_of_fields(attr, SPC_SAMPLE_IP | SPC_SAMPLE_TID | SPC_SAMPLE_TIME | SPC_SAMPLE_ADDR);
    attr->trailer_id_distance += size_of_fields(attr, SPC_SAMPLE_STREAM_ID | SPC_SAMPLE_CPU);
}

spc_error *spc_attrs_add_id(spc_attrs *attrs, uint32_t attr, uint64_t id)
{
    if (attrs->by_id.count >= MAX_IDS)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of %d event ids", MAX_IDS);
    attrs->version++;
    return spc_map_set(&attrs->by_id, id, attr);
}

spc_error *spc_attrs_add(spc_attrs *attrs, const spc_attr *attr, spc_cursor ids)
{
    if (attrs->list.count >= SPC_MAX_EVENTS)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of %d events", SPC_MAX_EVENTS);
    uint32_t index = (uint32_t)attrs->list.count;
    SPC_TRY(SPC_VEC_PUSH(&attrs->list, *attr));
    attrs->list.items[index].id_count = spc_cursor_left(&ids) / 8;
    attrs->version++;
    lay_out(&attrs->list.items[index]);
    while (spc_cursor_left(&ids) >= 8)
        SPC_TRY(spc_attrs_add_id(attrs, index, spc_cursor_u64(&ids)));
    return NULL;
}

/* perf gives the records that it makes up the id 0, and the layout of its first event. */
static uint32_t attr_of_id(const spc_attrs *attrs, spc_cursor at_id)
{
    uint64_t id = spc_cursor_u64(&at_id);
    if (at_id.overrun)
        return SPC_NONE;
    return id ? spc_map_get(&attrs->by_id, id) : 0;
}

/* All events keep their id in the same place, so the first one tells where. */
uint32_t spc_attrs_of_sample(const spc_attrs *attrs, spc_cursor body)
{
    if (attrs->list.count <= 1)
        return attrs->list.count ? 0 : SPC_NONE;
    const spc_attr *first = attrs->list.items;
    if (!(first->sample_type & (SPC_SAMPLE_IDENTIFIER | SPC_SAMPLE_ID)))
        return 0;
    spc_cursor_bytes(&body, first->sample_id_offset);
    return attr_of_id(attrs, body);
}

uint32_t spc_attrs_of_trailer(const spc_attrs *attrs, spc_cursor body)
{
    if (attrs->list.count <= 1)
        return attrs->list.count ? 0 : SPC_NONE;
    const spc_attr *first = attrs->list.items;
    if (!first->sample_id_all || !(first->sample_type & (SPC_SAMPLE_IDENTIFIER | SPC_SAMPLE_ID)))
        return 0;
    const size_t from_end = first->trailer_id_distance;
    if (spc_cursor_left(&body) < from_end)
        return SPC_NONE;
    spc_cursor_bytes(&body, spc_cursor_left(&body) - from_end);
    return attr_of_id(attrs, body);
}

void spc_attrs_free(spc_attrs *attrs)
{
    SPC_VEC_FREE(&attrs->list);
    spc_map_free(&attrs->by_id);
}
