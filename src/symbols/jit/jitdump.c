#include "symbols/jit/jitdump.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "spool/model.h"

#include <elf.h>
#include <limits.h>
#include <unistd.h>

#define MAGIC 0x4A695444
#define FILE_HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define FLAG_ARCH_TIMESTAMP 1
#define WINDOW_SIZE (128 * 1024)

/* V8 puts this in the header's padding. */
#define V8_SIGNATURE 0xDEADBEEF
#define V8_SPOILED_SIZE 16

enum {
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
    RECORD_DEBUG_INFO = 2,
    RECORD_UNWINDING_INFO = 4
};

struct extent {
    uint64_t offset;
    uint64_t size;
};

struct spc_jitdump {
    int fd;
    bool is_big_endian;
    bool counts_cycles;
    bool is_from_v8;
    int32_t pid;
    uint64_t line_bias;
    uint64_t file_size;
    uint64_t position; /* Of the next record. */
    spc_buffer window;
    uint64_t window_offset;

    struct extent next_lines, next_unwind; /* Those records precede their LOAD. */
    SPC_VEC(spc_jit_placement) loads;
    spc_map load_of_index;

    const char *name; /* The rest describes the last LOAD. */
    struct extent line_record;
    spc_buffer line_bytes;
    spc_buffer script;
    SPC_VEC(spc_jit_line) lines;
};

static bool file_holds(spc_jitdump *dump, uint64_t end)
{
    struct stat status;
    if (end > dump->file_size && fstat(dump->fd, &status) == 0)
        dump->file_size = (uint64_t)status.st_size;
    return end <= dump->file_size;
}

/* Gives a cursor on bytes at the position, or one that has overrun if the file ends before. */
static spc_error *view(spc_jitdump *dump, size_t size, spc_cursor *out)
{
    *out = spc_cursor_make(NULL, 0, false);
    out->overrun = true;
    if (!file_holds(dump, dump->position + size))
        return NULL;
    if (dump->position + size > dump->window_offset + dump->window.size) {
        size_t count =
            (size_t)SPC_MIN(SPC_MAX(size, WINDOW_SIZE), dump->file_size - dump->position);
        dump->window.size = 0;
        uint8_t *room = spc_buffer_room(&dump->window, count);
        if (!room)
            return spc_no_memory();
        spc_error *error = spc_file_read_at(dump->fd, dump->position, room, count);
        if (error)
            return spc_error_keep_fatal(error);
        dump->window_offset = dump->position;
        dump->window.size = count;
    }
    *out = spc_cursor_make(dump->window.data + (dump->position - dump->window_offset), size,
                           dump->is_big_endian);
    return NULL;
}

static spc_error *read_file_header(spc_jitdump *dump, bool *is_jitdump)
{
    spc_cursor header;
    SPC_TRY(view(dump, FILE_HEADER_SIZE, &header));
    uint32_t magic = spc_cursor_u32(&header);
    dump->is_big_endian = magic == __builtin_bswap32(MAGIC);
    header.swap = dump->is_big_endian != SPC_HOST_BIG_ENDIAN;
    spc_cursor_u32(&header); /* The version. */
    dump->position = spc_cursor_u32(&header);
    uint32_t machine = spc_cursor_u32(&header);
    dump->is_from_v8 = spc_cursor_u32(&header) == V8_SIGNATURE;
    /* V8 moves its line tables by the ELF header that `perf inject` once put before the code. */
    if (dump->is_from_v8)
        dump->line_bias =
            machine == EM_386 || machine == EM_ARM ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr);
    dump->pid = (int32_t)spc_cursor_u32(&header);
    spc_cursor_u64(&header); /* The time. */
    dump->counts_cycles = spc_cursor_u64(&header) & FLAG_ARCH_TIMESTAMP;
    *is_jitdump = (magic == MAGIC || dump->is_big_endian) && dump->position >= FILE_HEADER_SIZE;
    return NULL;
}

spc_error *spc_jitdump_open(int fd, spc_jitdump **out)
{
    *out = NULL;
    spc_jitdump *dump = calloc(1, sizeof *dump);
    if (!dump) {
        close(fd);
        return spc_no_memory();
    }
    dump->fd = fd;
    bool is_jitdump = false;
    spc_error *error = read_file_header(dump, &is_jitdump);
    if (is_jitdump)
        *out = dump;
    else
        spc_jitdump_close(dump);
    return error;
}

void spc_jitdump_close(spc_jitdump *dump)
{
    if (!dump)
        return;
    close(dump->fd);
    spc_buffer_free(&dump->window);
    spc_buffer_free(&dump->line_bytes);
    spc_buffer_free(&dump->script);
    SPC_VEC_FREE(&dump->loads);
    SPC_VEC_FREE(&dump->lines);
    spc_map_free(&dump->load_of_index);
    free(dump);
}

bool spc_jitdump_counts_cycles(const spc_jitdump *dump)
{
    return dump->counts_cycles;
}

int32_t spc_jitdump_pid(const spc_jitdump *dump)
{
    return dump->pid;
}

/* Three sizes, then .eh_frame, then .eh_frame_hdr. The first size is of both. */
static struct extent find_eh_frame(spc_cursor *body, struct extent whole)
{
    const uint64_t sizes = 3 * sizeof(uint64_t);
    uint64_t size = spc_cursor_u64(body), header_size = spc_cursor_u64(body);
    spc_cursor_u64(body);
    if (body->overrun || size <= header_size || size > whole.size - sizes)
        return (struct extent){0};
    return (struct extent){whole.offset + sizes, size - header_size};
}

static spc_error *read_load(spc_jitdump *dump, spc_cursor *body, struct extent whole,
                            spc_jit_placement *placement, bool *found)
{
    const uint8_t *start = body->at;
    spc_cursor_bytes(body, 16); /* The pid, the tid and the address once more. */
    placement->address = spc_cursor_u64(body);
    placement->size = spc_cursor_u64(body);
    uint64_t index = spc_cursor_u64(body);
    const char *name = spc_cursor_string(body);
    uint64_t used = (uint64_t)(body->at - start);
    placement->file_offset = whole.offset + used;
    dump->line_record = dump->next_lines;
    placement->unwind_offset = dump->next_unwind.offset;
    placement->unwind_size = dump->next_unwind.size;
    dump->next_lines = dump->next_unwind = (struct extent){0};
    if (body->overrun || !placement->size || placement->size > whole.size - used ||
        placement->address + placement->size < placement->address || dump->loads.count >= SPC_NONE)
        return NULL;
    SPC_TRY(SPC_VEC_PUSH(&dump->loads, *placement));
    SPC_TRY(spc_map_set(&dump->load_of_index, index, (uint32_t)dump->loads.count - 1));
    dump->name = name;
    *found = true;
    return NULL;
}

static bool read_move(const spc_jitdump *dump, spc_cursor *body, spc_jit_placement *placement)
{
    spc_cursor_bytes(body, 24); /* The pid, the tid, the new address once more, and the old. */
    uint64_t address = spc_cursor_u64(body), size = spc_cursor_u64(body), time = placement->time;
    uint32_t load = spc_map_get(&dump->load_of_index, spc_cursor_u64(body));
    if (body->overrun || load == SPC_NONE || !size || address + size < address)
        return false;
    *placement = dump->loads.items[load];
    placement->time = time;
    placement->address = address;
    placement->size = SPC_MIN(size, placement->size);
    return true;
}

/* Leaves the position alone at a record that is not whole. */
static spc_error *read_record(spc_jitdump *dump, spc_jit_placement *placement, bool *found)
{
    spc_cursor record;
    SPC_TRY(view(dump, RECORD_HEADER_SIZE, &record));
    uint32_t type = spc_cursor_u32(&record), size = spc_cursor_u32(&record);
    *placement = (spc_jit_placement){.time = spc_cursor_u64(&record)};
    if (size < RECORD_HEADER_SIZE || !file_holds(dump, dump->position + size))
        return NULL;
    SPC_TRY(view(dump, SPC_MIN(size, SPC_MAX_TEXT), &record));
    if (!spc_cursor_bytes(&record, RECORD_HEADER_SIZE))
        return NULL;
    struct extent body = {dump->position + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE};
    dump->position += size;
    if (type == RECORD_LOAD)
        return read_load(dump, &record, body, placement, found);
    if (type == RECORD_MOVE)
        *found = read_move(dump, &record, placement);
    else if (type == RECORD_DEBUG_INFO)
        dump->next_lines = body;
    else if (type == RECORD_UNWINDING_INFO)
        dump->next_unwind = find_eh_frame(&record, body);
    return NULL;
}

spc_error *spc_jitdump_next(spc_jitdump *dump, spc_jit_placement *placement, bool *found)
{
    *found = false;
    dump->name = NULL;
    uint64_t before;
    do {
        before = dump->position;
        SPC_TRY(read_record(dump, placement, found));
    } while (!*found && dump->position != before);
    return NULL;
}

spc_error *spc_jitdump_read_eh_frame(const spc_jitdump *dump, const spc_jit_placement *placement,
                                     uint8_t *bytes)
{
    return spc_file_read_at(dump->fd, placement->unwind_offset, bytes,
                            (size_t)placement->unwind_size);
}

const char *spc_jitdump_name(const spc_jitdump *dump)
{
    return dump->name;
}

/*
 * V8 in Node 24 frees a script's name before it writes it, so the first bytes are the allocator's.
 * The rest, and its length, tell whether a line table has that script next.
 */
static bool is_next(spc_cursor table, const char *script, size_t length)
{
    const uint8_t *bytes = spc_cursor_bytes(&table, length + 1);
    size_t spoiled = SPC_MIN(V8_SPOILED_SIZE, length);
    return bytes && !bytes[length] &&
           memcmp(bytes + spoiled, script + spoiled, length - spoiled) == 0;
}

/*
 * V8's names are "FUNCTION SCRIPT:LINE:COLUMN", and both may hold spaces. Then the first entry of
 * the line table decides. Of a short name it has only the length, so that one must also be the only
 * part that starts like a path.
 */
static const char *find_script(const char *name, const char *end, spc_cursor entries)
{
    const char *space = memchr(name, ' ', (size_t)(end - name)), *path = NULL;
    if (space && !memchr(space + 1, ' ', (size_t)(end - space) - 1))
        return space + 1;
    spc_cursor_bytes(&entries, 16); /* The address, the line and the discriminator. */
    size_t path_count = 0;
    for (; space; space = memchr(space + 1, ' ', (size_t)(end - space) - 1)) {
        const char *script = space + 1;
        size_t length = (size_t)(end - script);
        if (length > V8_SPOILED_SIZE && length < PATH_MAX && is_next(entries, script, length))
            return script;
        if (*script == '/' || spc_starts_with(script, "node:")) {
            path = script;
            path_count++;
        }
    }
    return path_count == 1 && is_next(entries, path, (size_t)(end - path)) ? path : NULL;
}

/* Leaves dump->script terminated, and empty if the function's own script is not known. */
static spc_error *extract_script(spc_jitdump *dump, spc_cursor entries)
{
    const char *end = dump->is_from_v8 ? strrchr(dump->name, ':') : NULL;
    end = end ? memrchr(dump->name, ':', (size_t)(end - dump->name)) : NULL;
    const char *script = end ? find_script(dump->name, end, entries) : NULL;
    dump->script.size = 0;
    if (script)
        spc_buffer_append(&dump->script, script, (size_t)(end - script));
    spc_buffer_byte(&dump->script, 0);
    return spc_buffer_check(&dump->script);
}

static bool starts_like_a_path(const char *text)
{
    for (size_t i = 0; i < V8_SPOILED_SIZE && text[i]; i++)
        if (text[i] < ' ' || text[i] > '~')
            return false;
    return strlen(text) > sizeof(uint64_t);
}

/* Restores a spoiled name if it is the function's own script's. Returns NULL for any other. */
static const char *read_file_name(const spc_jitdump *dump, spc_cursor *table)
{
    const char *script = (const char *)dump->script.data;
    spc_cursor as_script = *table;
    const char *file = spc_cursor_string(table);
    if (!dump->is_from_v8 || strcmp(file, script) == 0 || starts_like_a_path(file))
        return file;
    if (!*script || !is_next(as_script, script, dump->script.size - 1))
        return NULL;
    *table = as_script;
    spc_cursor_bytes(table, dump->script.size);
    return script;
}

static spc_error *parse_lines(spc_jitdump *dump, spc_cursor *table)
{
    const spc_jit_placement *load = &dump->loads.items[dump->loads.count - 1];
    if (spc_cursor_u64(table) != load->address)
        return NULL;
    uint64_t count = spc_cursor_u64(table);
    SPC_TRY(extract_script(dump, *table));
    spc_jit_line entry = {.file = ""};
    for (; count; count--) {
        uint64_t offset = spc_cursor_u64(table) - load->address - dump->line_bias;
        entry.line = spc_cursor_u32(table);
        spc_cursor_u32(table); /* The discriminator. */
        const char *file = read_file_name(dump, table);
        if (table->overrun)
            break;
        if (!file) { /* Its length is unknown too, so nothing after it can be read. */
            entry = (spc_jit_line){entry.code_offset, 0, (const char *)dump->script.data};
            count = 1;
        } else if (strcmp(file, "\xff") != 0) {
            entry.file = file;
        }
        if (offset >= entry.code_offset && offset < load->size) {
            entry.code_offset = offset;
            SPC_TRY(SPC_VEC_PUSH(&dump->lines, entry));
        }
    }
    return NULL;
}

spc_error *spc_jitdump_lines(spc_jitdump *dump, const spc_jit_line **lines, size_t *count)
{
    size_t size = dump->name ? (size_t)dump->line_record.size : 0;
    dump->lines.count = 0;
    if (size) {
        uint8_t *bytes = spc_buffer_room(&dump->line_bytes, size);
        if (!bytes)
            return spc_no_memory();
        SPC_TRY(spc_file_read_at(dump->fd, dump->line_record.offset, bytes, size));
        spc_cursor table = spc_cursor_make(bytes, size, dump->is_big_endian);
        SPC_TRY(parse_lines(dump, &table));
    }
    *lines = dump->lines.items;
    *count = dump->lines.count;
    return NULL;
}
