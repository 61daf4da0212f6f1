/* The Firefox Profiler's markers: tracepoints, losses and throttling. */
#include "export/firefox/firefox.h"

#include "export/fields.h"

/* JavaScript rounds integers beyond this, so those are written as strings. */
#define LARGEST_EXACT (UINT64_C(1) << 53)

static bool is_word_character(char character)
{
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (character >= '0' && character <= '9');
}

/* A field's name, made fit for a label template and kept from the keys that mean something. */
static void write_key(spc_buffer *out, const char *name)
{
    size_t start = out->size;
    spc_buffer_text(out, name);
    for (size_t i = start; i < out->size; i++)
        if (!is_word_character((char)out->data[i]))
            out->data[i] = '_';
    if (strcmp(name, "type") == 0 || strcmp(name, "cause") == 0)
        spc_buffer_byte(out, '_');
}

static void write_value(spc_buffer *out, spc_field_type type, const spc_field_value *value)
{
    if (type == SPC_FIELD_STRING) {
        spc_json_bytes(out, value->text, (size_t)value->number);
        return;
    }
    bool is_negative = type == SPC_FIELD_SIGNED && value->number > INT64_MAX;
    uint64_t magnitude = is_negative ? 0 - value->number : value->number;
    bool is_quoted = type == SPC_FIELD_POINTER || magnitude > LARGEST_EXACT;
    if (is_quoted)
        spc_buffer_byte(out, '"');
    if (is_negative)
        spc_buffer_byte(out, '-');
    if (type == SPC_FIELD_POINTER) {
        spc_buffer_text(out, "0x");
        spc_buffer_hex(out, magnitude);
    } else {
        spc_buffer_decimal(out, magnitude);
    }
    if (is_quoted)
        spc_buffer_byte(out, '"');
}

static void write_count(spc_buffer *out, const char *lead, uint64_t count)
{
    spc_buffer_text(out, lead);
    write_value(out, SPC_FIELD_UNSIGNED, &(spc_field_value){count});
}

/* The text before each of a tracepoint's values is the same every time, so it is made once. */
static spc_error *prepare_keys(spc_firefox *profile, uint32_t index)
{
    const spc_event_def *event = &profile->view->model->events.items[index];
    spc_buffer *text = &profile->key_text;
    profile->first_keys[index] = (uint32_t)profile->key_bounds.count + 1;
    SPC_TRY(SPC_VEC_PUSH(&profile->key_bounds, text->size));
    spc_json_string(text, "{\"type\":", event->name);
    SPC_TRY(SPC_VEC_PUSH(&profile->key_bounds, text->size));
    for (uint32_t i = 0; i < event->field_count; i++) {
        spc_buffer_text(text, ",\"");
        write_key(text, event->fields[i].name);
        spc_buffer_text(text, "\":");
        SPC_TRY(SPC_VEC_PUSH(&profile->key_bounds, text->size));
    }
    return spc_buffer_check(text);
}

static void write_tracepoint(spc_buffer *out, const spc_firefox *profile, const spc_entry *entry)
{
    const spc_event_def *event = &profile->view->model->events.items[entry->event];
    const size_t *bounds = &profile->key_bounds.items[profile->first_keys[entry->event] - 1];
    spc_buffer_append(out, profile->key_text.data + bounds[0], bounds[1] - bounds[0]);
    spc_cursor fields = spc_entry_fields(entry);
    spc_field_value value;
    for (uint32_t i = 0;
         i < event->field_count && spc_field_read(&fields, event->fields[i].type, &value); i++) {
        spc_buffer_append(out, profile->key_text.data + bounds[i + 1],
                          bounds[i + 2] - bounds[i + 1]);
        write_value(out, event->fields[i].type, &value);
    }
    if (entry->weight != 1)
        write_count(out, ",\"samplePeriod\":", entry->weight);
    spc_json_integer(out, ",\"cause\":{\"stack\":", profile->stack_rows[entry->stack]);
    spc_buffer_text(out, "}}");
}

/* A busy tracepoint mostly says what it said a few hits ago, and then that text is used again. */
static spc_error *recall_tracepoint(spc_firefox *profile, const spc_entry *entry, bool is_first,
                                    spc_column *column)
{
    uint64_t hash = spc_hash_bytes(entry->fields, entry->fields_size);
    spc_marker_memo *memo =
        &profile->memos[spc_hash_u64(spc_hash_combine(hash, entry->stack)) % SPC_MARKER_MEMOS];
    const spc_entry *known = &memo->entry;
    bool recurs =
        memo->bytes.size && known->event == entry->event && known->stack == entry->stack &&
        known->weight == entry->weight && known->fields_size == entry->fields_size &&
        (!entry->fields_size || memcmp(memo->bytes.data, entry->fields, entry->fields_size) == 0);
    if (!recurs) {
        *memo = (spc_marker_memo){*entry, memo->bytes, SPC_NONE};
        memo->bytes.size = 0;
        spc_buffer_append(&memo->bytes, entry->fields, entry->fields_size);
        spc_buffer_byte(&memo->bytes, ',');
        write_tracepoint(&memo->bytes, profile, entry);
        SPC_TRY(spc_buffer_check(&memo->bytes));
    }
    const uint8_t *text = memo->bytes.data + entry->fields_size;
    const size_t size = memo->bytes.size - entry->fields_size;
    if (recurs && memo->phrase == SPC_NONE)
        SPC_TRY(spc_columns_add_phrase(&profile->columns, text, size, &memo->phrase));
    if (memo->phrase != SPC_NONE && !is_first)
        spc_column_append_phrase(column, memo->phrase);
    else
        spc_buffer_append(&column->tail, text + is_first, size - is_first);
    return NULL;
}

static void write_incident(spc_buffer *out, const spc_view *view, const spc_entry *entry)
{
    if (entry->kind == SPC_ENTRY_LOSS)
        write_count(out, "{\"type\":\"" SPC_LOSS_MARKER "\",\"records\":", entry->weight);
    else
        spc_json_string(out, "{\"type\":\"" SPC_THROTTLE_MARKER "\",\"event\":",
                        spc_view_event_name(view, entry->event));
    if (entry->cpu != SPC_NONE)
        write_count(out, ",\"cpu\":", entry->cpu);
    spc_buffer_byte(out, '}');
}

static size_t total_size(const spc_column *columns)
{
    size_t size = 0;
    for (size_t i = 0; i < SPC_MARKER_COLUMNS; i++)
        size += columns[i].tail.size;
    return size;
}

static uint32_t name_of(const spc_entry *entry)
{
    if (entry->kind == SPC_ENTRY_SAMPLE)
        return SPC_STRING_FIRST_EVENT + entry->event;
    if (entry->kind == SPC_ENTRY_THROTTLE)
        return SPC_STRING_THROTTLE;
    return entry->flags & SPC_ENTRY_UNTIMED ? SPC_STRING_UNTIMED_LOSS : SPC_STRING_LOSS;
}

static void write_kind(const spc_firefox *profile, spc_track *track, const spc_entry *entry,
                       spc_column *columns)
{
    const uint32_t name = name_of(entry);
    const uint64_t end = spc_entry_end(entry);
    const bool is_interval = end > entry->time;
    if (!track->markers)
        track->first_name = name;
    if (track->leading_hits == track->markers && name == track->first_name && !is_interval) {
        track->leading_hits++;
        return;
    }
    const char *lead = track->markers ? "," : "";
    spc_json_integer(&columns[SPC_MARKER_NAME].tail, lead, name);
    spc_json_integer(&columns[SPC_MARKER_PHASE].tail, lead, is_interval);
    spc_buffer_text(&columns[SPC_MARKER_END].tail, lead);
    if (is_interval)
        spc_json_milliseconds(&columns[SPC_MARKER_END].tail, "", end - profile->start_time);
    else
        spc_buffer_text(&columns[SPC_MARKER_END].tail, "null");
}

spc_error *spc_firefox_add_marker(spc_firefox *profile, spc_track *track, const spc_entry *entry)
{
    const bool is_first = !track->markers;
    if (is_first)
        SPC_TRY(spc_columns_add(&profile->columns, SPC_MARKER_COLUMNS, &track->marker_columns));
    spc_column *columns = &profile->columns.list.items[track->marker_columns];
    size_t size = total_size(columns);
    if (entry->kind == SPC_ENTRY_SAMPLE) {
        if (!profile->first_keys[entry->event])
            SPC_TRY(prepare_keys(profile, entry->event));
        SPC_TRY(recall_tracepoint(profile, entry, is_first, &columns[SPC_MARKER_DATA]));
    } else {
        track->has_incidents = true;
        spc_buffer_text(&columns[SPC_MARKER_DATA].tail, is_first ? "" : ",");
        write_incident(&columns[SPC_MARKER_DATA].tail, profile->view, entry);
    }
    if (!is_first)
        spc_buffer_byte(&columns[SPC_MARKER_START].tail, ',');
    spc_json_milliseconds(&columns[SPC_MARKER_START].tail, "", entry->time - profile->start_time);
    write_kind(profile, track, entry, columns);
    track->markers++;
    return spc_columns_grew(&profile->columns, total_size(columns) - size);
}

/* Numbers are shown as strings, since the format "integer" would make pid 3957 "3,957". */
static void write_tracepoint_schema(spc_buffer *out, const spc_event_def *event)
{
    spc_json_string(out, ",{\"name\":", event->name);
    spc_buffer_text(out, ",\"display\":[\"marker-chart\",\"marker-table\"],\"tableLabel\":\"");
    for (uint32_t i = 0; i < event->field_count; i++) {
        spc_buffer_text(out, i ? " " : "");
        write_key(out, event->fields[i].name);
        spc_buffer_text(out, "={marker.data.");
        write_key(out, event->fields[i].name);
        spc_buffer_byte(out, '}');
    }
    spc_buffer_text(out, "\",\"fields\":[");
    for (uint32_t i = 0; i < event->field_count; i++) {
        spc_buffer_text(out, "{\"key\":\"");
        write_key(out, event->fields[i].name);
        spc_json_string(out, "\",\"label\":", event->fields[i].name);
        spc_buffer_text(out, ",\"format\":\"string\"},");
    }
    spc_buffer_text(out,
                    "{\"key\":\"samplePeriod\",\"label\":\"Period\",\"format\":\"integer\"}]}");
}

#define INCIDENT_SCHEMA(name, key, label, format)                                                  \
    "{\"name\":\"" name                                                                            \
    "\",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"                    \
    "\"tableLabel\":\"{marker.data." key "}\",\"fields\":["                                        \
    "{\"key\":\"" key "\",\"label\":\"" label "\",\"format\":\"" format "\"},"                     \
    "{\"key\":\"cpu\",\"label\":\"CPU\",\"format\":\"integer\"}]}"

spc_error *spc_firefox_write_marker_schemas(const spc_firefox *profile)
{
    const spc_view *view = profile->view;
    spc_buffer *out = &profile->sink->buffer;
    spc_buffer_text(out, ",\"markerSchema\":[");
    spc_buffer_text(out, INCIDENT_SCHEMA(SPC_LOSS_MARKER, "records", "Records", "integer") ",");
    spc_buffer_text(out, INCIDENT_SCHEMA(SPC_THROTTLE_MARKER, "event", "Event", "string"));
    for (size_t i = 0; i < view->model->events.count; i++) {
        if (view->events[i].samples && view->model->events.items[i].kind == SPC_EVENT_TRACEPOINT)
            write_tracepoint_schema(out, &view->model->events.items[i]);
        SPC_TRY(spc_sink_poll(profile->sink));
    }
    spc_buffer_byte(out, ']');
    return NULL;
}
