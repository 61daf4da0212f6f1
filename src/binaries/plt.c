/*
 * Names PLT stubs. Their order and size vary with the linker and its flags, so each is decoded:
 * the GOT slot that it jumps through has a relocation, and that names the target.
 */
#include "binaries/symtab.h"

#include "base/hash.h"
#include "base/text.h"

struct plt {
    spc_spans stubs; /* A value indexes `targets`. */
    SPC_VEC(spc_plt_stub) targets;
    spc_arena arena;
};

struct builder {
    const spc_binary *binary;
    struct plt *plt;
    spc_map target_of_slot;
    spc_buffer bytes, symbols, names;
};

/* Recognises a stub at the cursor, and gives its slot. */
typedef bool stub_decoder(const spc_binary *binary, spc_cursor code, uint64_t address,
                          uint64_t *slot);

struct architecture {
    uint16_t machine;
    stub_decoder *decode;
    uint32_t alignment, largest_stub;
    uint32_t indirect_relocation;
    /* Where stubs lie among the functions, the four bytes that end one. Otherwise NULL. */
    const char *last_instruction;
};

static bool skip(spc_cursor *code, const char *opcode, size_t operand_size)
{
    size_t size = strlen(opcode);
    if (spc_cursor_left(code) < size + operand_size || memcmp(code->at, opcode, size) != 0)
        return false;
    spc_cursor_bytes(code, size + operand_size);
    return true;
}

static bool decode_x86(const spc_binary *binary, spc_cursor code, uint64_t address, uint64_t *slot)
{
    const uint8_t *start = code.at;
    skip(&code, "\xf3\x0f\x1e", 1);  /* endbr */
    if (!skip(&code, "\x41\xbb", 4)) /* mold passes the stub's index in r11d or ecx. */
        skip(&code, "\xb9", 4);
    skip(&code, "\xf2", 0); /* bnd */
    uint64_t base = 0;
    if (skip(&code, "\xff\x25", 0)) { /* jmp *slot */
        if (binary->machine == EM_X86_64)
            base = address + (uint64_t)(code.at - start) + 4;
    } else if (skip(&code, "\xff\xa3", 0)) { /* jmp *slot(%ebx) */
        const spc_section *got = spc_binary_section(binary, ".got.plt");
        if (!got && !(got = spc_binary_section(binary, ".got")))
            return false;
        base = got->address;
    } else {
        return false;
    }
    *slot = base + (uint64_t)(int32_t)spc_cursor_u32(&code);
    return !code.overrun;
}

static bool decode_aarch64(const spc_binary *binary, spc_cursor code, uint64_t address,
                           uint64_t *slot)
{
    (void)binary;
    if (skip(&code, "\x5f\x24\x03\xd5", 0)) /* bti c */
        address += 4;
    uint32_t adrp = spc_cursor_u32(&code), load = spc_cursor_u32(&code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return false; /* Not "adrp x16, PAGE; ldr x17, [x16, OFFSET]". */
    uint64_t pages = (adrp >> 29 & 3) | (adrp >> 3 & 0x1ffffc);
    pages -= (pages & 0x100000) << 1;
    *slot = (address & ~(uint64_t)0xfff) + (pages << 12) + (load >> 10 & 0xfff) * 8;
    return true;
}

static bool decode_arm(const spc_binary *binary, spc_cursor code, uint64_t address, uint64_t *slot)
{
    (void)binary;
    if (skip(&code, "\x78\x47", 2)) /* Thumb callers enter through "bx pc". */
        address += 4;
    *slot = address + 8;
    uint32_t word = spc_cursor_u32(&code);
    if ((word & 0xfffff000) != 0xe28fc000) /* add ip, pc, CONSTANT */
        return false;
    do {
        const uint32_t value = word & 0xff, rotation = 2 * (word >> 8 & 15);
        *slot += value >> rotation | value << (32 - rotation) % 32;
        word = spc_cursor_u32(&code);
    } while ((word & 0xfffff000) == 0xe28cc000); /* add ip, ip, CONSTANT */
    *slot = (uint32_t)(*slot + (word & 0xfff));
    return (word & 0xfffff000) == 0xe5bcf000; /* ldr pc, [ip, OFFSET]! */
}

static bool decode_riscv(const spc_binary *binary, spc_cursor code, uint64_t address,
                         uint64_t *slot)
{
    (void)binary;
    const uint32_t auipc = spc_cursor_u32(&code), load = spc_cursor_u32(&code);
    const uint64_t low = (load >> 20 ^ 0x800) - (uint64_t)0x800;
    *slot = address + (uint64_t)(int32_t)(auipc & 0xfffff000) + low;
    /* auipc t3, HIGH; ld t3, LOW(t3) */
    return (auipc & 0xfff) == 0xe17 && (load & 0xfffff) == 0xe3e03;
}

static bool decode_ppc64(const spc_binary *binary, spc_cursor code, uint64_t address,
                         uint64_t *slot)
{
    const uint64_t toc_bias = 0x8000;
    uint64_t high = 0;
    uint32_t word = spc_cursor_u32(&code), load = 0xe9820000; /* ld r12, LOW(r2) */
    (void)address;
    if (word == 0xf8410018) /* std r2, 24(r1) */
        word = spc_cursor_u32(&code);
    if (word >> 16 == 0x3d82) { /* addis r12, r2, HIGH */
        high = (uint64_t)(int16_t)word << 16;
        load = 0xe98c0000; /* ld r12, LOW(r12) */
        word = spc_cursor_u32(&code);
    }
    /* mtctr r12; bctr */
    if ((word & 0xffff0003) != load || spc_cursor_u64(&code) != 0x4e8004207d8903a6)
        return false;
    const spc_section *got = spc_binary_section(binary, ".got");
    *slot = (got ? got->address : 0) + toc_bias + high + (uint64_t)(int16_t)word;
    return got != NULL;
}

static bool decode_s390x(const spc_binary *binary, spc_cursor code, uint64_t address,
                         uint64_t *slot)
{
    (void)binary;
    code = spc_cursor_make(code.at, spc_cursor_left(&code), true);
    const uint16_t larl = spc_cursor_u16(&code);
    *slot = address + 2 * (uint64_t)(int32_t)spc_cursor_u32(&code);
    /* larl %r1, SLOT; lg %r1, 0(%r1) */
    return larl == 0xc010 && spc_cursor_u32(&code) == 0xe3101000;
}

static const struct architecture *architecture_of(const spc_binary *binary)
{
    static const struct architecture known[] = {
        {EM_X86_64, decode_x86, 8, 16, R_X86_64_IRELATIVE},
        {EM_386, decode_x86, 8, 16, R_386_IRELATIVE},
        {EM_AARCH64, decode_aarch64, 8, 24, R_AARCH64_IRELATIVE},
        {EM_ARM, decode_arm, 4, 20, R_ARM_IRELATIVE},
        {EM_RISCV, decode_riscv, 16, 16, R_RISCV_IRELATIVE},
        {EM_PPC64, decode_ppc64, 4, 20, R_PPC64_IRELATIVE, "\x20\x04\x80\x4e"},
        {EM_S390, decode_s390x, 32, 32, R_390_IRELATIVE},
    };
    for (size_t i = 0; i < SPC_COUNT(known); i++)
        if (known[i].machine == binary->machine)
            return &known[i];
    return NULL;
}

static bool is_plt(const spc_section *section)
{
    return spc_section_is_code(section) && section->type == SHT_PROGBITS &&
           (spc_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0);
}

static const spc_section *plt_section_at(const spc_binary *binary, uint64_t address)
{
    SPC_VEC_EACH (section, &binary->sections)
        if (address - section->address < section->size && is_plt(section))
            return section;
    return NULL;
}

bool spc_binary_is_plt_section(const spc_binary *binary, uint64_t address)
{
    return plt_section_at(binary, address) && architecture_of(binary);
}

bool spc_binary_is_plt(const spc_binary *binary, uint64_t address)
{
    const struct architecture *architecture = architecture_of(binary);
    return architecture &&
           (architecture->last_instruction || spc_binary_is_plt_section(binary, address));
}

static spc_error *add_stub(struct builder *builder, uint64_t start, uint64_t size, uint64_t slot)
{
    struct plt *plt = builder->plt;
    uint32_t target = spc_map_get(&builder->target_of_slot, slot);
    if (target == SPC_NONE) {
        target = (uint32_t)plt->targets.count;
        SPC_TRY(SPC_VEC_PUSH(&plt->targets, (spc_plt_stub){0}));
        SPC_TRY(spc_map_add(&builder->target_of_slot, slot, target));
    }
    SPC_TRY(SPC_VEC_PUSH(&plt->stubs, spc_span_make(start, size, target)));
    spc_span *previous = plt->stubs.count > 1 ? &plt->stubs.items[plt->stubs.count - 2] : NULL;
    if (previous && spc_span_holds(previous, start))
        previous->size = (uint32_t)(start - previous->start);
    return NULL;
}

static spc_error *find_stubs(struct builder *builder, const spc_section *section)
{
    const struct architecture *architecture = architecture_of(builder->binary);
    builder->bytes.size = 0;
    SPC_TRY(spc_section_read(builder->binary, section, &builder->bytes));
    for (size_t at = 0; at < builder->bytes.size; at += architecture->alignment) {
        size_t size = SPC_MIN(builder->bytes.size - at, architecture->largest_stub);
        uint64_t address = section->address + at, slot;
        spc_cursor code = spc_cursor_make(builder->bytes.data + at, size, false);
        if (!architecture->decode(builder->binary, code, address, &slot))
            continue;
        const uint8_t *last = architecture->last_instruction
                                  ? memmem(code.at, size, architecture->last_instruction, 4)
                                  : NULL;
        if (last) {
            size = (size_t)(last - code.at) + 4;
            at += size - architecture->alignment;
        }
        SPC_TRY(add_stub(builder, address, size, slot));
    }
    return NULL;
}

static spc_error *name_target(struct builder *builder, uint64_t symbol, spc_plt_stub *target)
{
    const spc_binary *binary = builder->binary;
    spc_cursor entries = spc_binary_cursor(binary, &builder->symbols);
    spc_cursor_take_array(&entries, symbol,
                          binary->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
    spc_cursor names = spc_binary_cursor(binary, &builder->names);
    spc_cursor_bytes(&names, spc_read_elf_symbol(binary, &entries).st_name);
    const char *name = spc_cursor_string(&names);
    if (*name && !(target->name = spc_arena_text(&builder->plt->arena, name, strlen(name))))
        return spc_no_memory();
    return NULL;
}

/* A relocation without an addend finds it in the slot. */
static spc_error *read_slot(const spc_binary *binary, uint64_t slot, uint64_t *value)
{
    uint8_t bytes[sizeof *value];
    size_t word = spc_binary_word_size(binary);
    SPC_VEC_EACH (segment, &binary->segments) {
        uint64_t into = slot - segment->p_vaddr;
        if (into >= segment->p_filesz || segment->p_filesz - into < word)
            continue;
        SPC_TRY(spc_cached_file_read(binary->file, segment->p_offset + into, bytes, word));
        spc_cursor cursor = spc_cursor_make(bytes, word, binary->is_big_endian);
        *value = spc_cursor_uint(&cursor, word);
        break;
    }
    return NULL;
}

static spc_error *find_targets(struct builder *builder, const spc_section *section)
{
    const spc_binary *binary = builder->binary;
    size_t word = spc_binary_word_size(binary);
    builder->bytes.size = 0;
    SPC_TRY(spc_section_read(binary, section, &builder->bytes));
    spc_cursor entries = spc_binary_cursor(binary, &builder->bytes);
    while (spc_cursor_left(&entries)) {
        uint64_t slot = spc_cursor_uint(&entries, word);
        uint32_t index = spc_map_get(&builder->target_of_slot, slot);
        uint64_t info = spc_cursor_uint(&entries, word);
        uint64_t addend = section->type == SHT_RELA ? spc_cursor_uint(&entries, word) : 0;
        if (index == SPC_NONE || entries.overrun)
            continue;
        spc_plt_stub *target = &builder->plt->targets.items[index];
        uint64_t type = binary->is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
        if (type != architecture_of(binary)->indirect_relocation)
            SPC_TRY(name_target(builder, binary->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info),
                                target));
        else if (section->type == SHT_RELA)
            target->resolver = addend;
        else
            SPC_TRY(read_slot(binary, slot, &target->resolver));
    }
    return NULL;
}

static spc_error *read_plt(struct builder *builder)
{
    const spc_binary *binary = builder->binary;
    const spc_section *symbols = spc_binary_section_of_type(binary, SHT_DYNSYM);
    if (symbols && symbols->link < binary->sections.count) {
        SPC_TRY(spc_section_read(binary, symbols, &builder->symbols));
        SPC_TRY(spc_section_read(binary, &binary->sections.items[symbols->link], &builder->names));
    }
    SPC_VEC_EACH (section, &binary->sections)
        if (is_plt(section) || (architecture_of(binary)->last_instruction &&
                                spc_section_is_code(section) && section->type == SHT_PROGBITS))
            SPC_TRY(find_stubs(builder, section));
    SPC_VEC_EACH (section, &binary->sections)
        if ((section->type == SHT_RELA || section->type == SHT_REL) && (section->flags & SHF_ALLOC))
            SPC_TRY(find_targets(builder, section));
    return spc_spans_sort(&builder->plt->stubs);
}

static spc_error *build_plt(void *index, void *binary, size_t *size)
{
    struct plt *plt = index;
    struct builder builder = {binary, plt};
    spc_error *error = read_plt(&builder);
    spc_map_free(&builder.target_of_slot);
    spc_buffer_free(&builder.bytes);
    spc_buffer_free(&builder.symbols);
    spc_buffer_free(&builder.names);
    *size = spc_spans_memory(&plt->stubs) + plt->targets.capacity * sizeof(spc_plt_stub) +
            plt->arena.total;
    return error;
}

static void destroy_plt(void *index)
{
    struct plt *plt = index;
    SPC_VEC_FREE(&plt->stubs);
    SPC_VEC_FREE(&plt->targets);
    spc_arena_free(&plt->arena);
    free(plt);
}

/* The part of a section, around an address, that lies between two stubs. */
static spc_plt_stub gap_at(const spc_spans *stubs, const spc_section *section, uint64_t address)
{
    const size_t next = spc_spans_rank(stubs->items, stubs->count, address);
    uint64_t start = section->address, end = section->address + section->size;
    if (next)
        start = SPC_MAX(start, stubs->items[next - 1].start + stubs->items[next - 1].size);
    if (next < stubs->count)
        end = SPC_MIN(end, stubs->items[next].start);
    return (spc_plt_stub){start, end - start};
}

spc_error *spc_binary_plt_stub(spc_binary *binary, uint64_t address, spc_plt_stub *stub)
{
    static const spc_index_type type = {SPC_INDEX_PLT, sizeof(struct plt), build_plt, destroy_plt};
    *stub = (spc_plt_stub){0};
    void *index;
    SPC_TRY(spc_cached_file_index(binary->file, &type, binary, &index));
    const struct plt *plt = index;
    const spc_span *span = spc_spans_find(&plt->stubs, address);
    const spc_section *section = plt_section_at(binary, address);
    if (span) {
        *stub = plt->targets.items[span->value];
        stub->start = span->start;
        stub->size = span->size;
    } else if (section) {
        *stub = gap_at(&plt->stubs, section, address);
    }
    if (section && !stub->name && !stub->resolver)
        stub->section = section->name;
    return NULL;
}
