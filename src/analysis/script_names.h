/* The parts of the names that V8 gives to JavaScript code, such as "JS:*parse /app/read.js:12:7".
 */
#ifndef SPC_ANALYSIS_SCRIPT_NAMES_H
#define SPC_ANALYSIS_SCRIPT_NAMES_H

#include "analysis/view.h"

/* The texts point into the name, and are not terminated. */
typedef struct spc_script_name {
    spc_string function; /* "(anonymous)" when it has no name, "(script)" for top-level code. */
    bool is_nameless;
    spc_string script;
    spc_string position; /* ":12:7", or empty. */
    uint32_t line;
    spc_js_tier tier;
} spc_script_name;

/*
 * Returns whether the name is that of JavaScript or WebAssembly code. Where spaces leave the script
 * in doubt, it is empty, and all the text is the function's.
 */
bool spc_script_name_parse(const char *name, spc_script_name *out);

/* Likewise. `known_script` is the file that a line table gives, or "", and settles such doubts. */
bool spc_script_name_parse_in(const char *name, const char *known_script, spc_script_name *out);

#endif
