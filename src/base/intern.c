#include "base/intern.h"

#include <string.h>

spc_error *spc_strings_intern(spc_strings *strings, const char *text, size_t length, uint32_t *id)
{
    spc_map_probe probe = spc_map_probe_for(spc_hash_bytes(text, length));
    while ((*id = spc_map_next(&strings->index, &probe)) != SPC_NONE) {
        const spc_string *known = &strings->list.items[*id];
        if (known->length == length && memcmp(known->text, text, length) == 0)
            return NULL;
    }
    const char *copy = spc_arena_text(&strings->arena, text, length);
    if (!copy)
        return spc_no_memory();
    *id = (uint32_t)strings->list.count;
    SPC_TRY(SPC_VEC_PUSH(&strings->list, (spc_string){copy, length}));
    return spc_map_add(&strings->index, probe.key, *id);
}

void spc_strings_free(spc_strings *strings)
{
    SPC_VEC_FREE(&strings->list);
    spc_map_free(&strings->index);
    spc_arena_free(&strings->arena);
}
