#include "perfdata/tracing.h"

#include "base/buffer.h"
#include "base/text.h"
#include "perfdata/tracing_text.h"
#include "spool/model.h"

#include <event-parse.h>
#include <pthread.h>

/* libtraceevent's tokenizer keeps its position in static variables, so its callers must queue. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

struct parser {
    spc_tracing *tracing;
    spc_map wanted; /* The ids that still lack a format map to 1. */
    spc_buffer text;
    bool big_endian;
    int long_size;
};

static spc_error *malformed(void)
{
    return spc_fail(SPC_ERROR_CORRUPT, "the tracepoint formats are malformed");
}

static bool is_integer_size(unsigned size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static spc_tracepoint_field describe_field(const struct tep_format_field *field)
{
    spc_tracepoint_field out = {.offset = (uint32_t)field->offset,
                                .size = (uint32_t)field->size,
                                .is_signed = field->flags & TEP_FIELD_IS_SIGNED,
                                .is_pointer = field->flags & TEP_FIELD_IS_POINTER};
    if (spc_starts_with(field->type, "__rel_loc"))
        out.place = SPC_FIELD_AFTER_ITSELF;
    else if (field->flags & TEP_FIELD_IS_DYNAMIC)
        out.place = SPC_FIELD_AT_OFFSET;
    out.is_array = (field->flags & TEP_FIELD_IS_ARRAY) || out.place != SPC_FIELD_IN_PLACE ||
                   !is_integer_size(out.size);
    /* libtraceevent calls arrays of u8 strings too, but those hold addresses and the like. */
    out.is_text = out.is_array && !out.is_pointer && strstr(field->type, "char") &&
                  !strstr(field->type, "unsigned");
    out.element_size = is_integer_size(field->elementsize) ? field->elementsize : 1;
    return out;
}

static spc_error *keep_event(spc_tracing *tracing, uint64_t id, const struct tep_event *event)
{
    uint32_t count = 0;
    for (const struct tep_format_field *field = event->format.fields; field; field = field->next)
        count++;
    count = SPC_MIN(count, SPC_MAX_FIELDS);
    spc_tracepoint *tracepoint = spc_arena_alloc(&tracing->arena, 1, sizeof *tracepoint);
    spc_tracepoint_field *fields = spc_arena_alloc(&tracing->arena, count, sizeof *fields);
    const char *name = spc_arena_printf(&tracing->arena, "%s:%s", event->system, event->name);
    if (!tracepoint || !fields || !name)
        return spc_no_memory();
    const struct tep_format_field *field = event->format.fields;
    for (uint32_t i = 0; i < count && field; i++, field = field->next) {
        fields[i] = describe_field(field);
        fields[i].name = spc_arena_text(&tracing->arena, field->name, strlen(field->name));
        if (!fields[i].name)
            return spc_no_memory();
    }
    *tracepoint = (spc_tracepoint){id, name, fields, count};
    return SPC_VEC_PUSH(&tracing->tracepoints, tracepoint);
}

static spc_error *parse_layout(struct parser *parser, const char *system, uint64_t id)
{
    struct tep_handle *tep = tep_alloc();
    if (!tep)
        return spc_no_memory();
    tep_set_file_bigendian(tep, parser->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(tep, parser->long_size);
    struct tep_event *event = NULL;
    enum tep_errno result =
        tep_parse_format(tep, &event, (const char *)parser->text.data, parser->text.size, system);
    spc_error *error = NULL;
    if (result == TEP_ERRNO__MEM_ALLOC_FAILED)
        error = spc_no_memory();
    else if (result == 0 && event)
        error = keep_event(parser->tracing, id, event);
    tep_free(tep);
    return error;
}

static spc_error *read_formats(struct parser *parser, spc_cursor *data, const char *system)
{
    for (uint32_t count = spc_cursor_u32(data); count && !data->overrun; count--) {
        uint64_t id;
        spc_cursor format = spc_cursor_take(data, spc_cursor_u64(data));
        if (!spc_tracing_copy_layout(format, &parser->text, &id) ||
            spc_map_get(&parser->wanted, id) != 1)
            continue;
        SPC_TRY(spc_buffer_check(&parser->text));
        SPC_TRY(spc_map_set(&parser->wanted, id, 0));
        pthread_mutex_lock(&parser_lock);
        spc_error *error = parse_layout(parser, system, id);
        pthread_mutex_unlock(&parser_lock);
        SPC_TRY(error);
    }
    return data->overrun ? malformed() : NULL;
}

static spc_error *read_data(struct parser *parser, const spc_attrs *attrs, spc_cursor data)
{
    SPC_VEC_EACH (attr, &attrs->list)
        if (attr->type == SPC_TYPE_TRACEPOINT && !spc_tracing_find(parser->tracing, attr))
            SPC_TRY(spc_map_set(&parser->wanted, attr->config, 1));
    if (!spc_cursor_skip_text(&data, "\x17\x08\x44tracing"))
        return malformed();
    spc_cursor_string(&data); /* version */
    parser->big_endian = spc_cursor_u8(&data);
    data.swap = parser->big_endian != SPC_HOST_BIG_ENDIAN;
    parser->long_size = spc_cursor_u8(&data) == 4 ? 4 : 8;
    spc_cursor_u32(&data); /* page size */
    for (int header = 0; header < 2; header++) {
        spc_cursor_string(&data);
        spc_cursor_bytes(&data, spc_cursor_u64(&data));
    }
    SPC_TRY(read_formats(parser, &data, "ftrace"));
    for (uint32_t systems = spc_cursor_u32(&data); systems; systems--)
        SPC_TRY(read_formats(parser, &data, spc_cursor_string(&data)));
    return data.overrun ? malformed() : NULL;
}

spc_error *spc_tracing_read(spc_tracing *tracing, const spc_attrs *attrs, spc_cursor data)
{
    struct parser parser = {.tracing = tracing};
    spc_error *error = read_data(&parser, attrs, data);
    spc_map_free(&parser.wanted);
    spc_buffer_free(&parser.text);
    return error;
}

const spc_tracepoint *spc_tracing_find(const spc_tracing *tracing, const spc_attr *attr)
{
    if (attr->type != SPC_TYPE_TRACEPOINT)
        return NULL;
    SPC_VEC_EACH (tracepoint, &tracing->tracepoints)
        if ((*tracepoint)->id == attr->config)
            return *tracepoint;
    return NULL;
}

void spc_tracing_free(spc_tracing *tracing)
{
    SPC_VEC_FREE(&tracing->tracepoints);
    spc_arena_free(&tracing->arena);
}
