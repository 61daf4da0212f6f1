/*
 * The flat hash table: from 64-bit keys to 32-bit values, with open addressing. All zeros is an
 * empty one. Entries are never removed, and there is no iteration, so no output can depend on it.
 *
 * For a key that does not fit 64 bits, keep the items in a vector, store each index under the
 * item's hash with spc_map_add(), and compare the candidates that spc_map_next() gives.
 */
#ifndef SPC_BASE_HASH_H
#define SPC_BASE_HASH_H

#include "base/error.h"

#include <spconvert/spool.h>

#include <stdbool.h>
#include <stdint.h>

typedef struct __attribute__((packed, aligned(4))) spc_map_slot {
    uint64_t key;
    uint32_t value_plus_one; /* 0 marks a free slot. */
} spc_map_slot;

typedef struct spc_map {
    spc_map_slot *slots;
    size_t mask;
    size_t count;
} spc_map;

static inline uint64_t spc_hash_u64(uint64_t value)
{
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
    return value ^ value >> 32;
}

static inline uint64_t spc_hash_combine(uint64_t hash, uint64_t value)
{
    return spc_hash_u64(hash + 0x9e3779b97f4a7c15U) ^ value;
}

uint64_t spc_hash_bytes(const void *data, size_t size);

static inline uint64_t spc_pair(uint32_t high, uint32_t low)
{
    return high * (UINT64_C(1) << 32) + low; /* LLVM 14's analyzer misreads a shift of SPC_NONE. */
}

typedef struct spc_map_probe {
    uint64_t key;
    size_t position;
} spc_map_probe;

static inline spc_map_probe spc_map_probe_for(uint64_t key)
{
    return (spc_map_probe){key, (size_t)spc_hash_u64(key)};
}

/* Returns each value stored under the probe's key in turn, then SPC_NONE. */
static inline uint32_t spc_map_next(const spc_map *map, spc_map_probe *probe)
{
    if (!map->slots)
        return SPC_NONE;
    for (;;) {
        const spc_map_slot *slot = &map->slots[probe->position++ & map->mask];
        if (slot->key == probe->key || !slot->value_plus_one)
            return slot->value_plus_one - 1;
    }
}

/* Returns the key's value, or SPC_NONE. */
static inline uint32_t spc_map_get(const spc_map *map, uint64_t key)
{
    spc_map_probe probe = spc_map_probe_for(key);
    return spc_map_next(map, &probe);
}

static inline void spc_map_prefetch(const spc_map *map, uint64_t key)
{
    if (map->slots)
        __builtin_prefetch(&map->slots[spc_map_probe_for(key).position & map->mask]);
}

/* Adds an entry, even if the key has one. The value must not be SPC_NONE. */
spc_error *spc_map_add(spc_map *map, uint64_t key, uint32_t value);

/* Adds an entry, or replaces the key's value. */
spc_error *spc_map_set(spc_map *map, uint64_t key, uint32_t value);

void spc_map_free(spc_map *map);

#endif
