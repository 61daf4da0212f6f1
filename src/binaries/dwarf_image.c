#include "binaries/dwarf_image.h"

#include <errno.h>
#include <setjmp.h>

/* Room for the file header, the section headers and the section names. */
#define NAMES_OFFSET (sizeof(Elf64_Ehdr) + (SPC_IMAGE_MAX_SECTIONS + 2) * sizeof(Elf64_Shdr))
#define CONTENTS_OFFSET (NAMES_OFFSET + SPC_IMAGE_MAX_SECTIONS * 32)

/* Zeros after each section, so that a string at its end is terminated. */
#define PADDING 16

static uint8_t *put(const spc_binary *binary, uint8_t *at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        at[binary->is_big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
    return at + size;
}

static size_t section_header_size(const spc_binary *binary)
{
    return binary->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

/* Section 0 is null and section 1 holds the names. Fields that are stepped over stay zero. */
static void put_file_header(const spc_dwarf_image *image)
{
    const spc_binary *binary = image->binary;
    size_t word = spc_binary_word_size(binary);
    static const uint8_t magic[] = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3};
    uint8_t *at = image->bytes;
    memcpy(at, magic, sizeof magic);
    at[EI_CLASS] = binary->is_64_bit ? ELFCLASS64 : ELFCLASS32;
    at[EI_DATA] = binary->is_big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    at[EI_VERSION] = EV_CURRENT;
    at = put(binary, at + EI_NIDENT, ET_DYN, 2);
    at = put(binary, at, binary->machine, 2);
    at = put(binary, at, EV_CURRENT, 4);
    at = put(binary, at + 2 * word, sizeof(Elf64_Ehdr), word);
    at = put(binary, at + 4, binary->is_64_bit ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), 2);
    at = put(binary, at + 4, section_header_size(binary), 2);
    at = put(binary, at, image->section_count + 2, 2);
    put(binary, at, 1, 2);
}

static void put_section_header(const spc_dwarf_image *image, size_t index, size_t name,
                               const spc_section *section)
{
    const spc_binary *binary = image->binary;
    size_t word = spc_binary_word_size(binary);
    uint8_t *at = image->bytes + sizeof(Elf64_Ehdr) + index * section_header_size(binary);
    at = put(binary, at, name, 4);
    at = put(binary, at, section->type, 4);
    at = put(binary, at + 2 * word, section->offset, word);
    put(binary, at, section->size, word);
}

static void put_headers(const spc_dwarf_image *image)
{
    memset(image->bytes, 0, CONTENTS_OFFSET);
    put_file_header(image);
    size_t used = 1;
    for (size_t i = 0; i < image->section_count; i++) {
        const spc_section *section = &image->sections[i];
        size_t size = strlen(section->name) + 1;
        memcpy(image->bytes + NAMES_OFFSET + used, section->name, size);
        put_section_header(image, i + 2, used, section);
        used += size;
    }
    put_section_header(image, 1, 0,
                       &(spc_section){.type = SHT_STRTAB, .offset = NAMES_OFFSET, .size = used});
}

static spc_error *add_section(spc_dwarf_image *image, const char *name, size_t size)
{
    image->size = SPC_MAX(image->size, CONTENTS_OFFSET);
    if (image->size > SIZE_MAX / 4)
        return spc_fail(SPC_ERROR_LIMIT, "its debug information is too large");
    image->sections[image->section_count++] =
        (spc_section){.name = name, .type = SHT_PROGBITS, .offset = image->size, .size = size};
    image->size += size + PADDING;
    return NULL;
}

/* Makes all but the contents of the sections. */
static spc_error *allocate(spc_dwarf_image *image, const spc_binary *binary)
{
    image->binary = binary;
    image->size = SPC_MAX(image->size, CONTENTS_OFFSET);
    image->bytes = malloc(image->size);
    if (!image->bytes)
        return spc_no_memory();
    put_headers(image);
    for (size_t i = 0; i < image->section_count; i++)
        memset(image->bytes + image->sections[i].offset + image->sections[i].size, 0, PADDING);
    return NULL;
}

/* Adds one section with room for all that have the name, if any has. */
static spc_error *add_joined(spc_dwarf_image *image, const spc_binary *binary, const char *name)
{
    const spc_section *part = spc_binary_section(binary, name);
    if (!part)
        return NULL;
    uint64_t stored = 0;
    size_t total = 0;
    for (; part; part = spc_binary_next_section(binary, name, part)) {
        size_t size;
        SPC_TRY(spc_section_size(binary, part, &size));
        stored += part->size;
        if (stored > (uint64_t)binary->file->status.st_size || size > SIZE_MAX / 2 - total)
            return spc_fail(SPC_ERROR_CORRUPT, "its %s sections overlap or are too large", name);
        total += size;
    }
    return add_section(image, name, total);
}

static spc_error *unpack_joined(const spc_dwarf_image *image, const spc_section *whole)
{
    const spc_binary *binary = image->binary;
    size_t used = 0, size;
    for (const spc_section *part = NULL;
         (part = spc_binary_next_section(binary, whole->name, part)); used += size) {
        SPC_TRY(spc_section_size(binary, part, &size));
        if (size > whole->size - used)
            break;
        SPC_TRY(spc_section_unpack(binary, part, image->bytes + whole->offset + used, size));
    }
    return used == whole->size ? NULL
                               : spc_fail(SPC_ERROR_IO, "it changed while it was being read");
}

spc_error *spc_dwarf_image_init(spc_dwarf_image *image, const spc_binary *binary,
                                const char *const *names)
{
    for (; *names; names++)
        SPC_TRY(add_joined(image, binary, *names));
    SPC_TRY(allocate(image, binary));
    for (size_t i = 0; i < image->section_count; i++)
        SPC_TRY(unpack_joined(image, &image->sections[i]));
    return NULL;
}

void spc_dwarf_image_deinit(spc_dwarf_image *image)
{
    free(image->bytes);
}

/* libdw's handler takes no argument, so this is the only way to tell it where to go. */
static _Thread_local jmp_buf *escape;

__attribute__((noreturn)) static void abandon_work(void)
{
    longjmp(*escape, 1);
}

spc_error *spc_dwarf_guard(spc_error *(*work)(void *context), void *context)
{
    jmp_buf here;
    if (setjmp(here)) {
        escape = NULL;
        return spc_no_memory();
    }
    escape = &here;
    errno = 0;
    spc_error *error = work(context);
    escape = NULL;
    return error;
}

spc_error *spc_dwarf_failure(const char *what)
{
    if (errno == ENOMEM)
        return spc_no_memory();
    return spc_fail(SPC_ERROR_CORRUPT, "its %s cannot be read (%s)", what, dwarf_errmsg(-1));
}

spc_error *spc_dwarf_open(const spc_dwarf_image *image, spc_dwarf_handle *handle)
{
    errno = 0;
    handle->elf = elf_memory((char *)image->bytes, image->size);
    handle->dwarf = handle->elf ? dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL) : NULL;
    if (!handle->dwarf)
        return spc_dwarf_failure("debug information");
    dwarf_new_oom_handler(handle->dwarf, abandon_work);
    return NULL;
}

void spc_dwarf_close(spc_dwarf_handle *handle)
{
    dwarf_end(handle->dwarf);
    elf_end(handle->elf);
    *handle = (spc_dwarf_handle){0};
}
