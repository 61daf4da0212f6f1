#include "perfdata/spill.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static uint64_t offset_of(uint32_t slot)
{
    return (uint64_t)slot * SPC_BLOCK_SIZE;
}

static spc_error *take_slot(spc_spill *spill, uint32_t *slot)
{
    if (spill->slot_count == 0)
        SPC_TRY(spc_file_temporary(&spill->fd));
    *slot = spill->free_slots.count ? spill->free_slots.items[--spill->free_slots.count]
                                    : spill->slot_count++;
    return NULL;
}

static void close_file(spc_spill *spill)
{
    if (spill->slot_count)
        close(spill->fd);
    spill->slot_count = 0;
    SPC_VEC_FREE(&spill->free_slots);
}

static spc_error *free_slot(spc_spill *spill, uint32_t slot)
{
    SPC_TRY(SPC_VEC_PUSH(&spill->free_slots, slot));
    if (spill->free_slots.count == spill->slot_count)
        close_file(spill);
    else if (spill->is_draining) /* Where holes cannot be made, the space returns on closing. */
        fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset_of(slot),
                  SPC_BLOCK_SIZE);
    return NULL;
}

spc_error *spc_spill_flush(spc_spill *spill, spc_spilled_run *run)
{
    if (spill->entries.count == 0)
        return NULL;
    spc_spilled_page page = {.first_time = spill->entries.items->time,
                             .size = (uint32_t)spill->bytes.size,
                             .count = (uint32_t)spill->entries.count};
    spc_buffer_append(&spill->bytes, spill->entries.items, page.count * sizeof(spc_queued));
    SPC_TRY(spc_buffer_check(&spill->bytes));
    SPC_TRY(take_slot(spill, &page.slot));
    if (lseek(spill->fd, (off_t)offset_of(page.slot), SEEK_SET) < 0)
        return spc_fail_errno(errno, "cannot write a temporary file");
    SPC_TRY(spc_file_write_temporary(spill->fd, spill->bytes.data, spill->bytes.size));
    spill->bytes.size = spill->entries.count = 0;
    return SPC_VEC_PUSH(&run->pages, page);
}

spc_error *spc_spill_add(spc_spill *spill, spc_spilled_run *run, const spc_block *block,
                         const spc_queued *record)
{
    if (spill->bytes.size + record->size + (spill->entries.count + 1) * sizeof *record >
        SPC_BLOCK_SIZE)
        SPC_TRY(spc_spill_flush(spill, run));
    spc_queued moved = *record;
    moved.offset = (uint32_t)spill->bytes.size;
    spc_buffer_append(&spill->bytes, block->bytes.data + record->offset, record->size);
    return SPC_VEC_PUSH(&spill->entries, moved);
}

spc_error *spc_spill_load(spc_spill *spill, spc_spilled_run *run, spc_block *block)
{
    const spc_spilled_page *page = &run->pages.items[run->next_page++];
    const uint64_t offset = offset_of(page->slot);
    SPC_TRY(SPC_VEC_RESERVE(&block->entries, page->count));
    SPC_TRY(spc_file_read_at(spill->fd, offset, block->bytes.data, page->size));
    SPC_TRY(spc_file_read_at(spill->fd, offset + page->size, block->entries.items,
                             page->count * sizeof(spc_queued)));
    block->bytes.size = page->size;
    block->entries.count = page->count;
    return free_slot(spill, page->slot);
}

void spc_spill_free(spc_spill *spill)
{
    close_file(spill);
    spc_buffer_free(&spill->bytes);
    SPC_VEC_FREE(&spill->entries);
}
