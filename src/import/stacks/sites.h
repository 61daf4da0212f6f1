/*
 * From an address in a process, or in the kernel, to its frame and its unwinding rule. Each worker
 * has a direct-mapped cache, which answers nearly all of these without a search of the mappings.
 */
#ifndef SPC_IMPORT_STACKS_SITES_H
#define SPC_IMPORT_STACKS_SITES_H

#include "import/stacks/table.h"
#include "unwind/rule_set.h"
#include "unwind/unwinder.h"

/* How an address is asked for. */
enum {
    SPC_SITE_RETURN = 1,
    SPC_SITE_WITH_RULE = 2,
    SPC_SITE_CODE_ONLY = 4, /* Outside executable memory, its frame is SPC_NONE. */
    SPC_SITE_IN_KERNEL = 8,
    SPC_SITE_WITH_EFFECT = 16,
    SPC_SITE_TAG_SHIFT = 5
};

typedef struct spc_site_slot {
    uint64_t address;
    uint64_t tag; /* The memory's version, and how the address was asked for. */
    spc_site site;
} spc_site_slot;

/* Set `finder` and the writer's table; the rest starts as zeros. */
typedef struct spc_sites {
    spc_finder *finder;
    spc_table_writer writer;
    const spc_snapshot *memory; /* What addresses are looked up in. */
    const spc_arch *arch;       /* That of the process, or NULL. */

    /* The last answer to whose perf map names memory that a forked process inherited. */
    const spc_image *heir, *owner, *namer;

    spc_rule_set jit_rules; /* The owner frees it, and the slots. */
    spc_site_slot *slots;
    unsigned slot_bits;
    size_t evictions; /* Of sites that were still valid, since the slots were made. */
} spc_sites;

/* Call it before a series of lookups. It makes the cache, or a larger one for a large program. */
spc_error *spc_sites_fit(spc_sites *sites);

spc_error *spc_site_fill(spc_sites *sites, uint64_t address, unsigned how, spc_site *site);

static inline spc_error *spc_site_find(spc_sites *sites, uint64_t address, unsigned how,
                                       spc_site *site)
{
    const spc_snapshot *memory = sites->memory;
    uint64_t version = how & SPC_SITE_IN_KERNEL ? memory->kernel.version : memory->user.version;
    uint64_t tag = version << SPC_SITE_TAG_SHIFT | how;
    uint64_t hash = (address + tag * 0x9e3779b1U) * 0x9e3779b97f4a7c15U;
    spc_site_slot *slot = &sites->slots[hash >> (64 - sites->slot_bits)];
    if (SPC_UNLIKELY(slot->address != address || slot->tag != tag)) {
        sites->evictions += slot->tag == tag;
        slot->tag = 0;
        SPC_TRY(spc_site_fill(sites, address, how, &slot->site));
        slot->address = address;
        slot->tag = tag;
    }
    *site = slot->site;
    return NULL;
}

/*
 * Gives the frame of an address of any mode; a guest's lie in no known mapping. This is for
 * sampled addresses, which are too many for the cache and would push the callers out of it.
 */
spc_error *spc_site_frame(spc_sites *sites, spc_mode mode, uint64_t address, bool is_return_address,
                          uint32_t *frame);

#endif
