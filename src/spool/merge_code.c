/*
 * Merges modules, frames and stacks. Two modules are one when they have the same identity and
 * agree on the name of every frame that they share. The second test keeps apart two builds that
 * have no build id, and inputs whose names were sought to different depths.
 */
#include "spool/merge_state.h"

/* Modules of one identity that an input's module is tried against, the latest first. */
#define MAX_CANDIDATES 8

struct copier {
    spc_merge *merge;
    spc_merge_input *input;
    uint32_t *strings; /* For each of the input's: the merged index, or 0 until it is needed. */
    uint32_t *frames;  /* For each of the input's. */
    uint64_t *symbol_hashes; /* Likewise. */
    uint32_t *first_frames;  /* For each module, then for no module: a list of its frames. */
    uint32_t *next_frames;
    spc_buffer identity;
};

static spc_error *copy_string(struct copier *copier, uint32_t *string)
{
    uint32_t *merged = &copier->strings[*string];
    if (!*merged)
        SPC_TRY(spc_write_string(copier->merge->writer,
                                 copier->input->model->strings.items[*string], merged));
    *string = *merged;
    return NULL;
}

/* Gives a frame's symbol with the merged spool's strings. */
static spc_error *translate_symbol(struct copier *copier, uint32_t frame, spc_symbol_def *symbol,
                                   spc_level_def levels[static SPC_MAX_INLINE_DEPTH])
{
    const spc_model *model = copier->input->model;
    *symbol = model->symbols.items[frame];
    SPC_TRY(copy_string(copier, &symbol->name));
    for (unsigned i = 0; i < symbol->level_count; i++) {
        levels[i] = model->levels.items[symbol->first_level + i];
        SPC_TRY(copy_string(copier, &levels[i].name));
        SPC_TRY(copy_string(copier, &levels[i].file));
    }
    return NULL;
}

static spc_error *hash_symbol(struct copier *copier, uint32_t frame)
{
    spc_symbol_def symbol;
    spc_level_def levels[SPC_MAX_INLINE_DEPTH];
    SPC_TRY(translate_symbol(copier, frame, &symbol, levels));
    uint64_t hash = spc_hash_combine(spc_pair(symbol.name, symbol.kind), symbol.start);
    for (unsigned i = 0; i < symbol.level_count; i++) {
        hash = spc_hash_combine(hash, spc_pair(levels[i].name, levels[i].file));
        hash = spc_hash_combine(hash, spc_pair(levels[i].line, levels[i].start_line));
    }
    copier->symbol_hashes[frame] = hash;
    return NULL;
}

static uint64_t frame_key(const spc_frame_def *frame, uint32_t module)
{
    uint32_t bits = (uint32_t)frame->mode << 1 | frame->is_return_address;
    return spc_hash_combine(spc_pair(module, bits), frame->offset);
}

static bool agrees(const struct copier *copier, uint32_t module, uint32_t candidate)
{
    const spc_merged_code *code = &copier->merge->code;
    for (uint32_t i = copier->first_frames[module]; i != SPC_NONE; i = copier->next_frames[i]) {
        uint32_t known = spc_map_get(&code->frames,
                                     frame_key(&copier->input->model->frames.items[i], candidate));
        if (known != SPC_NONE && code->symbol_hashes.items[known] != copier->symbol_hashes[i])
            return false;
    }
    return true;
}

static spc_error *copy_frame(struct copier *copier, uint32_t index, uint32_t module)
{
    spc_merge *merge = copier->merge;
    spc_frame_def frame = copier->input->model->frames.items[index];
    frame.module = module;
    uint32_t *id = &copier->frames[index];
    SPC_TRY(spc_write_frame(merge->writer, &frame, id));
    if (*id < merge->code.symbol_hashes.count)
        return NULL;
    SPC_TRY(SPC_VEC_PUSH(&merge->code.symbol_hashes, copier->symbol_hashes[index]));
    SPC_TRY(spc_map_add(&merge->code.frames, frame_key(&frame, module), *id));
    spc_symbol_def symbol;
    spc_level_def levels[SPC_MAX_INLINE_DEPTH];
    SPC_TRY(translate_symbol(copier, index, &symbol, levels));
    bool is_known =
        symbol.name || symbol.level_count || symbol.has_range || symbol.has_address || symbol.kind;
    return is_known ? spc_write_symbol(merge->writer, *id, &symbol, levels) : NULL;
}

static spc_error *copy_frames(struct copier *copier, size_t list, uint32_t module)
{
    for (uint32_t i = copier->first_frames[list]; i != SPC_NONE; i = copier->next_frames[i])
        SPC_TRY(copy_frame(copier, i, module));
    return NULL;
}

/* A build id settles which binary it is, wherever it lay. What went wrong with it counts too. */
static void put_identity(spc_buffer *out, const spc_module_def *module,
                         const spc_module_status *status)
{
    bool has_file_id = status->match >= SPC_MATCH_INODE && status->build_id.size;
    const spc_build_id *id = has_file_id ? &status->build_id : &module->build_id;
    out->size = 0;
    spc_buffer_varint(out, module->kind);
    spc_buffer_sized(out, status->warning_code, strlen(status->warning_code));
    spc_buffer_sized(out, module->reference_symbol, strlen(module->reference_symbol));
    spc_buffer_varint(out, module->map_start == 0);
    spc_buffer_sized(out, id->bytes, id->size);
    if (id->size)
        return;
    const uint64_t numbers[] = {module->device_major,     module->device_minor,  module->inode,
                                module->inode_generation, module->word_size,     module->image,
                                (uint32_t)module->pid,    module->inherited_from};
    for (size_t i = 0; i < SPC_COUNT(numbers); i++)
        spc_buffer_varint(out, numbers[i]);
    spc_buffer_text(out, module->path);
}

static spc_error *identify(struct copier *copier, const spc_module_def *module,
                           const spc_module_status *status, uint32_t *identity)
{
    spc_merged_code *code = &copier->merge->code;
    put_identity(&copier->identity, module, status);
    SPC_TRY(spc_buffer_check(&copier->identity));
    SPC_TRY(spc_strings_intern(&code->identities, (const char *)copier->identity.data,
                               copier->identity.size, identity));
    return *identity < code->latest_modules.count ? NULL
                                                  : SPC_VEC_PUSH(&code->latest_modules, SPC_NONE);
}

static spc_error *copy_module(struct copier *copier, uint32_t index)
{
    spc_merge_input *input = copier->input;
    spc_merged_code *code = &copier->merge->code;
    spc_module_def module = input->model->modules.items[index];
    const spc_module_status *status = &input->model->module_statuses.items[index];
    if (module.inherited_from != SPC_NONE)
        module.inherited_from = input->modules[module.inherited_from];
    uint32_t identity, *id = &input->modules[index];
    SPC_TRY(identify(copier, &module, status, &identity));
    *id = code->latest_modules.items[identity];
    for (unsigned tries = 0; *id != SPC_NONE && tries < MAX_CANDIDATES; tries++) {
        if (agrees(copier, index, *id))
            return copy_frames(copier, index, *id);
        *id = code->earlier_modules.items[*id];
    }
    SPC_TRY(spc_write_module(copier->merge->writer, &module, id));
    SPC_TRY(spc_write_module_status(copier->merge->writer, *id, status));
    SPC_TRY(SPC_VEC_PUSH(&code->earlier_modules, code->latest_modules.items[identity]));
    code->latest_modules.items[identity] = *id;
    return copy_frames(copier, index, *id);
}

static spc_error *list_frames(struct copier *copier)
{
    const spc_model *model = copier->input->model;
    for (size_t i = 0; i <= model->modules.count; i++)
        copier->first_frames[i] = SPC_NONE;
    for (uint32_t i = (uint32_t)model->frames.count; i-- > 0;) {
        uint32_t module = model->frames.items[i].module;
        uint32_t *first = &copier->first_frames[module == SPC_NONE ? model->modules.count : module];
        copier->next_frames[i] = *first;
        *first = i;
        SPC_TRY(hash_symbol(copier, i));
    }
    return NULL;
}

static spc_error *copy_code(struct copier *copier)
{
    spc_merge_input *input = copier->input;
    const spc_model *model = input->model;
    SPC_TRY(list_frames(copier));
    for (uint32_t i = 0; i < model->modules.count; i++)
        SPC_TRY(copy_module(copier, i));
    SPC_TRY(copy_frames(copier, model->modules.count, SPC_NONE));
    for (size_t i = 0; i < model->nodes.count; i++) {
        const spc_node *node = &model->nodes.items[i];
        SPC_TRY(spc_write_node(copier->merge->writer,
                               node->parent == SPC_NONE ? SPC_NONE : input->nodes[node->parent],
                               copier->frames[node->frame], &input->nodes[i]));
    }
    return NULL;
}

spc_error *spc_merge_code(spc_merge *merge, spc_merge_input *input)
{
    const spc_model *model = input->model;
    spc_arena *arena = &input->arena;
    struct copier copier = {
        .merge = merge,
        .input = input,
        .strings = spc_arena_alloc(arena, model->strings.count, sizeof(uint32_t)),
        .frames = spc_arena_alloc(arena, model->frames.count, sizeof(uint32_t)),
        .symbol_hashes = spc_arena_alloc(arena, model->frames.count, sizeof(uint64_t)),
        .first_frames = spc_arena_alloc(arena, model->modules.count + 1, sizeof(uint32_t)),
        .next_frames = spc_arena_alloc(arena, model->frames.count, sizeof(uint32_t)),
    };
    input->modules = spc_arena_alloc(arena, model->modules.count, sizeof(uint32_t));
    input->nodes = spc_arena_alloc(arena, model->nodes.count, sizeof(uint32_t));
    if (!copier.strings || !copier.frames || !copier.symbol_hashes || !copier.first_frames ||
        !copier.next_frames || !input->modules || !input->nodes)
        return spc_no_memory();
    spc_error *error = copy_code(&copier);
    spc_buffer_free(&copier.identity);
    return error;
}

void spc_merged_code_free(spc_merged_code *code)
{
    spc_strings_free(&code->identities);
    SPC_VEC_FREE(&code->latest_modules);
    SPC_VEC_FREE(&code->earlier_modules);
    SPC_VEC_FREE(&code->symbol_hashes);
    spc_map_free(&code->frames);
}
