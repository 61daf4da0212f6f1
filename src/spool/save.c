/* Turns a reader's chunks into a file: compresses them, numbers them and adds the end marker. */
#include "base/parallel.h"
#include "spool/format.h"
#include "spool/reader.h"
#include "spool/writer.h"

enum {
    ZSTD_LEVEL = 3,
    BATCH = 16
};

struct job {
    const spc_store *store;
    uint64_t offset;
    spc_chunk chunk;
    const uint8_t *payload;
};

struct saver {
    spc_write_fn *write;
    void *context;
    unsigned threads;
    uint16_t sequence;
    uint64_t size, table_bytes; /* So far; the second as they unpack. */
    size_t job_count;
    struct job jobs[BATCH];
    ZSTD_CCtx *compressors[BATCH];
};

static spc_error *compress_chunk(void *context, size_t index, unsigned worker)
{
    struct saver *saver = context;
    struct job *job = &saver->jobs[index];
    spc_chunk *chunk = &job->chunk;
    SPC_TRY(spc_chunk_reread(chunk, job->store, job->offset));
    job->payload = chunk->stored.data;
    if (chunk->header.codec != SPC_CODEC_NONE)
        return NULL;
    if (!saver->compressors[worker])
        saver->compressors[worker] = ZSTD_createCCtx();
    size_t bound = ZSTD_compressBound(chunk->header.stored_size);
    uint8_t *packed = spc_buffer_room(&chunk->raw, bound);
    if (!packed || !saver->compressors[worker])
        return spc_no_memory();
    size_t size = ZSTD_compressCCtx(saver->compressors[worker], packed, bound, chunk->stored.data,
                                    chunk->header.stored_size, ZSTD_LEVEL);
    /* With room for the worst case, only memory can run out. */
    if (ZSTD_isError(size))
        return spc_no_memory();
    if (size < chunk->header.stored_size) {
        job->payload = packed;
        chunk->header.codec = SPC_CODEC_ZSTD;
        chunk->header.stored_size = (uint32_t)size;
    }
    chunk->header.checksum = spc_chunk_checksum(job->payload, chunk->header.stored_size);
    return NULL;
}

static spc_error *write_header(struct saver *saver, spc_chunk_header header)
{
    uint8_t bytes[SPC_CHUNK_HEADER_SIZE];
    header.sequence = saver->sequence++;
    saver->size += sizeof bytes + header.stored_size;
    spc_chunk_header_encode(&header, bytes);
    return saver->write(saver->context, bytes, sizeof bytes);
}

/* Leaves tables uncompressed where a reader would refuse the spool, were it cut after them. */
static spc_error *limit_expansion(struct saver *saver, struct job *job)
{
    spc_chunk_header *header = &job->chunk.header;
    if (header->kind != SPC_CHUNK_TABLES)
        return NULL;
    saver->table_bytes += header->raw_size;
    if (saver->table_bytes <= spc_max_table_bytes(saver->size + header->stored_size))
        return NULL;
    spc_cursor records;
    SPC_TRY(spc_chunk_reread(&job->chunk, job->store, job->offset));
    SPC_TRY(spc_chunk_records(&job->chunk, &records));
    job->payload = records.at;
    header->codec = SPC_CODEC_NONE;
    header->stored_size = header->raw_size;
    header->checksum = spc_chunk_checksum(records.at, header->raw_size);
    return NULL;
}

static spc_error *run_jobs(struct saver *saver)
{
    SPC_TRY(spc_parallel_for(saver->threads, saver->job_count, compress_chunk, saver));
    for (size_t i = 0; i < saver->job_count; i++) {
        struct job *job = &saver->jobs[i];
        SPC_TRY(limit_expansion(saver, job));
        SPC_TRY(write_header(saver, job->chunk.header));
        SPC_TRY(saver->write(saver->context, job->payload, job->chunk.header.stored_size));
    }
    saver->job_count = 0;
    return NULL;
}

static spc_error *add_job(struct saver *saver, const spc_store *store, uint64_t offset)
{
    struct job *job = &saver->jobs[saver->job_count++];
    job->store = store;
    job->offset = offset;
    return saver->job_count == BATCH ? run_jobs(saver) : NULL;
}

/* The copy of a damaged spool has sound chunks, so it must say in words what it lacks. */
static spc_error *encode_warnings(const spc_model *model, spc_store *store)
{
    spc_writer *writer;
    SPC_TRY(spc_writer_resume(store, model, &writer));
    spc_error *error = spc_write_warnings(writer, &model->warnings);
    if (!error)
        error = spc_writer_flush(writer);
    spc_writer_destroy(writer);
    return error;
}

static spc_error *add_warning_jobs(struct saver *saver, const spc_model *model, spc_store *store)
{
    SPC_TRY(encode_warnings(model, store));
    for (uint64_t offset = 0; offset < spc_store_size(store);) {
        uint8_t bytes[SPC_CHUNK_HEADER_SIZE];
        spc_chunk_header header = {0};
        SPC_TRY(spc_store_read(store, offset, bytes, sizeof bytes));
        spc_chunk_header_decode(bytes, &header);
        SPC_TRY(add_job(saver, store, offset));
        offset += sizeof bytes + header.stored_size;
    }
    return NULL;
}

static spc_error *save(struct saver *saver, const spc_reader *reader, const spc_options *options,
                       spc_store *warnings)
{
    uint8_t header[SPC_SPOOL_HEADER_SIZE];
    spc_spool_header_encode(header);
    SPC_TRY(saver->write(saver->context, header, sizeof header));
    saver->size = sizeof header;
    for (size_t i = 0; i < reader->chunks.count; i++) {
        SPC_TRY(spc_progress(options, "writing", i, reader->chunks.count));
        SPC_TRY(add_job(saver, &reader->store, reader->chunks.items[i].offset));
    }
    if (reader->has_unsaved_warnings)
        SPC_TRY(add_warning_jobs(saver, &reader->model, warnings));
    SPC_TRY(run_jobs(saver));
    if (reader->placeholders > spc_max_placeholders(saver->size))
        return spc_fail(SPC_ERROR_LIMIT, "a copy of the spool would exceed the limit on lost "
                                         "definitions; convert it to another format");
    return write_header(saver, (spc_chunk_header){.kind = SPC_CHUNK_END});
}

spc_error *spc_reader_save(const spc_reader *reader, const spc_options *options,
                           spc_write_fn *write, void *context)
{
    struct saver saver = {write, context, .threads = SPC_MIN(options->jobs, BATCH)};
    spc_store warnings = {0};
    spc_error *error = save(&saver, reader, options, &warnings);
    for (size_t i = 0; i < BATCH; i++) {
        spc_chunk_free(&saver.jobs[i].chunk);
        ZSTD_freeCCtx(saver.compressors[i]);
    }
    spc_store_free(&warnings);
    return error;
}
