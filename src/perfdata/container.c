#include "perfdata/container.h"

#include "perfdata/chunks.h"
#include "perfdata/read_ahead.h"

#include <inttypes.h>

spc_error *spc_container_add_block(spc_session *session, spc_block *block)
{
    spc_error *error = spc_session_add_indexed(session, block);
    spc_block_release(block);
    return error;
}

spc_error *spc_container_check_ending(spc_session *session, const spc_framer *framer,
                                      const char *subject)
{
    session->has_aux_data |= framer->skipped_aux_data;
    if (framer->ending == SPC_ENDING_CUT)
        return spc_warn(&session->warnings, SPC_WARN_TRUNCATED_INPUT,
                        "%s is cut short at offset %" PRIu64 ", so the later records are missing; "
                        "copy or record it again",
                        subject, framer->end_offset);
    if (framer->ending == SPC_ENDING_UNFLUSHED)
        return spc_warn(&session->warnings, SPC_WARN_TRUNCATED_INPUT,
                        "%s " SPC_LACKS_FEW_RECORDS ", which perf compressed but did not write; "
                        "if they matter, record without -z",
                        subject);
    if (framer->ending == SPC_ENDING_DAMAGED)
        return spc_warn(&session->warnings, SPC_WARN_DAMAGED_INPUT,
                        "%s is damaged at offset %" PRIu64 " (%s), so the later records were not "
                        "read; copy or record it again",
                        subject, framer->end_offset, framer->damage);
    return NULL;
}

static spc_error *feed(spc_session *session, spc_stream *stream, spc_read_ahead *ahead)
{
    for (;;) {
        spc_block *block = NULL;
        SPC_TRY(spc_stream_progress(stream));
        SPC_TRY(spc_read_ahead_next(ahead, &block));
        if (!block)
            return NULL;
        SPC_TRY(spc_container_add_block(session, block));
    }
}

static spc_error *check_section(spc_session *session, const spc_framer *framer,
                                const spc_data_section *data)
{
    if (data->is_unfinished) {
        session->has_aux_data |= framer->skipped_aux_data;
        return spc_warn(&session->warnings, SPC_WARN_UNFINISHED_RECORDING,
                        "the recording is unfinished (perf was killed, or is still running): its "
                        "records end at offset %" PRIu64 ", and nothing says which machine made "
                        "them; if this one did, add --kallsyms /proc/kallsyms and --jit-dir /tmp, "
                        "and next time stop perf with Ctrl-C or SIGTERM",
                        framer->end_offset);
    }
    SPC_TRY(spc_container_check_ending(session, framer, "it"));
    if (!data->cut_offset || framer->ending == SPC_ENDING_CUT)
        return NULL;
    return spc_warn(&session->warnings, SPC_WARN_TRUNCATED_INPUT,
                    "it is cut short at offset %" PRIu64
                    ", after its records, so " SPC_LACKS_ONLY_FEATURES "; copy it again",
                    data->cut_offset);
}

static spc_error *read_section(spc_session *session, spc_stream *stream,
                               const spc_data_section *data)
{
    uint64_t left = data->size;
    bool is_at_end = false;
    SPC_TRY(spc_chunks_read(session, stream, &left, &is_at_end));
    spc_framer framer;
    spc_framer_init(&framer, stream, &session->pool, session->big_endian, left);
    spc_read_ahead ahead;
    spc_read_ahead_start(&ahead, session, &framer, session->options->jobs > 1 && !is_at_end);
    spc_error *error = feed(session, stream, &ahead);
    spc_read_ahead_stop(&ahead);
    if (!error)
        error = check_section(session, &framer, data);
    spc_framer_free(&framer);
    return error;
}

spc_error *spc_container_read(spc_session *session, spc_stream *stream, const char *directory)
{
    spc_data_section data;
    SPC_TRY(spc_file_header_read(session, stream, &data));
    if (session->features.directory_version > 1)
        return spc_fail(SPC_ERROR_UNSUPPORTED,
                        "its directory format has version %" PRIu64 ", which this version does "
                        "not know; convert it with a newer spconvert",
                        session->features.directory_version);
    if (data.is_directory_header && !directory)
        return spc_fail(SPC_ERROR_UNRECOGNIZED, "it is only one part of a recording by perf record "
                                                "--threads; give the directory that holds it");
    /* Its rounds say nothing of the records in the other files. */
    bool ignored_rounds = session->ignores_rounds;
    session->ignores_rounds |= data.is_directory_header;
    spc_session_expect_rounds(session);
    SPC_TRY(read_section(session, stream, &data));
    if (!data.is_directory_header)
        return NULL;
    session->ignores_rounds = ignored_rounds;
    return spc_directory_read(session, directory);
}
