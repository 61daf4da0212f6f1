#include "binaries/elf_file.h"

#include "base/text.h"
#include "base/unpack.h"
#include "base/xz.h"

#include <errno.h>
#include <unistd.h>

/* Notes and links are a few dozen bytes; larger sections of their kinds are something else. */
#define MAX_NOTE_SIZE 65536

#define MAX_MODULE_SIZE ((size_t)1 << 30)

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static spc_error *broken_headers(void)
{
    return spc_fail(SPC_ERROR_CORRUPT, "its ELF headers are damaged or cut short");
}

/* libelf keeps its error numbers to itself, but malloc has set errno. */
static spc_error *libelf_failure(void)
{
    return errno == ENOMEM ? spc_no_memory() : broken_headers();
}

spc_error *spc_elf_begin(const spc_cached_file *file, int *fd, Elf **elf)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    *fd = -1;
    if (!file->memory)
        SPC_TRY(spc_cached_file_open(file, fd));
    errno = 0;
    *elf = file->memory ? elf_memory((char *)file->memory, (size_t)file->status.st_size)
                        : elf_begin(*fd, ELF_C_READ, NULL);
    if (*elf)
        return NULL;
    spc_error *error = libelf_failure();
    if (*fd >= 0)
        close(*fd);
    return error;
}

void spc_elf_detach(int fd, Elf *elf)
{
    if (fd >= 0) {
        elf_cntl(elf, ELF_C_FDDONE);
        close(fd);
    }
}

static void set_build_id(spc_build_id *id, spc_cursor bytes)
{
    size_t size = spc_cursor_left(&bytes);
    if (size && size <= SPC_MAX_BUILD_ID) {
        id->size = (uint8_t)size;
        memcpy(id->bytes, bytes.at, size);
    }
}

void spc_build_id_from_notes(spc_cursor notes, size_t alignment, spc_build_id *id)
{
    const uint8_t *start = notes.at;
    while (spc_cursor_left(&notes) && !id->size) {
        uint32_t name_size = spc_cursor_u32(&notes), size = spc_cursor_u32(&notes);
        uint32_t type = spc_cursor_u32(&notes);
        const uint8_t *name = spc_cursor_bytes(&notes, name_size);
        spc_cursor_bytes(&notes, (size_t)(start - notes.at) & (alignment - 1));
        spc_cursor value = spc_cursor_take(&notes, size);
        if (name && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0)
            set_build_id(id, value);
        spc_cursor_bytes(&notes, (size_t)(start - notes.at) & (alignment - 1));
    }
}

bool spc_build_id_matches(const spc_build_id *recorded, const spc_build_id *found)
{
    /* perf has room for 20 bytes of an id, and keeps no more. */
    enum {
        PERF_ID_SIZE = 20
    };
    if (!found->size || !recorded->size ||
        memcmp(recorded->bytes, found->bytes, SPC_MIN(recorded->size, found->size)) != 0)
        return false;
    if (recorded->size < found->size)
        return recorded->size == PERF_ID_SIZE;
    for (size_t i = found->size; i < recorded->size; i++)
        if (recorded->bytes[i] || !recorded->is_padded)
            return false;
    return true;
}

static bool has_contents(const spc_section *section)
{
    return section->type != SHT_NOBITS && section->size;
}

const spc_section *spc_binary_next_section(const spc_binary *binary, const char *name,
                                           const spc_section *after)
{
    bool is_debug = spc_starts_with(name, ".debug_");
    for (size_t i = after ? (size_t)(after - binary->sections.items) + 1 : 0;
         i < binary->sections.count; i++) {
        const spc_section *section = &binary->sections.items[i];
        bool is_packed = is_debug && spc_starts_with(section->name, ".z");
        if (has_contents(section) && strcmp(section->name + 2 * is_packed, name + is_packed) == 0)
            return section;
    }
    return NULL;
}

const spc_section *spc_binary_section(const spc_binary *binary, const char *name)
{
    return spc_binary_next_section(binary, name, NULL);
}

const spc_section *spc_binary_section_of_type(const spc_binary *binary, uint32_t type)
{
    SPC_VEC_EACH (section, &binary->sections)
        if (section->type == type && section->size)
            return section;
    return NULL;
}

/* Gives an empty cursor for a range that cannot be read. */
static spc_error *read_small(const spc_binary *binary, Elf *elf, uint64_t offset, uint64_t size,
                             spc_cursor *out)
{
    errno = 0;
    Elf_Data *data = size && size <= MAX_NOTE_SIZE && offset <= INT64_MAX
                         ? elf_getdata_rawchunk(elf, (int64_t)offset, (size_t)size, ELF_T_BYTE)
                         : NULL;
    *out =
        spc_cursor_make(data ? data->d_buf : NULL, data ? data->d_size : 0, binary->is_big_endian);
    return !data && errno == ENOMEM ? spc_no_memory() : NULL;
}

static spc_error *read_notes(spc_binary *binary, Elf *elf, uint64_t offset, uint64_t size,
                             uint64_t alignment)
{
    spc_cursor notes;
    SPC_TRY(read_small(binary, elf, offset, size, &notes));
    spc_build_id_from_notes(notes, alignment == 8 ? 8 : 4, &binary->build_id);
    return NULL;
}

static spc_error *add_section(spc_binary *binary, Elf *elf, const GElf_Shdr *header, size_t names)
{
    const char *name = elf_strptr(elf, names, header->sh_name);
    if (!name && errno == ENOMEM)
        return spc_no_memory();
    name = spc_arena_text(&binary->arena, name, name ? strnlen(name, 64) : 0);
    if (!name)
        return spc_no_memory();
    spc_section section = {name,
                           header->sh_type,
                           header->sh_link,
                           header->sh_flags,
                           header->sh_addr,
                           header->sh_offset,
                           header->sh_size};
    if (section.type == SHT_NOTE && !binary->build_id.size)
        SPC_TRY(read_notes(binary, elf, section.offset, section.size, header->sh_addralign));
    if (spc_section_is_code(&section) && section.size) {
        if (!binary->code_end || section.address < binary->code_start)
            binary->code_start = section.address;
        binary->code_end = SPC_MAX(binary->code_end, section.address + section.size);
        binary->is_debug_only |= section.type == SHT_NOBITS;
    }
    return SPC_VEC_PUSH(&binary->sections, section);
}

static spc_error *read_sections(spc_binary *binary, Elf *elf, const GElf_Ehdr *file_header)
{
    size_t count, names;
    if (!file_header->e_shoff)
        return NULL;
    if (elf_getshdrnum(elf, &count) != 0 || !count || elf_getshdrstrndx(elf, &names) != 0)
        return libelf_failure();
    for (size_t i = 0; i < count; i++) {
        GElf_Shdr header;
        if (!gelf_getshdr(elf_getscn(elf, i), &header))
            return libelf_failure();
        SPC_TRY(add_section(binary, elf, &header, names));
    }
    return NULL;
}

static spc_error *read_segments(spc_binary *binary, Elf *elf)
{
    size_t count;
    if (elf_getphdrnum(elf, &count) != 0 || count > UINT16_MAX)
        return libelf_failure();
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(elf, (int)i, &header))
            return libelf_failure();
        if (header.p_type == PT_LOAD)
            SPC_TRY(SPC_VEC_PUSH(&binary->segments, header));
        else if (header.p_type == PT_NOTE && !binary->build_id.size)
            SPC_TRY(read_notes(binary, elf, header.p_offset, header.p_filesz, header.p_align));
    }
    return NULL;
}

static spc_error *read_link(const spc_binary *binary, Elf *elf, const char *name, spc_cursor *out)
{
    const spc_section *section = spc_binary_section(binary, name);
    return read_small(binary, elf, section ? section->offset : 0, section ? section->size : 0, out);
}

static spc_error *take_link(spc_binary *binary, spc_cursor *cursor, const char **link)
{
    const char *name = spc_cursor_string(cursor);
    if (*name && !(*link = spc_arena_text(&binary->arena, name, strlen(name))))
        return spc_no_memory();
    return NULL;
}

static spc_error *read_links(spc_binary *binary, Elf *elf)
{
    spc_cursor link;
    SPC_TRY(read_link(binary, elf, ".gnu_debuglink", &link));
    SPC_TRY(take_link(binary, &link, &binary->debug_link));
    spc_cursor_bytes(&link, spc_cursor_left(&link) % 4);
    binary->debug_link_checksum = spc_cursor_u32(&link);

    SPC_TRY(read_link(binary, elf, ".gnu_debugaltlink", &link));
    SPC_TRY(take_link(binary, &link, &binary->supplement));
    set_build_id(&binary->supplement_id, link);

    /* DWARF 5's form of the same link. Both files have it, and its checksum serves as an id. */
    SPC_TRY(read_link(binary, elf, ".debug_sup", &link));
    spc_cursor_u16(&link);
    bool is_supplement = spc_cursor_u8(&link);
    SPC_TRY(take_link(binary, &link, &binary->supplement));
    set_build_id(is_supplement ? &binary->build_id : &binary->supplement_id,
                 spc_cursor_take(&link, spc_cursor_varint(&link)));
    return NULL;
}

static spc_error *read_headers(spc_binary *binary, Elf *elf)
{
    GElf_Ehdr header;
    if (elf_kind(elf) != ELF_K_ELF)
        return spc_fail(SPC_ERROR_UNRECOGNIZED, "it is not an ELF file");
    if (!gelf_getehdr(elf, &header))
        return libelf_failure();
    binary->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    binary->is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    binary->type = header.e_type;
    binary->machine = header.e_machine;
    binary->entry = header.e_entry;
    SPC_TRY(read_sections(binary, elf, &header));
    SPC_TRY(read_segments(binary, elf));
    return read_links(binary, elf);
}

static spc_error *unpack_stream(const spc_buffer *packed, spc_unpacker *unpacker, spc_buffer *out)
{
    const size_t step = (size_t)256 << 10;
    spc_cursor input = spc_cursor_make(packed->data, packed->size, false);
    for (size_t made = step; made == step && out->size < MAX_MODULE_SIZE; out->size += made) {
        uint8_t *room = spc_buffer_room(out, step);
        if (!room)
            return spc_no_memory();
        SPC_TRY(spc_unpack(unpacker, &input, room, step, &made));
    }
    return spc_unpacker_at_end(unpacker) && !spc_unpacker_damage(unpacker)
               ? NULL
               : spc_fail(SPC_ERROR_CORRUPT, "its compressed form is damaged");
}

static spc_error *unpack_file(const spc_cached_file *file, spc_buffer *packed, spc_buffer *out)
{
    if (!spc_buffer_room(packed, (size_t)file->status.st_size))
        return spc_no_memory();
    packed->size = (size_t)file->status.st_size;
    SPC_TRY(spc_cached_file_read(file, 0, packed->data, packed->size));
    if (spc_is_xz(packed->data, packed->size))
        return spc_xz_unpack(packed, MAX_MODULE_SIZE, "its compressed form", out);
    spc_unpacker *unpacker;
    SPC_TRY(spc_unpacker_create(spc_packing_of(packed->data, packed->size), &unpacker));
    spc_error *error = unpack_stream(packed, unpacker, out);
    spc_unpacker_destroy(unpacker);
    return error;
}

/* Distributions compress kernel modules whole, and perf's cache keeps them so under other names. */
static spc_error *unpack_if_compressed(spc_binary *binary)
{
    const spc_cached_file *file = binary->file;
    uint8_t head[8];
    if ((uint64_t)file->status.st_size < sizeof head ||
        (uint64_t)file->status.st_size > MAX_MODULE_SIZE)
        return NULL;
    SPC_TRY(spc_cached_file_read(file, 0, head, sizeof head));
    if (!spc_is_xz(head, sizeof head) && spc_packing_of(head, sizeof head) == SPC_PACKING_NONE)
        return NULL;
    spc_buffer packed = {0}, bytes = {0};
    spc_error *error = unpack_file(file, &packed, &bytes);
    if (!error)
        error = spc_cached_file_create(file->path, bytes.data, bytes.size, &binary->unpacked);
    if (!error)
        binary->file = binary->unpacked;
    spc_buffer_free(&packed);
    spc_buffer_free(&bytes);
    return error;
}

static spc_error *build_binary(void *index, void *file, size_t *size)
{
    spc_binary *binary = index;
    binary->file = file;
    SPC_TRY(unpack_if_compressed(binary));
    int fd;
    Elf *elf;
    SPC_TRY(spc_elf_begin(binary->file, &fd, &elf));
    spc_error *error = read_headers(binary, elf);
    spc_elf_detach(fd, elf);
    elf_end(elf);
    *size = sizeof *binary + binary->arena.total + binary->sections.capacity * sizeof(spc_section);
    *size += binary->unpacked ? (size_t)binary->unpacked->status.st_size : 0;
    return error;
}

static void destroy_binary(void *index)
{
    spc_binary *binary = index;
    spc_cached_file_destroy(binary->unpacked);
    SPC_VEC_FREE(&binary->segments);
    SPC_VEC_FREE(&binary->sections);
    spc_arena_free(&binary->arena);
    free(binary);
}

spc_error *spc_binary_of(spc_cached_file *file, spc_binary **out)
{
    static const spc_index_type type = {SPC_INDEX_ELF, sizeof(spc_binary), build_binary,
                                        destroy_binary};
    void *index;
    spc_error *error = spc_cached_file_index(file, &type, file, &index);
    *out = index;
    return error;
}

unsigned spc_binary_machine(const spc_binary *binary)
{
    return binary->machine;
}

uint64_t spc_binary_entry(const spc_binary *binary)
{
    return binary->entry;
}

bool spc_binary_address(const spc_binary *binary, uint64_t file_offset, uint64_t *address)
{
    SPC_VEC_EACH (segment, &binary->segments) {
        if (file_offset - segment->p_offset < segment->p_filesz) {
            *address = file_offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    /* The files of `perf inject --jit` have no segment, or one that ends before their code does. */
    SPC_VEC_EACH (section, &binary->sections) {
        if (spc_section_is_code(section) && file_offset - section->offset < section->size) {
            *address = file_offset - section->offset + section->address;
            return true;
        }
    }
    return false;
}
