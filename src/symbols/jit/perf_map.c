#include "symbols/jit/perf_map.h"

#include "base/hash.h"
#include "symbols/text_lines.h"

#define SEVERAL_NAMES UINT32_MAX

struct mark {
    uint32_t entry; /* The latest. */
    uint32_t name;  /* A hash of that of all its entries, 0 for none, or SEVERAL_NAMES. */
};

/*
 * An entry may cover any number of addresses, so it does not mark each. It marks the few nodes of
 * a segment tree that span them, and an address takes the latest mark above it.
 */
struct resolver {
    const spc_spans *addresses;
    spc_arena *arena;
    SPC_VEC(spc_perf_map_entry) entries; /* Those that hold an address; 0 stands for none. */
    SPC_VEC(struct mark) marks;          /* Node i has the children 2i and 2i + 1. */
    size_t cut_entry;
};

static void combine(struct mark *mark, struct mark other)
{
    mark->entry = SPC_MAX(mark->entry, other.entry);
    if (other.name)
        mark->name = !mark->name || mark->name == other.name ? other.name : SEVERAL_NAMES;
}

static void mark(struct resolver *resolver, size_t first, size_t end, const char *name)
{
    const uint64_t hash = spc_hash_u64(spc_hash_bytes(name, strlen(name)));
    const struct mark entry = {(uint32_t)resolver->entries.count, (uint32_t)(hash >> 33) + 1};
    size_t leaves = resolver->addresses->count;
    for (first += leaves, end += leaves; first < end; first /= 2, end /= 2) {
        if (first % 2)
            combine(&resolver->marks.items[first++], entry);
        if (end % 2)
            combine(&resolver->marks.items[--end], entry);
    }
}

/* The first address from `start` on. An entry holds few, so the search widens back from `end`. */
static size_t first_from(const spc_span *addresses, size_t end, uint64_t start)
{
    size_t count = 1;
    while (count < end && addresses[end - count].start >= start)
        count *= 2;
    size_t low = end - SPC_MIN(count, end);
    return start ? low + spc_spans_rank(addresses + low, end - low, start - 1) : 0;
}

static spc_error *add_line(void *context, spc_cursor line, bool is_whole)
{
    struct resolver *resolver = context;
    const spc_spans *addresses = resolver->addresses;
    spc_perf_map_entry entry = {.start = spc_cursor_hex_field(&line)};
    entry.size = spc_cursor_hex_field(&line);
    uint64_t last = entry.start + entry.size - 1;
    if (!spc_cursor_left(&line) || !*line.at || !entry.size || last < entry.start)
        return NULL;
    size_t end = spc_spans_rank(addresses->items, addresses->count, last);
    if (!end || addresses->items[end - 1].start < entry.start ||
        resolver->entries.count == UINT32_MAX)
        return NULL;
    entry.name = spc_arena_text(resolver->arena, line.at, spc_cursor_text_length(&line));
    if (!entry.name)
        return spc_no_memory();
    if (is_whole)
        mark(resolver, first_from(addresses->items, end, entry.start), end, entry.name);
    else
        resolver->cut_entry = resolver->entries.count;
    return SPC_VEC_PUSH(&resolver->entries, entry);
}

static spc_error *resolve(struct resolver *resolver, int fd, spc_perf_map_entry *results)
{
    size_t count = resolver->addresses->count;
    SPC_TRY(SPC_VEC_PUSH(&resolver->entries, (spc_perf_map_entry){0}));
    SPC_TRY(SPC_VEC_RESIZE(&resolver->marks, 2 * count));
    SPC_TRY(spc_read_lines(fd, add_line, resolver));
    struct mark *marks = resolver->marks.items;
    for (size_t node = 2; node < 2 * count; node++)
        combine(&marks[node], marks[node / 2]);
    /* A last line without an end may have half a name, so it displaces no other. */
    const spc_perf_map_entry *cut = &resolver->entries.items[resolver->cut_entry];
    for (size_t i = 0; i < count; i++) {
        bool is_in_cut = resolver->addresses->items[i].start - cut->start < cut->size;
        const struct mark *own = &marks[count + i];
        results[i] = !own->entry && is_in_cut ? *cut : resolver->entries.items[own->entry];
        results[i].is_reused = own->name == SEVERAL_NAMES;
    }
    return NULL;
}

spc_error *spc_perf_map_resolve(int fd, const spc_spans *addresses, spc_arena *arena,
                                spc_perf_map_entry *results)
{
    struct resolver resolver = {addresses, arena};
    spc_error *error = resolve(&resolver, fd, results);
    SPC_VEC_FREE(&resolver.entries);
    SPC_VEC_FREE(&resolver.marks);
    return error;
}
