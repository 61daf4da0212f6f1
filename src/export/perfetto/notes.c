/* What a Perfetto trace says about itself: a note across the timeline, and its overview's facts. */
#include "export/about.h"
#include "export/perfetto/perfetto.h"

#include "base/print.h"

struct fact_writer {
    spc_buffer *out;
    const char *prefix;
    unsigned count; /* For numbering warnings, whose codes may recur. */
    bool is_numbered;
};

static void write_key(struct fact_writer *writer, unsigned field, const char *name)
{
    size_t key = spc_proto_begin(writer->out, field);
    spc_buffer_text(writer->out, writer->prefix);
    if (writer->is_numbered) {
        spc_buffer_decimal(writer->out, ++writer->count);
        spc_buffer_byte(writer->out, ' ');
    }
    spc_buffer_text(writer->out, name);
    spc_proto_end(writer->out, key);
}

static void write_attribute(void *context, const char *name, const char *text)
{
    struct fact_writer *writer = context;
    size_t attribute = spc_proto_begin(writer->out, ATTRIBUTES_ATTRIBUTE);
    write_key(writer, ATTRIBUTE_KEY, name);
    spc_proto_clean_text(writer->out, ATTRIBUTE_STRING, text, strlen(text));
    spc_proto_end(writer->out, attribute);
}

static void write_annotation(void *context, const char *name, const char *text)
{
    struct fact_writer *writer = context;
    size_t annotation = spc_proto_begin(writer->out, EVENT_ANNOTATION);
    write_key(writer, ANNOTATION_NAME, name);
    spc_proto_clean_text(writer->out, ANNOTATION_STRING, text, strlen(text));
    spc_proto_end(writer->out, annotation);
}

static void write_facts(const spc_perfetto *trace, spc_fact_fn *write)
{
    static const char *const prefixes[] = {
        [SPC_FACT_RECORDING] = "", [SPC_FACT_LABEL] = "Label ", [SPC_FACT_WARNING] = "Warning "};
    for (unsigned kind = 0; kind < SPC_FACT_KINDS; kind++) {
        struct fact_writer writer = {&trace->sink->buffer, prefixes[kind],
                                     .is_numbered = kind == SPC_FACT_WARNING};
        if (!spc_each_fact(trace->timeline, kind, write, &writer))
            writer.out->failed = true;
    }
}

/* Every version of the viewer shows a slice's name, also one that knows no StackSample. */
static void write_advice(const spc_perfetto *trace, spc_buffer *out)
{
    const spc_event_def *event = &trace->view->model->events.items[trace->view->main_event];
    spc_buffer_text(out, event->name);
    if (trace->is_legacy) {
        spc_buffer_text(out, " has the flame graph. For another event's, convert with --event");
        return;
    }
    spc_buffer_text(out, event->flags & SPC_EVENT_IN_NANOSECONDS ? " is weighed in nanoseconds."
                                                                 : " is weighed in events.");
    spc_buffer_text(out, " For all processes, type >Select all perf samples. No samples? Use "
                         "Perfetto v58 or later, or spconvert --perfetto-legacy");
}

static void write_about(const spc_perfetto *trace)
{
    const spc_packets to = spc_direct_packets(trace);
    uint64_t track = spc_perfetto_global_track(trace, SPC_TRACK_ABOUT, "About this trace");
    spc_track_event note =
        spc_track_event_begin(to, SPC_GENERAL_SEQUENCE, trace->view->start_time, TYPE_BEGIN, track);
    size_t name = spc_proto_begin(to.out, EVENT_NAME);
    write_advice(trace, to.out);
    spc_proto_end(to.out, name);
    write_facts(trace, write_annotation);
    spc_track_event_end(to, note);
    spc_slice_end(to, SPC_GENERAL_SEQUENCE, trace->view->end_time, track);
}

static void write_untimed_losses(const spc_perfetto *trace)
{
    const spc_packets to = spc_direct_packets(trace);
    uint64_t track = spc_perfetto_global_track(trace, SPC_TRACK_UNTIMED_LOSSES, "Lost records");
    spc_track_event loss =
        spc_track_event_begin(to, SPC_GENERAL_SEQUENCE, trace->view->start_time, TYPE_BEGIN, track);
    spc_proto_text(to.out, EVENT_NAME, SPC_UNTIMED_LOSS_NAME);
    spc_annotate_number(to.out, "records", trace->view->untimed_losses);
    spc_track_event_end(to, loss);
    spc_slice_end(to, SPC_GENERAL_SEQUENCE, trace->view->end_time, track);
}

void spc_perfetto_write_notes(const spc_perfetto *trace)
{
    spc_buffer *out = &trace->sink->buffer;
    size_t packet = spc_proto_begin(out, TRACE_PACKET);
    spc_proto_int(out, PACKET_SEQUENCE_ID, SPC_GENERAL_SEQUENCE);
    spc_proto_int(out, PACKET_TIMESTAMP, 0);
    size_t attributes = spc_proto_begin(out, PACKET_TRACE_ATTRIBUTES);
    write_facts(trace, write_attribute);
    spc_proto_end(out, attributes);
    spc_proto_end(out, packet);
    write_about(trace);
    if (trace->view->untimed_losses)
        write_untimed_losses(trace);
}
