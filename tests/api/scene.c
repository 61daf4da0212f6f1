#include "scene.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS(number) #number
#define TEXT(number) DIGITS(number)

uint64_t scene_leaf(void);
uint64_t scene_caller(unsigned *line);

__attribute__((noinline)) uint64_t scene_leaf(void)
{
    volatile uintptr_t address = (uintptr_t)__builtin_return_address(0);
    return address;
}

static inline __attribute__((always_inline)) uint64_t scene_inlined(unsigned *line)
{
    volatile uint64_t address = (*line = __LINE__, scene_leaf());
    return address;
}

/* Returns a real return address within the inlined function. */
__attribute__((noinline)) uint64_t scene_caller(unsigned *line)
{
    return scene_inlined(line);
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    fputs(text, file);
    REQUIRE(fclose(file) == 0);
}

bool files_are_equal(const char *left, const char *right)
{
    FILE *a = fopen(left, "r"), *b = fopen(right, "r");
    REQUIRE(a && b);
    int byte;
    bool are_equal;
    do {
        byte = getc(a);
        are_equal = byte == getc(b);
    } while (are_equal && byte != EOF);
    fclose(a);
    fclose(b);
    return are_equal;
}

static void record(scene *s, unsigned turns)
{
    tape *t = &s->records;
    uint64_t call = scene_caller(&s->call_line), leaf = (uintptr_t)scene_leaf;
    const uint64_t user[] = {PERF_CONTEXT_USER, leaf, call};
    const uint64_t kernel[] = {PERF_CONTEXT_KERNEL, SCENE_KERNEL + 0x1010, PERF_CONTEXT_USER, leaf,
                               call};
    const uint64_t script[] = {PERF_CONTEXT_USER, SCENE_JIT + 0x108, SCENE_JIT + 0x20};
    tape_map(t, TAPE_KERNEL_PID, (tape_range){SCENE_KERNEL, 0x2000}, SCENE_KERNEL,
             "[kernel.kallsyms]_text");
    tape_exec(t, SCENE_APP, "app");
    tape_map_self(t, SCENE_APP);
    tape_exec(t, SCENE_SCRIPT, "script");
    tape_map(t, SCENE_SCRIPT, (tape_range){SCENE_JIT, 0x1000}, SCENE_JIT, "//anon");
    for (unsigned i = 0; i < turns; i++) {
        tape_sample(t, SCENE_APP, user, SPC_COUNT(user));
        tape_sample(t, SCENE_APP, kernel, SPC_COUNT(kernel));
        tape_sample(t, SCENE_SCRIPT, script, SPC_COUNT(script));
    }
}

void scene_enter(scene *s, unsigned turns)
{
    const char *temporary = getenv("TMPDIR");
    *s = (scene){.previous_folder = open(".", O_PATH | O_CLOEXEC)};
    snprintf(s->folder, sizeof s->folder, "%s/spcXXXXXX", temporary ? temporary : "/tmp");
    REQUIRE(mkdtemp(s->folder) && chdir(s->folder) == 0);
    write_file("kallsyms", "ffffffff81000000 T _text\nffffffff81001000 T sys_work\n"
                           "ffffffff81002000 T _etext\n");
    write_file("perf-" TEXT(SCENE_SCRIPT) ".map",
               "7e0000000000 100 handler\n7e0000000100 100 py::greet:/srv/hello.py\n");
    REQUIRE_OK(spc_options_create(&s->options));
    REQUIRE_OK(spc_options_set(s->options, "kallsyms", "kallsyms"));
    REQUIRE_OK(spc_options_set(s->options, "jit-dir", "."));
    record(s, turns);
}

void scene_leave(scene *s)
{
    DIR *folder = opendir(".");
    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlink(entry->d_name);
    closedir(folder);
    REQUIRE(fchdir(s->previous_folder) == 0 && rmdir(s->folder) == 0);
    close(s->previous_folder);
    spc_options_destroy(s->options);
    tape_free(&s->records);
}

spc_spool *scene_import(const scene *s)
{
    spc_spool *spool = NULL;
    REQUIRE_OK(tape_play(&s->records, s->options, &spool));
    return spool;
}

void scene_save(const scene *s, const char *path)
{
    spc_spool *spool = scene_import(s);
    REQUIRE_OK(spc_spool_export(spool, path, NULL));
    spc_spool_close(spool);
}
