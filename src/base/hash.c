#include "base/hash.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

uint64_t spc_hash_bytes(const void *data, size_t size)
{
    const uint8_t *at = data;
    uint64_t hash = size, word;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = spc_hash_combine(hash, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | *at++;
    return spc_hash_combine(hash, word);
}

static void place(spc_map_slot *slots, size_t mask, spc_map_slot entry)
{
    size_t position = (size_t)spc_hash_u64(entry.key) & mask;
    while (slots[position].value_plus_one)
        position = (position + 1) & mask;
    slots[position] = entry;
}

static spc_error *grow(spc_map *map)
{
    size_t size = map->slots ? (map->mask + 1) * 2 : 16;
    spc_map_slot *slots = spc_table_alloc(size, sizeof *slots);
    if (!slots)
        return spc_no_memory();
    for (size_t i = 0; map->slots && i <= map->mask; i++)
        if (map->slots[i].value_plus_one)
            place(slots, size - 1, map->slots[i]);
    free(map->slots);
    map->slots = slots;
    map->mask = size - 1;
    return NULL;
}

spc_error *spc_map_add(spc_map *map, uint64_t key, uint32_t value)
{
    if (!map->slots || map->count >= map->mask / 8 * 5)
        SPC_TRY(grow(map));
    place(map->slots, map->mask, (spc_map_slot){key, value + 1});
    map->count++;
    return NULL;
}

spc_error *spc_map_set(spc_map *map, uint64_t key, uint32_t value)
{
    spc_map_probe probe = spc_map_probe_for(key);
    if (!map->slots || spc_map_next(map, &probe) == SPC_NONE)
        return spc_map_add(map, key, value);
    map->slots[(probe.position - 1) & map->mask].value_plus_one = value + 1;
    return NULL;
}

void spc_map_free(spc_map *map)
{
    free(map->slots);
    *map = (spc_map){0};
}
