#include "base/intern.h"

#include <string.h>

static uint32_t find(const spc_strings *strings, const char *text, size_t length, uint64_t hash)
{
    spc_map_probe probe = spc_map_probe_for(hash);
    for (uint32_t id; (id = spc_map_next(&strings->index, &probe)) != SPC_NONE;) {
        const spc_string *known = &strings->list.items[id];
        if (known->length == length && memcmp(known->text, text, length) == 0)
            return id;
    }
    return SPC_NONE;
}

uint32_t spc_strings_find(const spc_strings *strings, const char *text, size_t length)
{
    return find(strings, text, length, spc_hash_bytes(text, length));
}

spc_error *spc_strings_intern(spc_strings *strings, const char *text, size_t length, uint32_t *id)
{
    uint64_t hash = spc_hash_bytes(text, length);
    *id = find(strings, text, length, hash);
    if (*id != SPC_NONE)
        return NULL;
    const char *copy = spc_arena_text(&strings->arena, text, length);
    if (!copy)
        return spc_no_memory();
    *id = (uint32_t)strings->list.count;
    SPC_TRY(SPC_VEC_PUSH(&strings->list, (spc_string){copy, length}));
    return spc_map_add(&strings->index, hash, *id);
}

void spc_strings_free(spc_strings *strings)
{
    SPC_VEC_FREE(&strings->list);
    spc_map_free(&strings->index);
    spc_arena_free(&strings->arena);
}
