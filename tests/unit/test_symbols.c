#include "unit.h"

#include "base/file.h"
#include "base/text.h"
#include "binaries/elf_file.h"
#include "symbols/demangle.h"
#include "symbols/jit/jitdump.h"
#include "symbols/jit/perf_map.h"
#include "symbols/kernel/kallsyms.h"

#include <stdio.h>
#include <unistd.h>

static int file_of(const void *bytes, size_t size)
{
    int fd;
    REQUIRE_OK(spc_file_temporary(&fd));
    REQUIRE(spc_file_write(fd, bytes, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static bool is_text(const char *text, const char *expected)
{
    return text && expected ? strcmp(text, expected) == 0 : text == expected;
}

UNIT_TEST(spans_sort_keeps_the_order_of_equals)
{
    spc_spans spans = {0};
    for (uint32_t i = 0; i < 5000; i++)
        REQUIRE_OK(SPC_VEC_PUSH(&spans, (spc_span){spc_hash_u64(i % 700), 1, i}));
    REQUIRE_OK(spc_spans_sort(&spans));
    for (size_t i = 1; i < spans.count; i++) {
        const spc_span *a = &spans.items[i - 1], *b = &spans.items[i];
        REQUIRE(a->start < b->start || (a->start == b->start && a->value < b->value));
    }
    SPC_VEC_FREE(&spans);
}

UNIT_TEST(spans_find_the_innermost_and_the_first_of_equals)
{
    spc_span items[] = {{100, 100, 0}, {120, 10, 1}, {120, 10, 2}, {300, 1, 3}};
    const spc_spans spans = {items, SPC_COUNT(items)};
    CU_ASSERT(spc_spans_find(&spans, 99) == NULL);
    CU_ASSERT(spc_spans_find(&spans, 129) == &items[1]);
    CU_ASSERT(spc_spans_find(&spans, 130) == &items[0]);
    CU_ASSERT(spc_spans_find(&spans, 200) == NULL);
    CU_ASSERT(spc_spans_find(&spans, 300) == &items[3]);
}

/* The names of the addresses 0x1000, 0x1010 and 0x2000. */
static bool map_gives(const char *text, const char *first, const char *second, const char *third)
{
    spc_span items[] = {{0x1000}, {0x1010}, {0x2000}};
    spc_perf_map_entry entries[SPC_COUNT(items)];
    spc_arena arena = {0};
    int fd = file_of(text, strlen(text));
    REQUIRE_OK(spc_perf_map_resolve(fd, &(spc_spans){items, SPC_COUNT(items)}, &arena, entries));
    bool matches = is_text(entries[0].name, first) && is_text(entries[1].name, second) &&
                   is_text(entries[2].name, third);
    close(fd);
    spc_arena_free(&arena);
    return matches;
}

UNIT_TEST(perf_map_last_entry_wins)
{
    CU_ASSERT(map_gives("1000 20 a\n1010 1 b\n", "a", "b", NULL));
    CU_ASSERT(map_gives("1010 1 b\n1000 20 a\n", "a", "a", NULL));
    CU_ASSERT(map_gives("0 ffff all\n1000 10 a\n1ff0 10 before\n", "a", "all", "all"));
}

UNIT_TEST(perf_map_reads_untidy_files_alike)
{
    static const char *const variants[] = {
        "1000 20 JS:*a b.js:1\n2000 A c\n",
        "1000 20 JS:*a b.js:1\r\n2000 a c\r\n",
        "1000 20 JS:*a b.js:1\r2000 a c\r",
        "0x1000 0x20 JS:*a b.js:1\n0X0000000000002000 0XA c\n",
        "\n\n  1000\t20  JS:*a b.js:1 \t\n \n2000 a c\n\n",
        "\357\273\2771000 20 JS:*a b.js:1\n2000 a c",
        "# a comment\n1000 20 JS:*a b.js:1\n2000 a c\n1000 2",
        "1000 20 JS:*a b.js:1\n2000 a c\n1000 20 JS:^cu",
    };
    for (size_t i = 0; i < SPC_COUNT(variants); i++)
        CU_ASSERT(map_gives(variants[i], "JS:*a b.js:1", "JS:*a b.js:1", "c"));
}

UNIT_TEST(perf_map_skips_entries_that_make_no_sense)
{
    CU_ASSERT(map_gives("1000 0 empty\n1000 20\n1000 ffffffffffffffff wraps\n1000 2g digit\n"
                        "10000000000001000 20 long\n",
                        NULL, NULL, NULL));
}

static const char *kernel_name(const spc_kallsyms *table, const char *module, uint64_t address)
{
    spc_span function;
    return spc_kallsyms_find(table, spc_kallsyms_owner(table, module), address,
                             *module ? 0x901000 : 0, &function);
}

static void read_kallsyms(const char *text, spc_kallsyms *table)
{
    int fd = file_of(text, strlen(text));
    *table = (spc_kallsyms){0};
    REQUIRE_OK(spc_kallsyms_read(table, fd));
    close(fd);
}

UNIT_TEST(kallsyms_reads_untidy_files_alike)
{
    static const char *const variants[] = {
        "1000 T _text\n1100 t f\n1200 T _etext\n900000 t g\t[m]\n",
        "1000 T _text\r\n1100 t f\r\n1200 T _etext\r\n900000 t g\t[m]\r\n",
        "\n0x900000 t g [m]\n\n0x1200 T _etext\n0x1100  t  f \n0x1000 T _text",
        "1000 T _text\n1100 t f\n1200 T _etext\n900000 t g\t[m]\n900100 t h\t[m",
    };
    for (size_t i = 0; i < SPC_COUNT(variants); i++) {
        spc_kallsyms table;
        read_kallsyms(variants[i], &table);
        CU_ASSERT(table.landmarks[SPC_LANDMARK_TEXT] == 0x1000);
        CU_ASSERT(is_text(kernel_name(&table, "", 0x11ff), "f"));
        CU_ASSERT(is_text(kernel_name(&table, "m", 0x900200), "g"));
        spc_kallsyms_free(&table);
    }
}

UNIT_TEST(kallsyms_names_only_what_a_function_can_cover)
{
    spc_kallsyms table;
    read_kallsyms("1000 T _text\n1100 T __memcpy\n1100 T memcpy\n1100 T __sched_text_start\n"
                  "1200 t __pfx_next\n1400 t before_a_hole\n80000 D data\n80100 T last\n"
                  "900000 t $x [m]\n900000 t g [m]\n",
                  &table);
    CU_ASSERT(is_text(kernel_name(&table, "", 0x1100), "memcpy"));
    CU_ASSERT(is_text(kernel_name(&table, "m", 0x900000), "g"));
    static const uint64_t unnamed[] = {0xfff, 0x1010, 0x1300, 0x1410, 0x80010, 0x80110, 0x900010};
    for (size_t i = 0; i < SPC_COUNT(unnamed); i++)
        CU_ASSERT(kernel_name(&table, "", unnamed[i]) == NULL);
    CU_ASSERT(kernel_name(&table, "m", 0x901000) == NULL);
    spc_kallsyms_free(&table);
}

struct dump {
    spc_buffer bytes;
    bool is_big_endian;
};

/* `sizes` has a digit for each value. */
static void put(struct dump *dump, const char *sizes, const uint64_t *values)
{
    for (; *sizes; sizes++, values++)
        for (int i = 0, size = *sizes - '0'; i < size; i++)
            spc_buffer_byte(&dump->bytes,
                            (uint8_t)(*values >> 8 * (dump->is_big_endian ? size - 1 - i : i)));
}

static void write_dump(struct dump *dump)
{
    put(dump, "44444488", (const uint64_t[]){0x4A695444, 1, 40, EM_X86_64, 0, 7, 0, 0});
    put(dump, "44888", (const uint64_t[]){2, 16 + 16 + 21 + 18, 5, 0x1000, 2});
    put(dump, "844", (const uint64_t[]){0x1000, 10, 0});
    spc_buffer_append(&dump->bytes, "a.js", 5);
    put(dump, "84411", (const uint64_t[]){0x1004, 11, 0, 0xff, 0});
    put(dump, "4488888", (const uint64_t[]){4, 16 + 24 + 8, 5, 8, 2, 8, 0});
    put(dump, "448448888118",
        (const uint64_t[]){0, 16 + 40 + 10, 5, 7, 7, 0x1000, 0x1000, 8, 42, 'f', 0, 0});
    put(dump, "448", (const uint64_t[]){99, 16, 6});
    put(dump, "4484488888", (const uint64_t[]){1, 16 + 48, 9, 7, 7, 0x2000, 0x1000, 0x2000, 8, 42});
}

static void check_load(spc_jitdump *reader, const spc_jit_placement *load)
{
    CU_ASSERT(load->time == 5 && load->address == 0x1000 && load->size == 8);
    CU_ASSERT(load->file_offset == 217);
    CU_ASSERT(is_text(spc_jitdump_name(reader), "f"));
    const spc_jit_line *lines;
    size_t count;
    REQUIRE_OK(spc_jitdump_lines(reader, &lines, &count));
    REQUIRE(count == 2);
    CU_ASSERT(lines[1].code_offset == 4 && lines[1].line == 11 && is_text(lines[1].file, "a.js"));
}

UNIT_TEST(jitdump_follows_a_growing_file_in_either_byte_order)
{
    for (int order = 0; order < 2; order++) {
        struct dump dump = {.is_big_endian = order};
        write_dump(&dump);
        int fd = file_of(dump.bytes.data, dump.bytes.size - 1);
        spc_jitdump *reader;
        REQUIRE_OK(spc_jitdump_open(fd, &reader));
        REQUIRE(reader != NULL);
        spc_jit_placement load, move;
        bool found;
        REQUIRE_OK(spc_jitdump_next(reader, &load, &found));
        REQUIRE(found);
        check_load(reader, &load);
        REQUIRE_OK(spc_jitdump_next(reader, &move, &found));
        CU_ASSERT(!found);
        off_t last = (off_t)dump.bytes.size - 1;
        REQUIRE(pwrite(fd, dump.bytes.data + last, 1, last) == 1);
        REQUIRE_OK(spc_jitdump_next(reader, &move, &found));
        CU_ASSERT(found && move.time == 9 && move.address == 0x2000);
        CU_ASSERT(move.file_offset == load.file_offset && !spc_jitdump_name(reader));
        spc_jitdump_close(reader);
        spc_buffer_free(&dump.bytes);
    }
}

#ifdef HAVE_LIBIBERTY
static bool demangles_to(const char *name, const char *expected)
{
    spc_buffer out = {0};
    bool is_mangled = spc_demangle(name, &out);
    spc_buffer_byte(&out, 0);
    bool matches = is_mangled == (*expected != '\0') && is_text((const char *)out.data, expected);
    spc_buffer_free(&out);
    return matches;
}

UNIT_TEST(demangles_cpp_and_both_rust_schemes)
{
    CU_ASSERT(demangles_to("_ZNK4shop5Scale5weighEm", "shop::Scale::weigh(unsigned long) const"));
    CU_ASSERT(demangles_to("_Z3maxIiET_S0_", "max<int>(int)"));
    CU_ASSERT(demangles_to("_Znwm@plt", "operator new(unsigned long)@plt"));
    CU_ASSERT(
        demangles_to("_ZN1a12Box$LT$T$GT$3new17h0123456789abcdefE.llvm.42", "a::Box<T>::new"));
    CU_ASSERT(demangles_to("_RNvNtCs1234_5words4text8scramble", "words::text::scramble"));
    CU_ASSERT(demangles_to("main", ""));
    CU_ASSERT(demangles_to("_RNvNtCs1234_5words4text99cut", ""));
}

UNIT_TEST(demangling_gives_up_on_a_name_that_explodes)
{
    /* Each template argument holds the one before it twice. */
    char name[1024] = "_Z1f1AIiiE";
    for (int i = 0; i < 35; i++) {
        char digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        snprintf(name + strlen(name), 16, "S_IS%c_S%c_E", digit, digit);
    }
    CU_ASSERT(demangles_to("_Z1f1AIiiES_IS0_S0_E", "f(A<int, int>, A<A<int, int>, A<int, int> >)"));
    CU_ASSERT(demangles_to(name, ""));
}

UNIT_TEST(demangling_gives_up_on_a_pack_that_explodes)
{
    /* The same within a pack expansion, which is searched before anything is printed. */
    static const char *const starts[] = {"_Z1f1ADp", "_Z1f1ADTsZst", "_Z1f1ADTspst"};
    for (size_t i = 0; i < SPC_COUNT(starts); i++) {
        char name[1024];
        int length = sprintf(name, "%s", starts[i]);
        for (int depth = 0; depth < 60; depth++)
            length += sprintf(name + length, "S_I");
        length += sprintf(name + length, "iiE");
        for (int depth = 0; depth < 59; depth++)
            length += sprintf(name + length, "S%s%c_E", depth < 36 ? "" : "1",
                              "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[depth % 36]);
        sprintf(name + length, "%s", i ? "E" : "");
        CU_ASSERT(demangles_to(name, ""));
    }
    CU_ASSERT(demangles_to("_Z1fIJicEEvDpT_", "f<int, char>(int, char)"));
}

UNIT_TEST(a_name_whose_parameters_cannot_be_printed_goes_without_them)
{
    /* The parameter refers to a template argument that is not there. */
    CU_ASSERT(demangles_to("_ZN4shop5weighIiEEvT0_", "shop::weigh<int>"));
    CU_ASSERT(demangles_to("_ZN4shop5weighE!", ""));
}

UNIT_TEST(demangles_ocaml)
{
    CU_ASSERT(demangles_to("camlStdlib__List__rmap_f_256", "Stdlib.List.rmap_f_256"));
    CU_ASSERT(demangles_to("camlStdlib__List.map_12", "Stdlib.List.map_12"));
    CU_ASSERT(demangles_to("camlShop__$2b$2b_7", "Shop.++_7"));
    CU_ASSERT(demangles_to("camlShop__cut$2", "Shop.cut$2"));
    CU_ASSERT(demangles_to("caml_call_gc", ""));
    CU_ASSERT(demangles_to("camlCase", ""));
}
#endif

UNIT_TEST(characters_that_disguise_text_are_replaced)
{
    static const uint32_t codes[] = {0x200b, 0x200f, 0x2028, 0x202a, 0x202e, 0x2066, 0xfeff};
    char clean[64];
    for (size_t i = 0; i < SPC_COUNT(codes); i++) {
        const uint8_t text[] = {'a', (uint8_t)(0xe0 | codes[i] >> 12),
                                (uint8_t)(0x80 | (codes[i] >> 6 & 63)),
                                (uint8_t)(0x80 | (codes[i] & 63)), 'z'};
        spc_text_clean((const char *)text, sizeof text, clean);
        CU_ASSERT(is_text(clean, "a\ufffdz"));
        CU_ASSERT(spc_text_is_utf8((const char *)text, sizeof text));
    }
    const char *ordinary = "\u05d0\u200c\u200d\u2010\u202f\u2070";
    spc_text_clean(ordinary, strlen(ordinary), clean);
    CU_ASSERT(is_text(clean, ordinary));
}

UNIT_TEST(build_ids_match_when_perf_padded_or_cut_them)
{
    const spc_build_id md5 = {16, false, {1, 2}}, padded = {20, true, {1, 2}};
    const spc_build_id sha1 = {20, false, {1, 2}}, sha256 = {32, false, {1, 2, [31] = 3}};
    CU_ASSERT(spc_build_id_matches(&padded, &md5));
    CU_ASSERT(spc_build_id_matches(&sha1, &sha256));
    CU_ASSERT(!spc_build_id_matches(&sha1, &md5));
    CU_ASSERT(!spc_build_id_matches(&md5, &sha1));
    CU_ASSERT(!spc_build_id_matches(&padded, &(spc_build_id){0}));
}

static spc_error *count_builds(void *index, void *builds, size_t *size)
{
    (void)index;
    ++*(int *)builds;
    *size = 100000;
    return NULL;
}

/* Returns whether the file had to be indexed. */
static bool use_file(spc_cache *cache, const char *path, ino_t inode)
{
    static const spc_index_type type = {SPC_INDEX_SYMBOLS, 1, count_builds, free};
    spc_cached_file *file;
    void *index;
    int builds = 0;
    REQUIRE_OK(spc_cache_acquire(cache, path, &(struct stat){.st_ino = inode}, &file));
    REQUIRE_OK(spc_cached_file_index(file, &type, &builds, &index));
    spc_cache_release(cache, file);
    return builds > 0;
}

UNIT_TEST(cache_indexes_once_and_drops_the_least_recently_used)
{
    spc_cache *cache;
    REQUIRE_OK(spc_cache_create(250000, &cache));
    CU_ASSERT(use_file(cache, "a", 1));
    CU_ASSERT(use_file(cache, "b", 2));
    CU_ASSERT(!use_file(cache, "a", 1));
    CU_ASSERT(use_file(cache, "c", 3));
    CU_ASSERT(!use_file(cache, "a", 1));
    CU_ASSERT(use_file(cache, "b", 2));
    CU_ASSERT(use_file(cache, "b", 4));
    spc_cache_destroy(cache);
}
