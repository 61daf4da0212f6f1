/* The rows of the Firefox Profiler's shared tables. A frame is one of the view's lines. */
#ifndef SPC_EXPORT_FIREFOX_TABLES_H
#define SPC_EXPORT_FIREFOX_TABLES_H

#include "export/firefox/firefox.h"

/* In rows, SPC_NONE is an absent value. */
struct frame_row {
    uint32_t address, inline_depth, category, subcategory, function, symbol, line;
};

struct function_row {
    uint32_t name, is_script, resource, source, line;
};

struct symbol_row {
    uint32_t library, address, name, size;
};

/* A library or a script. */
struct resource_row {
    uint32_t library, name, type;
};

/* What one of the view's strings has become, plus one. */
struct string_use {
    uint32_t string, source, resource;
};

struct tables {
    const spc_firefox *profile;
    const spc_view *view;
    SPC_VEC(const char *) strings;
    SPC_VEC(uint32_t) sources;
    SPC_VEC(uint32_t) libraries; /* Their modules. */
    SPC_VEC(struct resource_row) resources;
    SPC_VEC(struct function_row) functions;
    SPC_VEC(struct symbol_row) symbols;
    SPC_VEC(struct frame_row) frames;
    struct string_use *string_uses;
    uint32_t *module_resources; /* For each module, plus one. */
    uint32_t *function_rows;    /* For each of the view's functions. */
    spc_map function_index, symbol_index;
};

/* Whether this succeeds or not, free the tables. */
spc_error *spc_firefox_tables_init(struct tables *tables, const spc_firefox *profile);
void spc_firefox_tables_free(struct tables *tables);

#endif
