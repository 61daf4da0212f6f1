#include "simpleperf/simpleperf.h"

#include "perfdata/index.h"

#define MAX_JOINED_RECORD ((size_t)256 << 20)

enum {
    FEATURE_FILE_STRUCTS = 128,
    FEATURE_META_INFO = 129,
    FEATURE_FILE_MESSAGES = 132,
    FEATURE_FIRST_MAPPINGS = 134
};

/* The types between these that are not named only serve to debug simpleperf's unwinder. */
enum {
    RECORD_KALLSYMS = 32769,
    RECORD_FILE = 32770,
    RECORD_SYMBOL = 32771,
    RECORD_PIECE = 32772,
    RECORD_END_OF_PIECES = 32773,
    RECORD_EVENT_IDS = 32774,
    RECORD_TRACING_DATA = 32777,
    RECORD_LAST = 32778
};

enum {
    PROTECTION_JIT = 0x4000
};

void spc_simpleperf_destroy(spc_simpleperf *simpleperf)
{
    if (!simpleperf)
        return;
    spc_stored_files_free(&simpleperf->files);
    spc_map_free(&simpleperf->files_by_id);
    SPC_VEC_FREE(&simpleperf->jit_bases);
    spc_buffer_free(&simpleperf->pieces);
    free(simpleperf);
}

/* Its options differ from perf's, so what was read from its command line as perf's is undone. */
static spc_error *recognize(spc_session *session)
{
    if (session->simpleperf)
        return NULL;
    if (!(session->simpleperf = calloc(1, sizeof *session->simpleperf)))
        return spc_no_memory();
    spc_features *features = &session->features;
    session->simpleperf->needs_binaries = strstr(features->recording.command, " --no-unwind");
    features->recording.workload = "";
    features->recording.perf_version = "simpleperf";
    features->target = SPC_TARGET_UNKNOWN;
    features->filters_switch = false;
    SPC_VEC_EACH (attr, &session->attrs.list)
        attr->chain_has_call_sites = true;
    return NULL;
}

/* Each line is "NAME,TYPE,CONFIG", without the modifiers that may tell two events apart. */
static spc_error *name_event(spc_session *session, char *line)
{
    char *config = strrchr(line, ',');
    if (config)
        *config++ = '\0';
    char *type = strrchr(line, ',');
    if (!config || !type)
        return NULL;
    *type++ = '\0';
    SPC_VEC_EACH (attr, &session->attrs.list) {
        if (attr->name || attr->type != strtoul(type, NULL, 10) ||
            attr->config != strtoull(config, NULL, 10))
            continue;
        const char *modifier = attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "";
        attr->name = spc_arena_printf(&session->features.arena, "%s%s", line, modifier);
        return attr->name ? NULL : spc_no_memory();
    }
    return NULL;
}

static spc_error *name_events(spc_session *session, const char *lines)
{
    spc_arena *arena = &session->features.arena;
    for (size_t count = 0; *lines && count < SPC_MAX_EVENTS; count++) {
        const size_t length = strcspn(lines, "\n");
        char *line = spc_arena_clean_text(arena, lines, length);
        if (!line)
            return spc_no_memory();
        SPC_TRY(name_event(session, line));
        lines += length + (lines[length] != '\0');
    }
    return NULL;
}

static spc_error *keep(spc_features *features, const char *prefix, const char *value,
                       const char **out)
{
    const char *clean = spc_arena_clean_text(&features->arena, value, strnlen(value, 256));
    const char *text = clean ? spc_arena_printf(&features->arena, "%s%s", prefix, clean) : NULL;
    if (!text)
        return spc_no_memory();
    *out = text;
    return NULL;
}

static spc_error *read_fact(spc_session *session, const char *key, const char *value)
{
    spc_features *features = &session->features;
    if (strcmp(key, "event_type_info") == 0)
        return name_events(session, value);
    if (strcmp(key, "simpleperf_version") == 0)
        return keep(features, "simpleperf ", value, &features->recording.perf_version);
    if (strcmp(key, "product_props") == 0)
        return keep(features, "", value, &features->recording.hostname);
    if (strcmp(key, "app_package_name") == 0)
        return keep(features, "", value, &features->recording.workload);
    if (strcmp(key, "system_wide_collection") == 0)
        features->target = strcmp(value, "true") == 0 ? SPC_TARGET_CPUS : SPC_TARGET_TASKS;
    return NULL;
}

static spc_error *read_meta_info(spc_session *session, spc_cursor section)
{
    while (spc_cursor_left(&section)) {
        const char *key = spc_cursor_string(&section), *value = spc_cursor_string(&section);
        if (section.overrun)
            return spc_fail(SPC_ERROR_CORRUPT, "its meta info is malformed");
        SPC_TRY(read_fact(session, key, value));
    }
    return NULL;
}

static spc_error *add_copied_records(spc_session *session, spc_block *block, spc_cursor records)
{
    spc_buffer_append(&block->bytes, records.at, spc_cursor_left(&records));
    SPC_TRY(spc_buffer_check(&block->bytes));
    size_t end = 0;
    SPC_TRY(spc_index_records(session, block, &end, block->bytes.size));
    SPC_TRY(spc_session_add_indexed(session, block));
    return end == block->bytes.size ? NULL
                                    : spc_fail(SPC_ERROR_CORRUPT, "its mappings are malformed");
}

/* The records for the processes that ran before the recording began. */
static spc_error *read_first_mappings(spc_session *session, spc_cursor section)
{
    spc_block *block;
    SPC_TRY(spc_block_take(&session->pool, &block));
    spc_error *error = add_copied_records(session, block, section);
    spc_block_release(block);
    return error;
}

bool spc_simpleperf_has_feature(unsigned feature)
{
    return feature == FEATURE_FILE_STRUCTS || feature == FEATURE_META_INFO ||
           feature == FEATURE_FILE_MESSAGES || feature == FEATURE_FIRST_MAPPINGS;
}

spc_error *spc_simpleperf_read_feature(spc_session *session, unsigned feature, spc_cursor section)
{
    SPC_TRY(recognize(session));
    switch (feature) {
    case FEATURE_FILE_STRUCTS:
        return spc_stored_files_read_structs(&session->simpleperf->files, section);
    case FEATURE_FILE_MESSAGES:
        return spc_stored_files_read_messages(&session->simpleperf->files, section);
    case FEATURE_META_INFO:
        return read_meta_info(session, section);
    default:
        return read_first_mappings(session, section);
    }
}

static spc_error *malformed(void)
{
    return spc_fail(SPC_ERROR_CORRUPT, "a record is malformed");
}

static spc_error *read_file(spc_simpleperf *simpleperf, spc_cursor body)
{
    const uint64_t kind = spc_cursor_u64(&body), id = spc_cursor_u64(&body);
    const uint64_t code_address = spc_cursor_u64(&body);
    if (body.overrun || kind > SPC_STORED_UNKNOWN)
        return malformed();
    uint32_t index;
    SPC_TRY(spc_stored_files_add(&simpleperf->files, body, &index));
    simpleperf->files.list.items[index].kind = (spc_stored_kind)kind;
    simpleperf->files.list.items[index].code_address = code_address;
    return spc_map_set(&simpleperf->files_by_id, id, index);
}

static spc_error *read_symbol(spc_simpleperf *simpleperf, spc_cursor body)
{
    const uint64_t address = spc_cursor_u64(&body), size = spc_cursor_u64(&body);
    const uint32_t index = spc_map_get(&simpleperf->files_by_id, spc_cursor_u64(&body));
    if (body.overrun || index == SPC_NONE)
        return malformed();
    spc_stored_files *files = &simpleperf->files;
    return spc_stored_files_add_symbol(files, &files->list.items[index], address, size, body);
}

/* A CPU that comes online while recording gets events with new ids. */
static spc_error *read_event_ids(spc_session *session, spc_cursor body)
{
    for (uint64_t count = spc_cursor_u64(&body); count; count--) {
        const uint64_t attr = spc_cursor_u64(&body), id = spc_cursor_u64(&body);
        if (body.overrun || attr >= session->attrs.list.count)
            return malformed();
        SPC_TRY(spc_session_add_id(session, (uint32_t)attr, id));
    }
    return NULL;
}

static spc_error *read_whole_record(spc_session *session, spc_cursor body)
{
    const uint32_t type = spc_record_header_decode(&body).type;
    if (type == RECORD_FILE)
        return read_file(session->simpleperf, body);
    if (type == RECORD_SYMBOL)
        return read_symbol(session->simpleperf, body);
    if (type == RECORD_EVENT_IDS)
        return read_event_ids(session, body);
    if (type != RECORD_KALLSYMS && type != RECORD_TRACING_DATA)
        return NULL;
    spc_cursor data = spc_cursor_take(&body, spc_cursor_u32(&body));
    if (body.overrun)
        return malformed();
    return type == RECORD_KALLSYMS
               ? spc_stored_files_read_kallsyms(&session->simpleperf->files, data)
               : spc_features_read(&session->features, &session->attrs, SPC_FEATURE_TRACING_DATA,
                                   data);
}

bool spc_simpleperf_has_record(uint32_t type)
{
    return type >= RECORD_KALLSYMS && type <= RECORD_LAST;
}

spc_error *spc_simpleperf_read_record(spc_session *session, spc_cursor bytes)
{
    SPC_TRY(recognize(session));
    spc_buffer *pieces = &session->simpleperf->pieces;
    spc_cursor body = bytes;
    const uint32_t type = spc_record_header_decode(&body).type;
    if (type == RECORD_PIECE) {
        if (pieces->size > MAX_JOINED_RECORD)
            return malformed();
        spc_buffer_append(pieces, body.at, spc_cursor_left(&body));
        return spc_buffer_check(pieces);
    }
    if (type != RECORD_END_OF_PIECES)
        return read_whole_record(session, bytes);
    spc_error *error = read_whole_record(
        session, spc_cursor_make(pieces->data, pieces->size, session->big_endian));
    spc_buffer_free(pieces);
    return error;
}

/* A file's first mapping lies in the middle of its slot, and ART's caches are far smaller. */
static spc_error *place_in_slot(spc_simpleperf *simpleperf, uint32_t index, spc_perf_mmap *mmap)
{
    const uint64_t slot_size = (uint64_t)1 << SPC_SIMPLEPERF_SLOT_BITS;
    if (index >= simpleperf->jit_bases.count)
        SPC_TRY(SPC_VEC_RESIZE(&simpleperf->jit_bases, (size_t)index + 1));
    uint64_t *base = &simpleperf->jit_bases.items[index];
    if (*base == 0)
        *base = mmap->start - slot_size / 2;
    const uint64_t position = mmap->start - *base;
    if (position < slot_size && mmap->size <= slot_size - position)
        mmap->offset = (index + 1) * slot_size + position;
    return NULL;
}

spc_error *spc_simpleperf_adapt_mapping(spc_simpleperf *simpleperf, spc_perf_mmap *mmap)
{
    const spc_stored_files *files = &simpleperf->files;
    const uint32_t index = spc_strings_find(&files->paths, mmap->path.start, mmap->path.length);
    if (index != SPC_NONE && files->list.items[index].kind == SPC_STORED_DEX)
        mmap->is_executable = true;
    if (!(mmap->protection & PROTECTION_JIT))
        return NULL;
    mmap->is_executable = true;
    mmap->path = (spc_text){SPC_SIMPLEPERF_JIT_PATH, strlen(SPC_SIMPLEPERF_JIT_PATH)};
    mmap->offset = (uint32_t)mmap->start; /* Slot 0 has no names. */
    mmap->size = SPC_MIN(mmap->size, ((uint64_t)1 << SPC_SIMPLEPERF_SLOT_BITS) - mmap->offset);
    return index == SPC_NONE ? NULL : place_in_slot(simpleperf, index, mmap);
}
