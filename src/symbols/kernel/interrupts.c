#include "symbols/kernel/interrupts.h"

#include "base/text.h"
#include "symbols/kernel/kallsyms.h"

/* What is known of a frame. */
enum {
    IS_ENTRY = 1 << 0,
    LEADS_TO_ENTRY = 1 << 1,
    LEADS_TO_CALLEE = 1 << 2
};

/* Whether the CPU enters this function on an interrupt or exception; nothing calls it. */
static bool is_entry(const char *name)
{
    static const char *const names[] = {
        /* x86 before Linux 5.8 */
        "apic_timer_interrupt", "call_function_interrupt", "call_function_single_interrupt",
        "reschedule_interrupt", "irq_work_interrupt", "ret_from_intr", "retint_kernel",
        "page_fault", "async_page_fault",
        /* AArch64 and Arm */
        "el1h_64_irq", "el1h_64_fiq", "el1h_64_sync", "el1_irq", "el1_sync", "__irq_svc",
        "__dabt_svc",
        /* s390 and RISC-V */
        "ext_int_handler", "io_int_handler", "pgm_check_handler", "ret_from_exception",
        /* x86 */
        "asm_common_interrupt", "asm_spurious_interrupt", "asm_fred_entrypoint_kernel",
        "end_repeat_nmi"};
    for (size_t i = 0; i < SPC_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return spc_starts_with(name, "asm_sysvec_") || spc_starts_with(name, "asm_exc_");
}

static bool is_in_kernel(const spc_naming *naming)
{
    spc_module_kind kind = spc_naming_module(naming)->kind;
    return kind == SPC_MODULE_KERNEL || kind == SPC_MODULE_KERNEL_MODULE;
}

static void note_callees(const spc_model *model, const spc_naming *namings, uint8_t *facts)
{
    bool has_entries = false;
    for (const spc_naming *naming = namings; naming < namings + model->modules.count; naming++) {
        for (size_t i = 0; is_in_kernel(naming) && i < naming->site_count; i++) {
            const spc_site *site = &naming->sites[i];
            if (site->name && is_entry(site->name)) {
                facts[site->frame] = IS_ENTRY;
                has_entries = true;
            }
        }
    }
    for (size_t i = 0; has_entries && i < model->nodes.count; i++) {
        const spc_node *node = &model->nodes.items[i];
        if (node->parent != SPC_NONE)
            facts[model->nodes.items[node->parent].frame] |=
                facts[node->frame] & IS_ENTRY ? LEADS_TO_ENTRY : LEADS_TO_CALLEE;
    }
}

/* A function can also end with a call that never returns, and then the byte before is right. */
static bool must_move(const spc_frame_def *frame, const spc_site *site, uint8_t facts)
{
    if (site->offset == frame->offset ||
        (site->symbol.has_range && frame->offset - site->symbol.start < site->symbol.size))
        return false;
    return (site->name && spc_is_kernel_padding(site->name)) ||
           (facts & (LEADS_TO_ENTRY | LEADS_TO_CALLEE)) == LEADS_TO_ENTRY;
}

static void move_sites(spc_naming *naming, const uint8_t *facts)
{
    spc_site *sites = naming->sites;
    for (size_t i = naming->site_count; i--;) {
        spc_site site = sites[i];
        if (!must_move(&naming->model->frames.items[site.frame], &site, facts[site.frame]))
            continue;
        site.offset++;
        size_t place = i;
        for (; place + 1 < naming->site_count && sites[place + 1].offset < site.offset; place++)
            sites[place] = sites[place + 1];
        sites[place] = site;
        naming->has_moved_sites = true;
    }
}

spc_error *spc_move_interrupted_sites(const spc_model *model, spc_naming *namings)
{
    uint8_t *facts = calloc(model->frames.count + 1, sizeof *facts);
    if (!facts)
        return spc_no_memory();
    note_callees(model, namings, facts);
    for (size_t i = 0; i < model->modules.count; i++)
        if (is_in_kernel(&namings[i]))
            move_sites(&namings[i], facts);
    free(facts);
    return NULL;
}
