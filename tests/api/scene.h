/* A profile whose every fact is known, and the files that name its frames. */
#ifndef SPC_TESTS_SCENE_H
#define SPC_TESTS_SCENE_H

#include "../unit/unit.h"
#include "tape.h"

/* Above any real pid, so that no perf map in /tmp can be theirs. */
#define SCENE_APP 5000001
#define SCENE_SCRIPT 5000002

#define SCENE_KERNEL UINT64_C(0xffffffff81000000)
#define SCENE_JIT UINT64_C(0x7e0000000000)

/*
 * Enters a new folder, and records `turns` times these three samples, root first:
 *
 *     app     scene_caller, scene_inlined, scene_leaf
 *     app     scene_caller, scene_inlined, scene_leaf, sys_work (kernel)
 *     script  handler (JIT), greet (Python)
 */
typedef struct scene {
    char folder[256];
    int previous_folder;
    tape records;
    spc_options *options; /* Name the kallsyms and the perf map. */
    unsigned call_line;   /* Where scene_inlined calls scene_leaf. */
} scene;

void scene_enter(scene *s, unsigned turns);

/* Removes the folder and all in it. */
void scene_leave(scene *s);

spc_spool *scene_import(const scene *s);

/* Imports and exports. */
void scene_save(const scene *s, const char *path);

void write_file(const char *path, const char *text);
bool files_are_equal(const char *left, const char *right);

#endif
