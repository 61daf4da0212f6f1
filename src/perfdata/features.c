#include "perfdata/features.h"

#include "base/text.h"
#include "perfdata/command_line.h"

enum {
    BUILD_ID_SIZE = 20,
    CPUMODE_KERNEL = 1,
    CPUMODE_USER = 2,
    MAX_NAME = 4096
};

void spc_features_init(spc_features *features)
{
    *features = (spc_features){.recording = spc_blank_recording()};
}

void spc_features_free(spc_features *features)
{
    spc_tracing_free(&features->tracing);
    spc_strings_free(&features->build_id_paths);
    SPC_VEC_FREE(&features->build_ids);
    SPC_VEC_FREE(&features->watched_tids);
    spc_arena_free(&features->arena);
}

static spc_error *check(const spc_cursor *section)
{
    return section->overrun ? spc_fail(SPC_ERROR_CORRUPT, "it is shorter than its contents") : NULL;
}

static spc_cursor take_string(spc_cursor *section)
{
    return spc_cursor_take(section, spc_cursor_u32(section));
}

static spc_error *keep_text(spc_features *features, spc_cursor text, const char **out)
{
    size_t length = spc_cursor_text_length(&text);
    const char *copy = spc_arena_clean_text(&features->arena, text.at, SPC_MIN(length, MAX_NAME));
    if (!copy)
        return spc_no_memory();
    *out = copy;
    return NULL;
}

static spc_error *read_text(spc_features *features, spc_cursor section, const char **out)
{
    spc_cursor text = take_string(&section);
    SPC_TRY(check(&section));
    return keep_text(features, text, out);
}

spc_error *spc_features_name_event(spc_features *features, spc_attr *attr, spc_cursor name)
{
    return spc_cursor_text_length(&name) ? keep_text(features, name, &attr->name) : NULL;
}

static spc_error *read_event_names(spc_features *features, spc_attrs *attrs, spc_cursor section)
{
    uint32_t count = spc_cursor_u32(&section), attr_size = spc_cursor_u32(&section);
    for (uint32_t i = 0; i < count && !section.overrun; i++) {
        spc_cursor_bytes(&section, attr_size);
        uint32_t id_count = spc_cursor_u32(&section);
        spc_cursor name = take_string(&section);
        spc_cursor ids = spc_cursor_take_array(&section, id_count, 8);
        uint32_t index = id_count ? spc_map_get(&attrs->by_id, spc_cursor_u64(&ids)) : SPC_NONE;
        if (index == SPC_NONE && count == attrs->list.count)
            index = i;
        if (index != SPC_NONE && !section.overrun)
            SPC_TRY(spc_features_name_event(features, &attrs->list.items[index], name));
    }
    return check(&section);
}

/* When one member of a group asks for branch counters, the samples of all carry them. */
static spc_error *read_groups(spc_attrs *attrs, spc_cursor section)
{
    uint32_t count = spc_cursor_u32(&section);
    for (uint32_t group = 0; group < SPC_MIN(count, SPC_MAX_EVENTS); group++) {
        take_string(&section);
        size_t first = spc_cursor_u32(&section), members = spc_cursor_u32(&section);
        if (first > attrs->list.count || members > attrs->list.count - first)
            spc_cursor_fail(&section);
        SPC_TRY(check(&section));
        bool any = false;
        for (size_t i = first; i < first + members; i++)
            any |= attrs->list.items[i].has_branch_counters;
        for (size_t i = first; i < first + members; i++)
            attrs->list.items[i].has_branch_counters = any;
    }
    return check(&section);
}

static bool same_build_id(const spc_build_id *a, const spc_build_id *b)
{
    return memcmp(a->bytes, b->bytes, BUILD_ID_SIZE) == 0;
}

static spc_error *add_build_id(spc_features *features, const char *path, const spc_build_id *id)
{
    uint32_t index;
    SPC_TRY(spc_strings_intern(&features->build_id_paths, path, strlen(path), &index));
    if (index == features->build_ids.count)
        return SPC_VEC_PUSH(&features->build_ids, *id);
    /* Two files had this path in turn, and the table does not say which mapping was which. */
    if (!same_build_id(&features->build_ids.items[index], id))
        features->build_ids.items[index].size = 0;
    return NULL;
}

static bool names_kernel_module(const char *path)
{
    return strstr(spc_base_name(path), ".ko") ||
           (path[0] == '[' && !spc_starts_with(path, "[kernel."));
}

spc_error *spc_features_read_build_id(spc_features *features, spc_cursor *entries)
{
    spc_record_header header = spc_record_header_decode(entries);
    spc_cursor entry = spc_cursor_take(entries, (uint64_t)header.size - SPC_PERF_HEADER_SIZE);
    spc_cursor_u32(&entry); /* pid */
    const uint8_t *bytes = spc_cursor_bytes(&entry, BUILD_ID_SIZE);
    uint8_t size = spc_cursor_u8(&entry);
    spc_cursor_bytes(&entry, 3);
    const char *path = spc_cursor_string(&entry);
    bool has_size = header.misc & SPC_MISC_BUILD_ID_SIZE;
    if (!bytes || entry.overrun || (has_size && size > BUILD_ID_SIZE))
        return spc_fail(SPC_ERROR_CORRUPT, "a build id entry is malformed");

    spc_build_id id = {.size = has_size ? size : BUILD_ID_SIZE, .is_padded = !has_size};
    memcpy(id.bytes, bytes, id.size);
    unsigned cpumode = header.misc & SPC_MISC_CPUMODE;
    if (cpumode > CPUMODE_USER || same_build_id(&id, &(spc_build_id){0}))
        return NULL;
    if (cpumode == CPUMODE_KERNEL && !names_kernel_module(path) &&
        (!features->kernel_build_id.size || path[0] == '['))
        features->kernel_build_id = id;
    features->build_id_changes++;
    return add_build_id(features, path, &id);
}

const spc_build_id *spc_features_build_id(const spc_features *features, const char *path)
{
    uint32_t index = spc_strings_find(&features->build_id_paths, path, strlen(path));
    return index != SPC_NONE && features->build_ids.items[index].size
               ? &features->build_ids.items[index]
               : NULL;
}

static spc_error *read_cpu_count(spc_features *features, spc_cursor section)
{
    uint32_t available = spc_cursor_u32(&section), online = spc_cursor_u32(&section);
    SPC_TRY(check(&section));
    /* Old versions of perf wrote the two the other way round. */
    features->recording.cpu_count = SPC_MIN(available, online);
    return NULL;
}

static spc_error *read_clock_data(spc_features *features, spc_cursor section)
{
    uint32_t version = spc_cursor_u32(&section);
    spc_cursor_u32(&section); /* The clock, which the events state too. */
    uint64_t wall_time = spc_cursor_u64(&section), reference = spc_cursor_u64(&section);
    SPC_TRY(check(&section));
    if (version == 1 && spc_time_is_real(wall_time) && spc_time_is_real(reference)) {
        features->recording.wall_time = wall_time;
        features->recording.wall_reference = reference;
    }
    return NULL;
}

/* Reads the pairs of name and value that describe one PMU. */
static void read_capabilities(spc_features *features, spc_cursor *section)
{
    for (uint32_t count = spc_cursor_u32(section); count && !section->overrun; count--) {
        spc_cursor name = take_string(section), value = take_string(section);
        if (strcmp(spc_cursor_string(&name), "branches") != 0)
            continue;
        unsigned long depth = strtoul(spc_cursor_string(&value), NULL, 10);
        if (depth && depth <= UINT16_MAX &&
            (!features->branch_depth || depth < features->branch_depth))
            features->branch_depth = (uint32_t)depth;
    }
}

static spc_error *read_all_capabilities(spc_features *features, spc_cursor section)
{
    for (uint32_t count = spc_cursor_u32(&section); count && !section.overrun; count--) {
        read_capabilities(features, &section);
        take_string(&section); /* The PMU's name. */
    }
    return check(&section);
}

/* Only -z states the size of the buffers, and counts their control page too. */
static spc_error *read_compression(spc_features *features, spc_cursor section)
{
    spc_cursor_bytes(&section, 16); /* version, type, level, ratio */
    uint32_t size = spc_cursor_u32(&section);
    if (size)
        features->buffer_size = (uint64_t)1 << (31 - __builtin_clz(size));
    return check(&section);
}

bool spc_feature_is_wanted(uint64_t feature)
{
    return (feature >= SPC_FEATURE_TRACING_DATA && feature <= SPC_FEATURE_CPU_NAME) ||
           feature == SPC_FEATURE_COMMAND || feature == SPC_FEATURE_EVENT_DESC ||
           feature == SPC_FEATURE_GROUP_DESC || feature == SPC_FEATURE_STAT ||
           feature == SPC_FEATURE_DIR_FORMAT || feature == SPC_FEATURE_PMU_CAPS ||
           (feature >= SPC_FEATURE_COMPRESSED && feature <= SPC_FEATURE_CLOCK_DATA);
}

spc_error *spc_features_read(spc_features *features, spc_attrs *attrs, uint64_t feature,
                             spc_cursor section)
{
    spc_recording_def *recording = &features->recording;
    if (feature == SPC_FEATURE_STAT)
        features->is_stat = true;
    /* A pipe's features end with an empty one, whose number a later perf may have given a use. */
    if (spc_cursor_left(&section) == 0)
        return NULL;
    switch (feature) {
    case SPC_FEATURE_TRACING_DATA:
        return spc_tracing_read(&features->tracing, attrs, section);
    case SPC_FEATURE_BUILD_ID:
        while (spc_cursor_left(&section))
            SPC_TRY(spc_features_read_build_id(features, &section));
        return NULL;
    case SPC_FEATURE_HOSTNAME:
        return read_text(features, section, &recording->hostname);
    case SPC_FEATURE_OS_RELEASE:
        return read_text(features, section, &recording->os_release);
    case SPC_FEATURE_VERSION:
        return read_text(features, section, &recording->perf_version);
    case SPC_FEATURE_ARCH:
        return read_text(features, section, &recording->architecture);
    case SPC_FEATURE_CPU_NAME:
        return read_text(features, section, &recording->cpu_name);
    case SPC_FEATURE_CPU_COUNT:
        return read_cpu_count(features, section);
    case SPC_FEATURE_COMMAND:
        return spc_command_line_read(features, section);
    case SPC_FEATURE_EVENT_DESC:
        return read_event_names(features, attrs, section);
    case SPC_FEATURE_GROUP_DESC:
        return read_groups(attrs, section);
    case SPC_FEATURE_DIR_FORMAT:
        features->directory_version = spc_cursor_u64(&section);
        return check(&section);
    case SPC_FEATURE_COMPRESSED:
        return read_compression(features, section);
    case SPC_FEATURE_CPU_PMU_CAPS:
        read_capabilities(features, &section);
        return check(&section);
    case SPC_FEATURE_PMU_CAPS:
        return read_all_capabilities(features, section);
    case SPC_FEATURE_CLOCK_DATA:
        return read_clock_data(features, section);
    default:
        return NULL;
    }
}

uint64_t spc_time_from_cycles(const spc_time_conversion *conversion, uint64_t cycles)
{
    if (conversion->is_short)
        cycles = conversion->cycles + ((cycles - conversion->cycles) & conversion->mask);
    /* In two parts, since the whole product needs more than 64 bits. */
    unsigned shift = conversion->shift & 63;
    uint64_t high = cycles >> shift, low = cycles - (high << shift);
    return conversion->zero + high * conversion->multiplier +
           (low * conversion->multiplier >> shift);
}
