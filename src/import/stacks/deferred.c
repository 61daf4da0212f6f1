#include "import/stacks/deferred.h"

#include "import/machine/threads.h"
#include "import/stacks/stacks.h"

enum {
    /* A thread that stays in the kernel for this many entries gives up on their user parts. */
    MAX_HELD = 64 * 1024
};

/* The kernel's frames of one stack, and the whole stack once that is known. */
struct part {
    size_t first_frame, frame_count;
    uint64_t user_ip; /* If the sample was in user code. */
    spc_stack_ref whole;
};

struct held {
    spc_entry entry;
    spc_stack_ref stack;
    size_t fields_offset;
};

struct spc_deferral {
    uint64_t cookie;
    SPC_VEC(uint32_t) frames;
    SPC_VEC(struct part) parts;
    SPC_VEC(struct held) held;
    spc_buffer fields;
};

static spc_error *write_entry(spc_import *import, spc_entry *entry, const spc_stack_ref *stack)
{
    if (spc_entry_has_stack(entry)) {
        entry->stack = stack->node;
        entry->unwind = stack->unwind;
        entry->flags |= stack->flags;
    }
    if (entry->kind == SPC_ENTRY_GAP) {
        uint32_t leaf;
        bool is_preempted = entry->wait == SPC_WAIT_PREEMPTED;
        SPC_TRY(spc_write_marker(import->writer,
                                 is_preempted ? SPC_MARKER_PREEMPTED : SPC_MARKER_BLOCKED, &leaf));
        SPC_TRY(spc_write_node(import->writer, stack->node, leaf, &entry->stack));
    }
    return spc_write_entry(import->writer, entry);
}

static spc_error *complete_part(spc_import *import, spc_thread_state *thread, struct part *part,
                                const spc_cursor *user_chain)
{
    spc_stack_builder *stack = import->stacks;
    SPC_TRY(spc_stack_begin(import, thread->process->image));
    if (part->frame_count)
        memcpy(stack->frames, thread->deferral->frames.items + part->first_frame,
               part->frame_count * sizeof *stack->frames);
    stack->count = part->frame_count;
    if (user_chain)
        SPC_TRY(spc_stack_add_chain(import, *user_chain, SPC_MODE_USER));
    else
        stack->unwind = SPC_UNWIND_NO_REGISTERS;
    if (stack->count == part->frame_count && part->user_ip)
        SPC_TRY(spc_stack_add_chain(
            import, spc_cursor_make(&part->user_ip, sizeof part->user_ip, SPC_HOST_BIG_ENDIAN),
            SPC_MODE_USER));
    return spc_stack_end(import, thread, &part->whole);
}

/* Uses the stack builder. */
static spc_error *release(spc_import *import, spc_thread_state *thread,
                          const spc_cursor *user_chain)
{
    struct spc_deferral *deferral = thread->deferral;
    SPC_VEC_EACH (part, &deferral->parts)
        SPC_TRY(complete_part(import, thread, part, user_chain));
    spc_stack_ref *leaving = &thread->schedule.stack;
    if (leaving->is_pending)
        *leaving = deferral->parts.items[leaving->node].whole;
    SPC_VEC_EACH (held, &deferral->held) {
        if (held->stack.is_pending)
            held->stack = deferral->parts.items[held->stack.node].whole;
        if (held->entry.fields_size)
            held->entry.fields = deferral->fields.data + held->fields_offset;
        SPC_TRY(write_entry(import, &held->entry, &held->stack));
    }
    deferral->frames.count = deferral->parts.count = deferral->held.count = 0;
    deferral->fields.size = 0;
    return NULL;
}

static bool is_waiting(const spc_thread_state *thread)
{
    return thread->deferral && thread->deferral->parts.count;
}

spc_error *spc_deferred_give_up(spc_import *import, spc_thread_state *thread)
{
    if (is_waiting(thread))
        SPC_TRY(release(import, thread, NULL));
    spc_deferred_free(thread);
    return NULL;
}

spc_error *spc_deferred_keep(spc_import *import, spc_thread_state *thread, const spc_record *record,
                             spc_stack_ref *out)
{
    spc_stack_builder *stack = import->stacks;
    if (!thread->deferral && !(thread->deferral = calloc(1, sizeof *thread->deferral)))
        return spc_no_memory();
    struct spc_deferral *deferral = thread->deferral;
    if (is_waiting(thread) &&
        (deferral->cookie != stack->cookie || deferral->held.count >= MAX_HELD)) {
        SPC_TRY(release(import, thread, NULL));
        SPC_TRY(spc_stack_begin(import, thread->process->image));
        SPC_TRY(spc_stack_add_sample(import, record));
    }
    deferral->cookie = stack->cookie;
    struct part part = {deferral->frames.count, stack->count,
                        spc_record_mode(record) == SPC_MODE_USER ? record->sample.ip : 0};
    for (size_t i = 0; i < stack->count; i++)
        SPC_TRY(SPC_VEC_PUSH(&deferral->frames, stack->frames[i]));
    *out = (spc_stack_ref){.node = (uint32_t)deferral->parts.count, .is_pending = true};
    return SPC_VEC_PUSH(&deferral->parts, part);
}

spc_error *spc_thread_emit(spc_import *import, spc_thread_state *thread, spc_entry *entry,
                           const spc_stack_ref *stack)
{
    static const spc_stack_ref no_stack = {.node = SPC_NONE};
    stack = stack ? stack : &no_stack;
    SPC_TRY(spc_thread_task(import, thread, &entry->task));
    if (SPC_UNLIKELY(is_waiting(thread))) {
        struct spc_deferral *deferral = thread->deferral;
        SPC_TRY(
            SPC_VEC_PUSH(&deferral->held, (struct held){*entry, *stack, deferral->fields.size}));
        spc_buffer_append(&deferral->fields, entry->fields, entry->fields_size);
        return spc_buffer_check(&deferral->fields);
    }
    return write_entry(import, entry, stack);
}

spc_error *spc_deferred_on_chain(spc_import *import, const spc_record *record)
{
    if (record->tid == 0)
        return NULL;
    spc_thread_state *thread;
    SPC_TRY(spc_threads_get(import, record->pid, record->tid, &thread));
    if (!is_waiting(thread))
        return NULL;
    bool matches = thread->deferral->cookie == record->deferred.cookie;
    return release(import, thread, matches ? &record->deferred.chain : NULL);
}

void spc_deferred_free(spc_thread_state *thread)
{
    struct spc_deferral *deferral = thread->deferral;
    if (!deferral)
        return;
    SPC_VEC_FREE(&deferral->frames);
    SPC_VEC_FREE(&deferral->parts);
    SPC_VEC_FREE(&deferral->held);
    spc_buffer_free(&deferral->fields);
    free(deferral);
    thread->deferral = NULL;
}
