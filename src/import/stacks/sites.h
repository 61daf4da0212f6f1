/*
 * From an address in a process, or in the kernel, to its frame in the spool and its unwinding
 * rule. A direct-mapped cache answers nearly all of these without a search of the mappings.
 */
#ifndef SPC_IMPORT_STACKS_SITES_H
#define SPC_IMPORT_STACKS_SITES_H

#include "import/state.h"

enum {
    SPC_SITE_SLOT_BITS = 14
};

typedef struct spc_site_slot {
    uint64_t address;
    uint64_t tag; /* The image's version, and how the address was asked for. */
    spc_site site;
} spc_site_slot;

enum {
    SPC_SITE_RETURN = 1,    /* It is a return address. */
    SPC_SITE_WITH_RULE = 2, /* For the unwinder: a return address outside code then has no frame. */
    SPC_SITE_TAG_SHIFT = 2
};

spc_error *spc_sites_init(spc_import *import);

spc_error *spc_site_fill(spc_import *import, spc_image *image, uint64_t address, unsigned how,
                         spc_site *site);

/* `image` is a process's, or &import->kernel. */
static inline spc_error *spc_site_find(spc_import *import, spc_image *image, uint64_t address,
                                       unsigned how, spc_site *site)
{
    uint64_t tag = image->version << SPC_SITE_TAG_SHIFT | how;
    uint64_t hash = (address + tag * 0x9e3779b1U) * 0x9e3779b97f4a7c15U;
    spc_site_slot *slot = &import->sites[hash >> (64 - SPC_SITE_SLOT_BITS)];
    if (SPC_UNLIKELY(slot->address != address || slot->tag != tag)) {
        slot->tag = 0;
        SPC_TRY(spc_site_fill(import, image, address, how, &slot->site));
        slot->address = address;
        slot->tag = tag;
    }
    *site = slot->site;
    return NULL;
}

/*
 * Describes an address of any mode; a guest's lie in no known mapping. This is for sampled
 * addresses, which are too many for the cache and would push the callers out of it.
 */
spc_error *spc_site_describe(spc_import *import, spc_image *image, spc_mode mode, uint64_t address,
                             bool is_return_address, spc_frame_def *frame);

#endif
