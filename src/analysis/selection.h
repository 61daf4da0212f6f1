/* The filters, resolved against one spool. */
#ifndef SPC_ANALYSIS_SELECTION_H
#define SPC_ANALYSIS_SELECTION_H

#include "spool/model.h"

/* All zeros can be freed. */
typedef struct spc_selection {
    const spc_options *options;
    bool is_everything;
    bool has_off_cpu; /* Gaps, runs and unknown spans go together. */
    bool has_window;
    uint64_t from, to; /* Both included. */
    bool *events;      /* These have one item for each of the model's. */
    bool *sources;
    bool *tasks;
} spc_selection;

/* A filter that the spool cannot serve is SPC_ERROR_EMPTY. */
spc_error *spc_selection_init(spc_selection *selection, const spc_model *model,
                              const spc_options *options);

void spc_selection_free(spc_selection *selection);

/* Returns whether the entry is selected, and if so cuts it to the time window. */
bool spc_selection_apply(const spc_selection *selection, spc_entry *entry);

/* Whether `weight` is the time that the entry lasts. */
static inline bool spc_entry_is_span(const spc_entry *entry)
{
    return entry->kind >= SPC_ENTRY_GAP && entry->kind <= SPC_ENTRY_UNKNOWN &&
           !(entry->flags & SPC_ENTRY_UNTIMED);
}

static inline uint64_t spc_entry_end(const spc_entry *entry)
{
    if (entry->kind >= SPC_ENTRY_LOSS)
        return entry->time + entry->duration;
    return entry->time + (spc_entry_is_span(entry) ? entry->weight : 0);
}

#endif
