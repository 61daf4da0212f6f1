/* What proves that a file is the recorded one, or that it is another. */
#ifndef SPC_BINARIES_MATCH_H
#define SPC_BINARIES_MATCH_H

#include "binaries/search.h"

/* What a place says about a file in it, when no build id decides. */
typedef enum spc_place {
    SPC_PLACE_CHOSEN,   /* The user pointed at it: it may hold a copy. */
    SPC_PLACE_RECORDED, /* The file there is the one, unless something shows otherwise. */
    SPC_PLACE_DOUBTED,  /* The recorded path, when the user pointed elsewhere: it needs proof. */
    SPC_PLACE_LIVE,     /* A live process maps it, and may be the recorded one. */
    SPC_PLACE_OTHER     /* The file there needs proof, and may merely share the name. */
} spc_place;

/* The context of a search for a module's ELF file. */
typedef struct spc_wanted {
    const spc_module_def *module;
    spc_located *located;
    spc_place place;
    const spc_cached_file *replacement; /* The other file that now has the recorded path. */
    const char *mismatch;               /* Why the first file that is another was refused. */
} spc_wanted;

/* Whether the file at a module's path has the recorded device and inode number. */
bool spc_is_mapped_at_its_path(const spc_module_def *module);

/* Takes a binary for the wanted one if it may be that, and then mostly ends the search. */
spc_error *spc_match_consider(spc_search *search, spc_binary *binary);

#endif
