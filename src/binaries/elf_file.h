/* The inside of a binary, for the code that finds it and reads its symbols. */
#ifndef SPC_BINARIES_ELF_FILE_H
#define SPC_BINARIES_ELF_FILE_H

#include "base/buffer.h"
#include "binaries/cache.h"
#include "spool/model.h"

#include <gelf.h>

/* Pages are 4, 16 or 64 KiB, and a recording does not say which. */
#define SPC_SMALLEST_PAGE 4096
#define SPC_LARGEST_PAGE 65536

typedef struct spc_section {
    const char *name;
    uint32_t type;
    uint32_t link;
    uint64_t flags;
    uint64_t address;
    uint64_t offset;
    uint64_t size;
} spc_section;

/* It never changes once it has been read. Debug files are binaries too. */
struct spc_binary {
    spc_cached_file *file;
    spc_cached_file *unpacked; /* Of a compressed file, a copy in memory, which is then `file`. */
    bool is_64_bit;
    bool is_big_endian;
    /* Its code was left out, and the file offsets of its segments mean nothing. */
    bool is_debug_only;
    uint16_t type;
    uint16_t machine;
    uint64_t entry;
    spc_build_id build_id;
    SPC_VEC(GElf_Phdr) segments; /* PT_LOAD alone. */
    SPC_VEC(spc_section) sections;
    uint64_t code_start, code_end; /* The span of the executable sections. */
    const char *debug_link;        /* Or NULL, as is the next. */
    const char *supplement;        /* The file that dwz moved shared debug information to. */
    uint32_t debug_link_checksum;
    spc_build_id supplement_id;
    spc_arena arena;
};

/* Reads a file's headers, once. It is SPC_ERROR_UNRECOGNIZED if it is not ELF at all. */
spc_error *spc_binary_of(spc_cached_file *file, spc_binary **out);

/* Opens the file for libelf. Give both results to spc_elf_detach(), or close and end them. */
spc_error *spc_elf_begin(const spc_cached_file *file, int *fd, Elf **elf);

/* Closes the descriptor. What libelf has read stays valid until elf_end(). */
void spc_elf_detach(int fd, Elf *elf);

/* Returns a section that has contents, or NULL. ".debug_x" also finds ".zdebug_x". */
const spc_section *spc_binary_section(const spc_binary *binary, const char *name);
const spc_section *spc_binary_section_of_type(const spc_binary *binary, uint32_t type);

/* Like spc_binary_section(), among those that follow `after`; or among all, if that is NULL. */
const spc_section *spc_binary_next_section(const spc_binary *binary, const char *name,
                                           const spc_section *after);

static inline bool spc_section_is_code(const spc_section *section)
{
    return (section->flags & SHF_ALLOC) && (section->flags & SHF_EXECINSTR);
}

static inline bool spc_binary_has_dwarf(const spc_binary *binary)
{
    return spc_binary_section(binary, ".debug_info") != NULL;
}

static inline size_t spc_binary_word_size(const spc_binary *binary)
{
    return binary->is_64_bit ? 8 : 4;
}

static inline spc_cursor spc_binary_cursor(const spc_binary *binary, const spc_buffer *bytes)
{
    return spc_cursor_make(bytes->data, bytes->size, binary->is_big_endian);
}

bool spc_section_is_packed(const spc_section *section);

/* Gives a section's size once unpacked. */
spc_error *spc_section_size(const spc_binary *binary, const spc_section *section, size_t *size);

/* Unpacks a section into that many bytes. */
spc_error *spc_section_unpack(const spc_binary *binary, const spc_section *section, void *data,
                              size_t size);

/* Appends a section, unpacked, and a terminator that `size` does not count. */
spc_error *spc_section_read(const spc_binary *binary, const spc_section *section, spc_buffer *out);

/* Reads a section from its start to its end, unpacked, in little memory. */
typedef struct spc_section_stream spc_section_stream;

spc_error *spc_section_stream_create(const spc_binary *binary, const spc_section *section,
                                     spc_section_stream **out);

/* Gives the next `size` bytes. Damage may show only with the last ones. */
spc_error *spc_section_stream_read(spc_section_stream *stream, void *data, size_t size);

/* Accepts NULL. */
void spc_section_stream_destroy(spc_section_stream *stream);

/* Finds the GNU build id among ELF notes; leaves `id` alone when there is none. */
void spc_build_id_from_notes(spc_cursor notes, size_t alignment, spc_build_id *id);

bool spc_build_id_matches(const spc_build_id *recorded, const spc_build_id *found);

#endif
