#include "import/machine/jit_tables.h"

#include "binaries/spans.h"

#include <pthread.h>

struct table {
    const uint8_t *bytes;
    size_t size;
};

struct spc_jit_tables {
    pthread_mutex_t lock; /* Guards the vectors against the one thread that adds to them. */
    bool is_sealed;       /* Nothing more is added, so readers need no lock. */
    spc_spans code;       /* By file offset. Its values are indexes into the next. */
    SPC_VEC(struct table) list;
    spc_arena arena;
};

spc_error *spc_jit_tables_create(spc_jit_tables **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return spc_no_memory();
    pthread_mutex_init(&(*out)->lock, NULL);
    return NULL;
}

void spc_jit_tables_destroy(spc_jit_tables *tables)
{
    if (!tables)
        return;
    pthread_mutex_destroy(&tables->lock);
    SPC_VEC_FREE(&tables->code);
    SPC_VEC_FREE(&tables->list);
    spc_arena_free(&tables->arena);
    free(tables);
}

spc_error *spc_jit_tables_add(spc_jit_tables *tables, const spc_jitdump *dump,
                              const spc_jit_placement *code)
{
    const size_t count = tables->code.count;
    bool is_known = count && code->file_offset <= tables->code.items[count - 1].start;
    if (!code->unwind_size || code->unwind_size > SPC_MAX_TEXT || is_known || tables->is_sealed)
        return NULL;
    uint8_t *bytes = spc_arena_alloc(&tables->arena, (size_t)code->unwind_size, 1);
    if (!bytes)
        return spc_no_memory();
    SPC_TRY(spc_jitdump_read_eh_frame(dump, code, bytes));
    pthread_mutex_lock(&tables->lock);
    spc_span span = spc_span_make(code->file_offset, code->size, (uint32_t)tables->list.count);
    spc_error *error =
        SPC_VEC_PUSH(&tables->list, (struct table){bytes, (size_t)code->unwind_size});
    if (!error)
        error = SPC_VEC_PUSH(&tables->code, span);
    pthread_mutex_unlock(&tables->lock);
    return error;
}

void spc_jit_tables_seal(spc_jit_tables *tables)
{
    if (!tables->is_sealed)
        tables->is_sealed = true;
}

void spc_jit_eh_frame(const spc_object *object, uint64_t file_offset, const uint8_t **bytes,
                      size_t *size, uint64_t *offset_into_code)
{
    spc_jit_tables *tables = object->tables;
    *size = 0;
    if (!tables)
        return;
    if (!tables->is_sealed)
        pthread_mutex_lock(&tables->lock);
    size_t rank = spc_spans_rank(tables->code.items, tables->code.count, file_offset);
    if (rank && spc_span_holds(&tables->code.items[rank - 1], file_offset)) {
        const spc_span *code = &tables->code.items[rank - 1];
        *bytes = tables->list.items[code->value].bytes;
        *size = tables->list.items[code->value].size;
        *offset_into_code = file_offset - code->start;
    }
    if (!tables->is_sealed)
        pthread_mutex_unlock(&tables->lock);
}
