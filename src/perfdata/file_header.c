#include "perfdata/file_header.h"

#include "perfdata/framer.h"
#include "simpleperf/simpleperf.h"

#include <inttypes.h>

#define MAX_SECTION_SIZE ((uint64_t)256 << 20)

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = 16,
    HEADER_SIZE_WITHOUT_FEATURES = 72,
    HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    SMALLEST_ATTR_ENTRY = 64 + SECTION_SIZE,
    READ_STEP = 1024 * 1024
};

struct section {
    uint64_t offset;
    uint64_t size;
};

struct file {
    spc_session *session;
    spc_stream *stream;
    spc_data_section *data;
    uint64_t attr_entry_size;
    struct section attrs, records;
    bool features[SPC_FEATURE_BITS];
    spc_buffer table, contents;
};

bool spc_is_perf_data(const uint8_t *head, size_t size)
{
    return size >= MAGIC_SIZE && (memcmp(head, SPC_PERF_LITTLE_ENDIAN_MAGIC, MAGIC_SIZE) == 0 ||
                                  memcmp(head, SPC_PERF_BIG_ENDIAN_MAGIC, MAGIC_SIZE) == 0);
}

static struct section read_section(spc_cursor *cursor)
{
    struct section section;
    section.offset = spc_cursor_u64(cursor);
    section.size = spc_cursor_u64(cursor);
    return section;
}

/*
 * Gives a section's bytes, in a cursor that has overrun if the file ends first. The buffer grows
 * only as bytes arrive, so a wrong size costs nothing.
 */
static spc_error *load(struct file *file, struct section section, spc_buffer *buffer,
                       spc_cursor *out)
{
    uint64_t file_size;
    bool is_beyond = spc_stream_size(file->stream, &file_size) &&
                     (section.offset > file_size || section.size > file_size - section.offset);
    buffer->size = 0;
    if (section.size)
        SPC_TRY(spc_stream_seek(file->stream, is_beyond ? file_size : section.offset));
    for (size_t got = 1; got && buffer->size < section.size;) {
        if (buffer->size >= MAX_SECTION_SIZE)
            return spc_fail(SPC_ERROR_LIMIT,
                            "the section at offset %" PRIu64 " exceeds the size limit of 256 MiB",
                            section.offset);
        size_t step = (size_t)SPC_MIN(READ_STEP, section.size - buffer->size);
        uint8_t *room = spc_buffer_room(buffer, step);
        if (!room)
            return spc_no_memory();
        SPC_TRY(spc_stream_read(file->stream, room, step, &got));
        buffer->size += got;
    }
    *out = spc_cursor_make(buffer->data, buffer->size, file->session->big_endian);
    out->overrun = buffer->size < section.size;
    return NULL;
}

static spc_error *broken_header(const char *what)
{
    return spc_fail(SPC_ERROR_CORRUPT, "%s, so nothing in it can be read; copy or record it again",
                    what);
}

static spc_error *read_attrs(struct file *file)
{
    if (file->attr_entry_size < SMALLEST_ATTR_ENTRY || file->attrs.size < file->attr_entry_size)
        return broken_header("its header lists no events");
    spc_cursor entries;
    SPC_TRY(load(file, file->attrs, &file->table, &entries));
    if (entries.overrun)
        return broken_header("it is cut short or damaged before the end of its list of events");
    while (spc_cursor_left(&entries) >= file->attr_entry_size) {
        spc_cursor entry = spc_cursor_take(&entries, file->attr_entry_size), ids;
        spc_cursor fields = spc_cursor_take(&entry, file->attr_entry_size - SECTION_SIZE);
        spc_attr attr;
        if (!spc_attr_decode(&fields, &attr))
            return broken_header("the description of an event is damaged");
        SPC_TRY(load(file, read_section(&entry), &file->contents, &ids));
        if (ids.overrun && file->attrs.size / file->attr_entry_size > 1)
            return broken_header("the ids of an event lie outside the file");
        SPC_TRY(spc_session_add_attr(file->session, &attr, ids));
    }
    return NULL;
}

/* The bitmap is made of the writer's longs, whose width the file does not state. */
static void read_feature_bits(struct file *file, spc_cursor bitmap)
{
    for (unsigned width = 64; width >= 32; width /= 2) {
        spc_cursor words = bitmap;
        for (unsigned first = 0; first < SPC_FEATURE_BITS; first += width) {
            uint64_t word = spc_cursor_uint(&words, width / 8);
            for (unsigned bit = 0; bit < width; bit++)
                file->features[first + bit] = word >> bit & 1;
        }
        if (!file->session->big_endian || file->features[SPC_FEATURE_HOSTNAME])
            return;
    }
    memset(file->features, 0, sizeof file->features);
    file->features[SPC_FEATURE_BUILD_ID] = true;
}

struct feature_damage {
    unsigned count;
    uint64_t first_offset;
};

static spc_error *read_feature(struct file *file, unsigned feature, struct section section,
                               bool *is_sound)
{
    spc_session *session = file->session;
    spc_cursor contents;
    SPC_TRY(load(file, section, &file->contents, &contents));
    *is_sound = !contents.overrun;
    if (!*is_sound)
        return NULL;
    spc_error *error =
        spc_simpleperf_has_feature(feature)
            ? spc_simpleperf_read_feature(session, feature, contents)
            : spc_features_read(&session->features, &session->attrs, feature, contents);
    if (spc_error_code(error) != SPC_ERROR_CORRUPT)
        return error;
    spc_log(session->options, SPC_LOG_DETAIL, "feature %u: %s", feature, spc_error_message(error));
    spc_error_destroy(error);
    *is_sound = false;
    return NULL;
}

/* perf lays the sections end to end, so a sound table tells a cut file from a damaged one. */
static spc_error *read_feature_sections(struct file *file, spc_cursor table, uint64_t table_offset)
{
    struct feature_damage damage = {0};
    uint64_t end = table_offset + spc_cursor_left(&table), entry_offset = table_offset;
    bool is_in_order = true;
    for (unsigned feature = 0; feature < SPC_FEATURE_BITS; feature++) {
        if (!file->features[feature])
            continue;
        struct section section = read_section(&table);
        bool is_sound = section.offset >= table_offset || section.size == 0;
        is_in_order &= section.offset - end <= READ_STEP && section.size <= MAX_SECTION_SIZE;
        end = section.offset + section.size;
        if (feature > SPC_FEATURE_LAST && !spc_simpleperf_has_feature(feature))
            spc_log(file->session->options, SPC_LOG_DETAIL, "skipping the unknown feature %u",
                    feature);
        if (is_sound && (spc_feature_is_wanted(feature) || spc_simpleperf_has_feature(feature)))
            SPC_TRY(read_feature(file, feature, section, &is_sound));
        if (!is_sound && damage.count++ == 0)
            damage.first_offset = entry_offset;
        entry_offset += SECTION_SIZE;
    }
    if (is_in_order) {
        SPC_TRY(spc_stream_seek(file->stream, end));
        if (spc_stream_position(file->stream) < end) {
            file->data->cut_offset = spc_stream_position(file->stream);
            return NULL;
        }
    }
    if (damage.count == 0)
        return NULL;
    return spc_warn(&file->session->warnings, SPC_WARN_DAMAGED_INPUT,
                    "%u of its feature sections cannot be read (the first is listed at offset "
                    "%" PRIu64 "), so " SPC_LACKS_ONLY_FEATURES "; copy or record it again",
                    damage.count, damage.first_offset);
}

static spc_error *read_features(struct file *file)
{
    struct section table = {file->records.offset + file->records.size, 0};
    for (unsigned feature = 0; feature < SPC_FEATURE_BITS; feature++)
        table.size += file->features[feature] ? SECTION_SIZE : 0;
    spc_cursor entries;
    SPC_TRY(load(file, table, &file->table, &entries));
    if (!entries.overrun)
        return read_feature_sections(file, entries, table.offset);
    file->data->cut_offset = spc_stream_position(file->stream);
    return NULL;
}

/* A checksum at the very end is all that shows most damage to a file that was compressed whole. */
static spc_error *check_packing(struct file *file)
{
    SPC_TRY(spc_stream_seek(file->stream, spc_stream_position(file->stream) + READ_STEP));
    if (!spc_stream_is_broken(file->stream) || file->data->cut_offset)
        return NULL;
    return spc_warn(&file->session->warnings, SPC_WARN_DAMAGED_INPUT,
                    "its compressed data is damaged or cut at offset %" PRIu64 ", so what was "
                    "unpacked may be wrong; copy it again",
                    spc_stream_packed_position(file->stream));
}

static spc_error *read_file_mode(struct file *file, spc_cursor header, uint64_t header_size)
{
    file->attr_entry_size = spc_cursor_u64(&header);
    file->attrs = read_section(&header);
    file->records = read_section(&header);
    read_section(&header); /* event types */
    if (header_size >= HEADER_SIZE)
        read_feature_bits(file, spc_cursor_take(&header, SPC_FEATURE_BITS / 8));
    if (header.overrun)
        return broken_header("it is cut short inside its header");
    if (file->records.offset < header_size || file->records.offset > INT64_MAX)
        return broken_header("its header is damaged");
    file->records.size = SPC_MIN(file->records.size, (uint64_t)INT64_MAX - file->records.offset);

    SPC_TRY(spc_stream_make_seekable(file->stream));
    SPC_TRY(read_attrs(file));
    file->data->is_directory_header = file->features[SPC_FEATURE_DIR_FORMAT];
    file->data->is_unfinished = file->records.size == 0;
    if (!file->data->is_unfinished) {
        file->data->size = file->records.size;
        SPC_TRY(read_features(file));
        SPC_TRY(check_packing(file));
    }
    return spc_stream_seek(file->stream, file->records.offset);
}

spc_error *spc_file_header_read(spc_session *session, spc_stream *stream, spc_data_section *data)
{
    size_t size;
    uint8_t head[SPC_STREAM_PEEK_SIZE];
    const uint8_t *first_bytes = spc_stream_head(stream, &size);
    memcpy(head, first_bytes, size);
    if (!spc_is_perf_data(head, size))
        return spc_fail(SPC_ERROR_UNRECOGNIZED, "it is not a perf recording");
    session->big_endian = memcmp(head, SPC_PERF_BIG_ENDIAN_MAGIC, MAGIC_SIZE) == 0;
    spc_cursor header = spc_cursor_make(head, size, session->big_endian);
    spc_cursor_bytes(&header, MAGIC_SIZE);
    uint64_t header_size = spc_cursor_u64(&header);
    *data = (spc_data_section){.size = SPC_TO_THE_END};
    if (header.overrun)
        return broken_header("it is cut short inside its header");
    if (header_size == PIPE_HEADER_SIZE) {
        uint64_t file_size;
        session->may_be_live = !spc_stream_size(stream, &file_size);
        return spc_stream_seek(stream, PIPE_HEADER_SIZE);
    }
    if (header_size < HEADER_SIZE_WITHOUT_FEATURES)
        return broken_header("its header is damaged");
    struct file file = {.session = session, .stream = stream, .data = data};
    spc_error *error = read_file_mode(&file, header, header_size);
    spc_buffer_free(&file.table);
    spc_buffer_free(&file.contents);
    return error;
}
