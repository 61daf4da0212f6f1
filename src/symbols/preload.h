/*
 * Reads what naming will need while the import is still running: kallsyms, symbol tables and large
 * packed debug sections, each of which only one thread can read. It does nothing but fill the
 * cache, through a finder of its own, so no result depends on how far it gets.
 */
#ifndef SPC_SYMBOLS_PRELOAD_H
#define SPC_SYMBOLS_PRELOAD_H

#include "binaries/finder.h"

typedef struct spc_preloader spc_preloader;

/* Gives NULL if the finder's options leave nothing to gain. The finder must outlive the result. */
spc_error *spc_preloader_create(const spc_finder *finder, spc_preloader **out);

/* Queues a module that has frames. Its texts must outlive the preloader. */
spc_error *spc_preloader_add(spc_preloader *preloader, const spc_module_def *module);

/* Lets the work that is running go on, and starts no more. Like the next, it accepts NULL. */
void spc_preloader_stop(spc_preloader *preloader);

void spc_preloader_destroy(spc_preloader *preloader);

#endif
