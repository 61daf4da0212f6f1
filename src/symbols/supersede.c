/* Writes a module's results, where they are better than what the spool already has. */
#include "symbols/naming.h"

/* Sites are in order of offset, so their frames' old symbols lie all over their table. */
#define PREFETCH_DISTANCE 16

/* Sites that follow one another mostly share their texts, by address too. */
struct texts {
    spc_writer *writer;
    struct {
        const char *text;
        uint32_t id;
    } recent[256];
};

static spc_error *write_text(struct texts *texts, const char *text, uint32_t *id)
{
    size_t slot = spc_hash_u64((uintptr_t)text) % SPC_COUNT(texts->recent);
    if (texts->recent[slot].text != text) {
        SPC_TRY(spc_write_string(texts->writer, text, &texts->recent[slot].id));
        texts->recent[slot].text = text;
    }
    *id = text ? texts->recent[slot].id : 0;
    return NULL;
}

static spc_error *write_site(struct texts *texts, const spc_site *site, spc_symbol_def *symbol)
{
    spc_level_def levels[SPC_MAX_INLINE_DEPTH];
    if (!symbol->name)
        SPC_TRY(write_text(texts, site->name, &symbol->name));
    for (size_t i = 0; i < symbol->level_count; i++) {
        const spc_site_level *level = &site->levels[i];
        levels[i] = (spc_level_def){.line = level->line, .start_line = level->start_line};
        if (i > 0 || !symbol->name || site->is_folded)
            SPC_TRY(write_text(texts, level->name, &levels[i].name));
        SPC_TRY(write_text(texts, level->file, &levels[i].file));
    }
    return spc_write_symbol(texts->writer, site->frame, symbol, levels);
}

/* Positive if the site's levels say more than the old ones: by depth, then by files and lines. */
static int compare_levels(const spc_model *model, const spc_site *site, const spc_symbol_def *old)
{
    if (site->symbol.level_count != old->level_count)
        return site->symbol.level_count - old->level_count;
    int gain = 0;
    for (size_t i = 0; i < old->level_count; i++) {
        const spc_site_level *level = &site->levels[i];
        const spc_level_def *before = &model->levels.items[old->first_level + i];
        gain += (level->file && *level->file) + (level->line != 0);
        gain -= (before->file != 0) + (before->line != 0);
    }
    return gain;
}

/* Decides what to write for a site, if anything. `symbol` starts as the site's own. */
static bool improve(const spc_model *model, const spc_site *site, spc_symbol_def *symbol)
{
    const spc_symbol_def *old = &model->symbols.items[site->frame];
    if (!site->name && old->name) {
        *symbol = *old;
        symbol->level_count = site->symbol.level_count;
    }
    int gain = compare_levels(model, site, old);
    if (gain < 0)
        return false;
    if ((site->name && !old->name) || gain > 0)
        return true;
    return !old->name &&
           ((symbol->has_range && !old->has_range) || (symbol->has_address && !old->has_address));
}

/* Without a build id in the recording, only the id of the file that was used then can tell. */
static bool is_another_file(const spc_module_status *old, const spc_module_status *found)
{
    return old->build_id.size && found->build_id.size && found->match <= old->match &&
           !spc_build_id_matches(&old->build_id, &found->build_id);
}

spc_error *spc_naming_write(const spc_naming *naming, spc_writer *writer)
{
    const spc_module_status *old = &naming->model->module_statuses.items[naming->id];
    const spc_module_status *status = &naming->status;
    if (is_another_file(old, status))
        return NULL;
    bool had_file = old->was_sought && old->match > SPC_MATCH_MISMATCH;
    bool is_surer = had_file && old->match == SPC_MATCH_UNVERIFIED && status->match > old->match;
    /* What an unproven file gave must not pass for the proven one's, even if that has no names. */
    bool replaces_all = is_surer && !spc_build_id_matches(&old->build_id, &status->build_id);
    bool has_improved = is_surer;
    struct texts texts = {writer};
    for (size_t i = 0; i < naming->site_count; i++) {
        const spc_site *site = &naming->sites[i];
        if (i + PREFETCH_DISTANCE < naming->site_count)
            __builtin_prefetch(&naming->model->symbols.items[site[PREFETCH_DISTANCE].frame].name);
        spc_symbol_def symbol = site->symbol;
        if (replaces_all || improve(naming->model, site, &symbol)) {
            SPC_TRY(write_site(&texts, site, &symbol));
            has_improved = true;
        }
    }
    bool has_file = status->match > SPC_MATCH_MISMATCH;
    if (status->was_sought && (!had_file || (has_file && has_improved)))
        return spc_write_module_status(writer, naming->id, status);
    return NULL;
}
