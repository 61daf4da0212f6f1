/* Our decoding, against records that libperf's and the kernel's own structs lay out. */
#include "perfdata/user_records.h"
#include "unit.h"

#include <perf/event.h>
#include <stddef.h>
#include <sys/mman.h>

#define SAME(ours, theirs) _Static_assert((uint64_t)(ours) == (uint64_t)(theirs), #ours)
#define SAME_RECORD(name) SAME(SPC_PERF_##name, PERF_RECORD_##name)

SAME(SPC_PERF_HEADER_SIZE, sizeof(struct perf_event_header));
SAME(SPC_BRANCH_ENTRY_SIZE, sizeof(struct perf_branch_entry));
SAME(SPC_PERF_TRACING_DATA, PERF_RECORD_HEADER_TRACING_DATA);
SAME(SPC_PERF_EVENT_TYPE, PERF_RECORD_HEADER_EVENT_TYPE);
SAME(SPC_MISC_COMM_EXEC, PERF_RECORD_MISC_COMM_EXEC);
SAME(SPC_MISC_SWITCH_OUT, PERF_RECORD_MISC_SWITCH_OUT);
SAME(SPC_MISC_SWITCH_PREEMPT, PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
SAME(SPC_CONTEXT_KERNEL, PERF_CONTEXT_KERNEL);
SAME(SPC_CONTEXT_USER, PERF_CONTEXT_USER);
SAME(SPC_CONTEXT_HYPERVISOR, PERF_CONTEXT_HV);
SAME(SPC_CONTEXT_GUEST_KERNEL, PERF_CONTEXT_GUEST_KERNEL);
SAME(SPC_CONTEXT_GUEST_USER, PERF_CONTEXT_GUEST_USER);
SAME_RECORD(FINISHED_ROUND);
SAME_RECORD(AUXTRACE);
SAME_RECORD(COMPRESSED);
SAME_RECORD(STAT);

enum {
    EVENT_ID = 77
};

struct trailer {
    __u32 pid, tid;
    __u64 time;
    __u32 cpu, reserved;
};

struct rig {
    spc_options *options;
    spc_session session;
    spc_record record;
    union perf_event event;
};

static spc_cursor seal(struct rig *r, uint32_t type, size_t size)
{
    r->event.header.type = type;
    r->event.header.size = (uint16_t)size;
    return spc_cursor_make(&r->event, size, SPC_HOST_BIG_ENDIAN);
}

static void read_user_record(struct rig *r, uint32_t type, size_t size)
{
    REQUIRE_OK(spc_user_record_read(&r->session, seal(r, type, size)));
    REQUIRE(!r->session.malformed_records);
    memset(&r->event, 0, sizeof r->event);
}

static const spc_attr *rig_begin(struct rig *r)
{
    memset(r, 0, sizeof *r);
    REQUIRE_OK(spc_options_create(&r->options));
    spc_session_init(&r->session, r->options, (spc_consumer){0});
    r->session.big_endian = SPC_HOST_BIG_ENDIAN;
    r->event.attr.attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_freq = 997,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .freq = 1,
        .precise_ip = 2,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_callchain_user = 1,
        .use_clockid = 1,
        .context_switch = 1,
        .sample_regs_user = 0x180,
        .sample_stack_user = 16,
        .clockid = 7,
        .sample_max_stack = 99};
    size_t ids_at = offsetof(struct perf_record_header_attr, attr) + sizeof r->event.attr.attr;
    memcpy((char *)&r->event + ids_at, &(__u64){EVENT_ID}, sizeof(__u64));
    read_user_record(r, PERF_RECORD_HEADER_ATTR, ids_at + sizeof(__u64));
    REQUIRE(r->session.attrs.list.count == 1);
    return r->session.attrs.list.items;
}

static void rig_end(struct rig *r)
{
    spc_session_free(&r->session);
    spc_options_destroy(r->options);
}

static const spc_record *decode_sealed(struct rig *r, spc_cursor bytes)
{
    REQUIRE(spc_record_is_wanted(r->event.header.type));
    REQUIRE(spc_record_identify(&r->session.attrs, bytes, &r->record));
    REQUIRE(spc_record_decode(&r->session.attrs, r->record.attr, bytes, &r->record));
    CU_ASSERT(r->record.pid == 11 && r->record.tid == 12);
    CU_ASSERT(r->record.time == 123456789012 && r->record.cpu == 3);
    return &r->record;
}

/* Ends the first `size` bytes of the event with a trailer, and decodes them. */
static const spc_record *decode(struct rig *r, uint32_t type, size_t size)
{
    struct trailer trailer = {11, 12, 123456789012, 3};
    memcpy((char *)&r->event + size, &trailer, sizeof trailer);
    return decode_sealed(r, seal(r, type, size + sizeof trailer));
}

static bool reads(spc_text text, const char *expected)
{
    return text.length == strlen(expected) && memcmp(text.start, expected, text.length) == 0;
}

UNIT_TEST(attr_fields_and_bits)
{
    struct rig r;
    const spc_attr *attr = rig_begin(&r);
    CU_ASSERT(spc_attr_is_software(attr, SPC_SOFTWARE_TASK_CLOCK));
    CU_ASSERT(attr->rate == 997 && attr->by_frequency && attr->precision == 2);
    CU_ASSERT(attr->exclude_kernel && attr->context_switch);
    CU_ASSERT(!attr->exclude_user && !attr->exclude_hypervisor && !attr->exclude_guest);
    CU_ASSERT(!attr->inherit && !attr->write_backward);
    CU_ASSERT(attr->use_clock_id && attr->clock_id == 7 && attr->max_stack == 99);
    CU_ASSERT(attr->user_register_mask == 0x180 && attr->stack_copy_size == 16);
    CU_ASSERT_EQUAL(spc_attr_trailer_size(attr), sizeof(struct trailer));
    rig_end(&r);
}

UNIT_TEST(mappings)
{
    struct rig r;
    rig_begin(&r);
    r.event.mmap = (struct perf_record_mmap){{0}, 21, 22, 0x1000, 0x2000, 0x3000, "/bin/a"};
    const spc_perf_mmap *map =
        &decode(&r, PERF_RECORD_MMAP, offsetof(struct perf_record_mmap, filename) + 8)->mmap;
    CU_ASSERT(map->pid == 21 && map->tid == 22 && reads(map->path, "/bin/a"));
    CU_ASSERT(map->start == 0x1000 && map->size == 0x2000 && map->offset == 0x3000);

    size_t size = offsetof(struct perf_record_mmap2, filename) + 8;
    r.event.mmap2 = (struct perf_record_mmap2){.pid = 23,
                                               .start = 0x4000,
                                               .len = 0x5000,
                                               .pgoff = 0x6000,
                                               .maj = 8,
                                               .min = 1,
                                               .ino = 900,
                                               .ino_generation = 901,
                                               .prot = PROT_READ | PROT_EXEC,
                                               .filename = "/bin/b"};
    decode(&r, PERF_RECORD_MMAP2, size);
    CU_ASSERT(map->pid == 23 && reads(map->path, "/bin/b") && map->is_executable);
    CU_ASSERT(map->start == 0x4000 && map->size == 0x5000 && map->offset == 0x6000);
    CU_ASSERT(map->device_major == 8 && map->device_minor == 1 && !map->build_id.size);
    CU_ASSERT(map->inode == 900 && map->inode_generation == 901);

    r.event.header.misc = PERF_RECORD_MISC_MMAP_BUILD_ID;
    r.event.mmap2.build_id_size = 16;
    memcpy(r.event.mmap2.build_id, "0123456789abcdef", 17);
    decode(&r, PERF_RECORD_MMAP2, size);
    CU_ASSERT(map->build_id.size == 16 && !memcmp(map->build_id.bytes, "0123456789abcdef", 16));
    CU_ASSERT_EQUAL(map->inode, 0);
    rig_end(&r);
}

UNIT_TEST(tasks_and_switches)
{
    struct rig r;
    rig_begin(&r);
    r.event.comm = (struct perf_record_comm){.pid = 31, .tid = 32, .comm = "fifteen letters"};
    const spc_perf_comm *comm = &decode(&r, PERF_RECORD_COMM, sizeof r.event.comm)->comm;
    CU_ASSERT(comm->pid == 31 && comm->tid == 32 && reads(comm->name, "fifteen letters"));
    for (int is_exit = 0; is_exit < 2; is_exit++) {
        r.event.fork = (struct perf_record_fork){
            .pid = 41, .ppid = 42, .tid = 43, .ptid = 44, .time = 123456789012};
        const spc_perf_task *task =
            &decode(&r, is_exit ? PERF_RECORD_EXIT : PERF_RECORD_FORK, sizeof r.event.fork)->task;
        CU_ASSERT(task->pid == 41 && task->parent_pid == 42);
        CU_ASSERT(task->tid == 43 && task->parent_tid == 44);
    }
    decode(&r, PERF_RECORD_SWITCH, sizeof r.event.header);
    decode(&r, PERF_RECORD_SWITCH_CPU_WIDE, sizeof r.event.context_switch);
    rig_end(&r);
}

UNIT_TEST(losses_throttling_and_kernel_symbols)
{
    struct rig r;
    rig_begin(&r);
    r.event.lost = (struct perf_record_lost){.id = EVENT_ID, .lost = 51};
    CU_ASSERT_EQUAL(decode(&r, PERF_RECORD_LOST, sizeof r.event.lost)->lost_count, 51);
    r.event.lost_samples = (struct perf_record_lost_samples){.lost = 52};
    CU_ASSERT_EQUAL(decode(&r, PERF_RECORD_LOST_SAMPLES, sizeof r.event.lost_samples)->lost_count,
                    52);
    r.event.throttle =
        (struct perf_record_throttle){.time = 123456789012, .id = EVENT_ID, .stream_id = 53};
    CU_ASSERT_EQUAL(decode(&r, PERF_RECORD_THROTTLE, sizeof r.event.throttle)->stream_id, 53);
    CU_ASSERT_EQUAL(decode(&r, PERF_RECORD_UNTHROTTLE, sizeof r.event.throttle)->stream_id, 53);
    r.event.ksymbol = (struct perf_record_ksymbol){.addr = 0x7000,
                                                   .len = 54,
                                                   .ksym_type = PERF_RECORD_KSYMBOL_TYPE_BPF,
                                                   .flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
                                                   .name = "bpf_x"};
    const spc_perf_ksymbol *symbol =
        &decode(&r, PERF_RECORD_KSYMBOL, offsetof(struct perf_record_ksymbol, name) + 8)->ksymbol;
    CU_ASSERT(symbol->start == 0x7000 && symbol->size == 54 && symbol->is_removed);
    CU_ASSERT(reads(symbol->name, "bpf_x"));
    rig_end(&r);
}

UNIT_TEST(sample_with_a_chain_registers_and_a_stack)
{
    struct {
        __u64 ip;
        struct trailer ids;
        __u64 period, depth, chain[2], abi, registers[2], stack_size, stack[2], stack_used;
    } body = {0x8000,
              {11, 12, 123456789012, 3},
              61,
              2,
              {PERF_CONTEXT_KERNEL, 0x8000},
              PERF_SAMPLE_REGS_ABI_64,
              {62, 63},
              16,
              {64, 65},
              8};
    struct rig r;
    rig_begin(&r);
    size_t start = offsetof(struct perf_record_sample, array);
    memcpy((char *)&r.event + start, &body, sizeof body);
    r.event.header.misc = PERF_RECORD_MISC_GUEST_KERNEL;
    spc_perf_sample sample =
        decode_sealed(&r, seal(&r, PERF_RECORD_SAMPLE, start + sizeof body))->sample;
    CU_ASSERT_EQUAL(spc_record_mode(&r.record), SPC_MODE_GUEST_KERNEL);
    CU_ASSERT(sample.ip == 0x8000 && sample.period == 61 && spc_cursor_left(&sample.chain) == 16);
    CU_ASSERT(sample.register_abi == SPC_REGS_ABI_64 && spc_cursor_u64(&sample.registers) == 62);
    CU_ASSERT(spc_cursor_left(&sample.stack) == 8 && spc_cursor_u64(&sample.stack) == 64);
    rig_end(&r);
}

UNIT_TEST(records_of_the_perf_tool)
{
    struct rig r;
    const spc_attr *attr = rig_begin(&r);
    const spc_features *features = &r.session.features;

    r.event.time_conv = (struct perf_record_time_conv){
        .time_shift = 1, .time_mult = 2, .time_zero = 3, .time_cycles = 4, .time_mask = 5};
    r.event.time_conv.cap_user_time_short = 1;
    read_user_record(&r, PERF_RECORD_TIME_CONV, sizeof r.event.time_conv);
    const spc_time_conversion *time = &features->time_conversion;
    CU_ASSERT(time->shift == 1 && time->multiplier == 2 && time->zero == 3);
    CU_ASSERT(time->cycles == 4 && time->mask == 5 && time->is_short);

    size_t at = offsetof(struct perf_record_header_build_id, filename);
    r.event.header.misc = PERF_RECORD_MISC_USER | SPC_MISC_BUILD_ID_SIZE;
    r.event.build_id.size = 8;
    memcpy(r.event.build_id.data, "8 bytes", 8);
    memcpy((char *)&r.event + at, "/bin/c", 7);
    read_user_record(&r, PERF_RECORD_HEADER_BUILD_ID, at + 12);
    const spc_build_id *id = spc_features_build_id(features, "/bin/c");
    CU_ASSERT(id && id->size == 8 && memcmp(id->bytes, "8 bytes", 8) == 0);

    at = offsetof(struct perf_record_event_update, id) + sizeof r.event.event_update.id;
    r.event.event_update.type = PERF_EVENT_UPDATE__NAME;
    r.event.event_update.id = EVENT_ID;
    memcpy((char *)&r.event + at, "renamed", 8);
    read_user_record(&r, PERF_RECORD_EVENT_UPDATE, at + 8);
    CU_ASSERT(attr->name && strcmp(attr->name, "renamed") == 0);

    at = offsetof(struct perf_record_header_feature, data);
    r.event.feat.feat_id = SPC_FEATURE_HOSTNAME;
    memcpy((char *)&r.event + at, &(__u32){4}, 4);
    memcpy((char *)&r.event + at + 4, "box", 4);
    read_user_record(&r, PERF_RECORD_HEADER_FEATURE, at + 8);
    CU_ASSERT_STRING_EQUAL(features->recording.hostname, "box");

    at = offsetof(struct perf_record_thread_map, entries);
    struct perf_record_thread_map_entry any_thread = {.pid = (__u64)-1};
    r.event.thread_map.nr = 1;
    memcpy((char *)&r.event + at, &any_thread, sizeof any_thread);
    read_user_record(&r, PERF_RECORD_THREAD_MAP, at + sizeof any_thread);
    CU_ASSERT_EQUAL(features->target, SPC_TARGET_CPUS);
    rig_end(&r);
}
