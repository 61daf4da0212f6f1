/* Loads call frame information for the unwinder. */
#include "binaries/dwarf_image.h"
#include "binaries/search.h"

#include <errno.h>

struct eh_frame {
    Elf *elf;
    Dwarf_CFI *cfi;
};

struct debug_frame {
    spc_dwarf_image image;
    spc_dwarf_handle handle;
    Dwarf_CFI *cfi;
};

void spc_binary_lock(spc_binary *binary)
{
    pthread_mutex_lock(&binary->file->slots[SPC_INDEX_UNWIND_RULES].lock);
}

void spc_binary_unlock(spc_binary *binary)
{
    pthread_mutex_unlock(&binary->file->slots[SPC_INDEX_UNWIND_RULES].lock);
}

spc_attachment *spc_binary_unwind_rules(spc_binary *binary)
{
    return &binary->file->slots[SPC_INDEX_UNWIND_RULES].index;
}

static spc_error *build_eh_frame(void *index, void *context, size_t *size)
{
    struct eh_frame *frames = index;
    const spc_binary *binary = context;
    int fd;
    SPC_TRY(spc_elf_begin(binary->file, &fd, &frames->elf));
    frames->cfi = dwarf_getcfi_elf(frames->elf);
    bool lacks_memory = !frames->cfi && errno == ENOMEM;
    spc_elf_detach(fd, frames->elf);
    const spc_section *section = spc_binary_section(binary, ".eh_frame");
    *size = section && frames->cfi ? 2 * (size_t)section->size : 0;
    return lacks_memory ? spc_no_memory() : NULL;
}

static void destroy_eh_frame(void *index)
{
    struct eh_frame *frames = index;
    dwarf_cfi_end(frames->cfi);
    elf_end(frames->elf);
    free(frames);
}

static spc_error *get_debug_cfi(void *context)
{
    struct debug_frame *frames = context;
    frames->cfi = dwarf_getcfi(frames->handle.dwarf);
    return NULL;
}

static spc_error *build_debug_frame(void *index, void *holder, size_t *size)
{
    static const char *const names[] = {".debug_frame", NULL};
    struct debug_frame *frames = index;
    spc_error *error = spc_dwarf_image_init(&frames->image, holder, names);
    if (!error)
        error = spc_dwarf_open(&frames->image, &frames->handle);
    if (!error)
        error = spc_dwarf_guard(get_debug_cfi, frames);
    *size = frames->cfi ? 2 * frames->image.size : 0;
    return spc_error_keep_fatal(error);
}

static void destroy_debug_frame(void *index)
{
    struct debug_frame *frames = index;
    spc_dwarf_close(&frames->handle);
    spc_dwarf_image_deinit(&frames->image);
    free(frames);
}

static spc_error *load_eh_frame(spc_binary *binary, Dwarf_CFI **out)
{
    static const spc_index_type type = {SPC_INDEX_EH_FRAME, sizeof(struct eh_frame), build_eh_frame,
                                        destroy_eh_frame};
    void *index;
    SPC_TRY(spc_cached_file_index(binary->file, &type, binary, &index));
    *out = ((struct eh_frame *)index)->cfi;
    return NULL;
}

/* It is kept with the binary even when it is a debug file's, since the binary's lock guards it. */
static spc_error *load_debug_frame(spc_binary *binary, spc_finder *finder, Dwarf_CFI **out)
{
    static const spc_index_type type = {SPC_INDEX_DEBUG_FRAME, sizeof(struct debug_frame),
                                        build_debug_frame, destroy_debug_frame};
    spc_binary *holder = binary;
    if (!spc_binary_section(holder, ".debug_frame"))
        SPC_TRY(spc_finder_debug_file_of(finder, binary, &holder));
    if (!holder || !spc_binary_section(holder, ".debug_frame"))
        return NULL;
    void *index;
    SPC_TRY(spc_cached_file_index(binary->file, &type, holder, &index));
    *out = ((struct debug_frame *)index)->cfi;
    return NULL;
}

spc_error *spc_binary_cfi(spc_binary *binary, spc_finder *finder, spc_cfi_section section,
                          Dwarf_CFI **out)
{
    *out = NULL;
    return spc_error_keep_fatal(section == SPC_CFI_EH_FRAME
                                    ? load_eh_frame(binary, out)
                                    : load_debug_frame(binary, finder, out));
}
