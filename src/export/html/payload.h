/*
 * The data that the page carries, which page/profile.js reads. It is private to the two, and
 * reaches the page compressed and in base64, so no text of a recording is ever parsed as markup.
 *
 * It is a varint length and that much JSON, then four tables. A table is a count of rows, then its
 * columns one after another, all as varints. Strings are indexes into the JSON's `strings`.
 *
 *   functions  name, module, file, kind, flags
 *   nodes      levels up from the previous node to this one's parent, function, flags, and the
 *              function that its waits are charged to, plus one
 *   cells      series, bucket, node, samples, weight over the event's divisor. The first three are
 *              differences from the previous row, up to and including the first that is not 0
 *   lines      event, function, file, line, self, total, source text
 */
#ifndef SPC_EXPORT_HTML_PAYLOAD_H
#define SPC_EXPORT_HTML_PAYLOAD_H

#include "export/html/cells.h"
#include "export/report/overview.h"
#include "export/report/wakes.h"

typedef struct spc_page_line {
    uint32_t event, function, file, line, source; /* `file` and `source` are among the strings. */
    uint64_t self, total;
} spc_page_line;

/* What a page shows. All zeros can be freed. */
typedef struct spc_page {
    const spc_view *view;
    const spc_diff *diff; /* Or NULL. */
    spc_overview overview;
    spc_call_tree tree; /* This and what follows `cells` stay empty in a comparison. */
    spc_graph graph;
    spc_strings strings;
    spc_cells cells;
    SPC_VEC(spc_page_line) lines;
    uint32_t *charged; /* From spc_charge_waits(), with SPC_NONE where no wait ends; or NULL. */
    spc_wakes wakes;
} spc_page;

/* Appends the data, not yet compressed. It adds to the page's strings. */
spc_error *spc_page_encode(spc_page *page, spc_buffer *out);

static inline spc_error *spc_page_intern(spc_page *page, const char *text, uint32_t *id)
{
    return spc_strings_intern(&page->strings, text, strlen(text), id);
}

#endif
