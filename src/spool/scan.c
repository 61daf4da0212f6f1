/* Decodes the timeline. */
#include "spool/format.h"
#include "spool/read_tables.h"

struct spc_scan {
    const spc_reader *reader;
    const spc_options *options;
    const char *stage;
    size_t next_chunk, end_chunk;
    spc_chunk chunk;
    spc_cursor records;
    uint64_t last_time;
    uint64_t last_weight;
    spc_entry entry;
};

spc_error *spc_scan_create(const spc_reader *reader, const spc_options *options, const char *stage,
                           spc_scan **out)
{
    spc_scan *scan = calloc(1, sizeof *scan);
    if (!scan)
        return spc_no_memory();
    scan->reader = reader;
    scan->options = options;
    scan->stage = stage;
    scan->end_chunk = reader->chunks.count;
    scan->records = spc_cursor_make(NULL, 0, false);
    *out = scan;
    return NULL;
}

void spc_scan_destroy(spc_scan *scan)
{
    if (scan)
        spc_chunk_free(&scan->chunk);
    free(scan);
}

void spc_scan_select_chunk(spc_scan *scan, size_t chunk)
{
    scan->next_chunk = chunk;
    scan->end_chunk = chunk + 1;
    scan->records = spc_cursor_make(NULL, 0, false);
}

/* Leaves scan->records empty at the end. */
static spc_error *next_chunk(spc_scan *scan)
{
    const spc_reader *reader = scan->reader;
    while (!spc_cursor_left(&scan->records) && scan->next_chunk < scan->end_chunk) {
        const spc_chunk_ref *ref = &reader->chunks.items[scan->next_chunk++];
        if (ref->kind != SPC_CHUNK_TIMELINE)
            continue;
        SPC_TRY(scan->stage ? spc_progress(scan->options, scan->stage, scan->next_chunk,
                                           reader->chunks.count)
                            : spc_check_cancel(scan->options));
        SPC_TRY(spc_chunk_reread(&scan->chunk, &reader->store, ref->offset));
        SPC_TRY(spc_chunk_records(&scan->chunk, &scan->records));
        scan->last_time = scan->last_weight = 0;
    }
    return NULL;
}

static inline uint32_t get_index(spc_cursor *fields)
{
    uint64_t value = spc_cursor_varint(fields);
    if (SPC_UNLIKELY(value > UINT32_MAX))
        spc_cursor_fail(fields);
    return (uint32_t)value - 1;
}

static inline bool decode(spc_scan *scan, spc_cursor fields, spc_entry *entry)
{
    entry->time = scan->last_time += (uint64_t)spc_cursor_zigzag(&fields);
    if (entry->kind == SPC_ENTRY_SAMPLE)
        entry->weight = scan->last_weight += (uint64_t)spc_cursor_zigzag(&fields);
    else
        entry->weight = spc_cursor_varint(&fields);
    entry->source = get_index(&fields);
    entry->task = get_index(&fields);
    entry->cpu = get_index(&fields);
    uint64_t bits = spc_cursor_varint(&fields);
    entry->mode = bits & SPC_MODE_MASK;
    entry->unwind = bits >> SPC_ENTRY_UNWIND_SHIFT & SPC_ENTRY_UNWIND_MASK;
    entry->wait = bits >> SPC_ENTRY_WAIT_SHIFT & SPC_ENTRY_WAIT_MASK;
    entry->flags = (uint8_t)(bits >> SPC_ENTRY_FLAGS_SHIFT);
    entry->stack = get_index(&fields);
    entry->duration = 0;
    entry->waker = 0;
    entry->fields = NULL;
    entry->fields_size = 0;
    if (spc_cursor_left(&fields))
        entry->duration = spc_cursor_varint(&fields);
    if (spc_cursor_left(&fields)) {
        spc_cursor values = spc_cursor_take(&fields, spc_cursor_varint(&fields));
        entry->fields = values.at;
        entry->fields_size = spc_cursor_left(&values);
    }
    if (spc_cursor_left(&fields))
        entry->waker = get_index(&fields) + 1;
    return !fields.overrun;
}

static inline bool is_valid(const spc_model *model, spc_entry *entry)
{
    const spc_entry_kind kind = entry->kind;
    const bool is_span = kind >= SPC_ENTRY_GAP && kind <= SPC_ENTRY_UNKNOWN;
    if (SPC_UNLIKELY(entry->flags & SPC_ENTRY_UNTIMED))
        entry->time = model->recording.start_time;
    uint64_t length = is_span ? entry->weight : entry->duration;
    if (entry->time >= SPC_TIME_LIMIT || length >= SPC_TIME_LIMIT - entry->time ||
        entry->duration > length || entry->waker > model->tasks.count ||
        entry->mode > SPC_MODE_GUEST_KERNEL || entry->unwind >= SPC_UNWIND_COUNT ||
        (uint32_t)(entry->cpu + 1) > SPC_MAX_CPUS)
        return false;
    if (kind <= SPC_ENTRY_UNKNOWN ? entry->task >= model->tasks.count : entry->task != SPC_NONE)
        return false;
    if (kind <= SPC_ENTRY_GAP ? entry->stack >= model->nodes.count : entry->stack != SPC_NONE)
        return false;
    entry->event = SPC_NONE;
    if (kind > SPC_ENTRY_GAP && kind != SPC_ENTRY_THROTTLE)
        return entry->source == SPC_NONE;
    if (entry->source >= model->sources.count ||
        model->sources.items[entry->source].perf_name == spc_damaged_name)
        return false;
    entry->event = model->sources.items[entry->source].event;
    return (model->events.items[entry->event].kind == SPC_EVENT_OFF_CPU) == (kind == SPC_ENTRY_GAP);
}

spc_error *spc_scan_next(spc_scan *scan, spc_entry **out)
{
    for (;;) {
        if (SPC_UNLIKELY(!spc_cursor_left(&scan->records))) {
            SPC_TRY(next_chunk(scan));
            if (!spc_cursor_left(&scan->records)) {
                *out = NULL;
                return NULL;
            }
        }
        spc_cursor records = scan->records;
        uint64_t kind = spc_cursor_varint(&records), size = spc_cursor_varint(&records);
        spc_cursor fields = spc_cursor_take(&records, size);
        scan->records.at = records.at;
        if (SPC_UNLIKELY(records.overrun))
            return spc_spool_malformed("record");
        if (SPC_UNLIKELY(!spc_kind_is_required(kind)))
            continue;
        if (SPC_UNLIKELY(kind - SPC_RECORD_FIRST_ENTRY > 2 * SPC_ENTRY_THROTTLE))
            return spc_spool_too_new("record kind", kind);
        spc_entry *entry = &scan->entry;
        entry->kind = (uint8_t)((kind - SPC_RECORD_FIRST_ENTRY) / 2);
        if (decode(scan, fields, entry) && is_valid(&scan->reader->model, entry)) {
            *out = entry;
            return NULL;
        }
        if (!scan->reader->is_damaged)
            return spc_spool_malformed("sample");
    }
}
