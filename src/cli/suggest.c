#include "suggest.h"

#include "console.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_WORD = 40
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Counts the insertions, deletions, replacements and swaps that turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != b[j - 1];
            cost[i][j] =
                least(cost[i - 1][j - 1] + differ, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(suggestion *found, const char *typed, const char *candidate)
{
    size_t length = strlen(typed), candidate_length = strlen(candidate);
    if (length > LONGEST_WORD || candidate_length > LONGEST_WORD)
        return;
    size_t distance = edit_distance(typed, length, candidate, candidate_length);
    bool is_close = distance <= (length + 1) / 3 || (length >= 3 && strstr(candidate, typed));
    if (is_close && (!found->best || distance < found->distance))
        *found = (suggestion){candidate, distance};
}

const char *choose_name(const char *kind, const char *typed, name_source *names)
{
    suggestion found = {0};
    const char *name;
    for (uint32_t i = 0; (name = names(i)); i++) {
        if (same_text(name, typed))
            return name;
        suggestion_offer(&found, typed, name);
    }
    if (found.best) {
        complain("unknown %s '%s'; did you mean '%s'?", kind, typed, found.best);
        return NULL;
    }
    text_buffer all = {0};
    for (uint32_t i = 0; (name = names(i)); i++)
        put(&all, "%s %s", i ? "," : "", name);
    complain("unknown %s '%s'; choose from%s", kind, typed, all.data);
    buffer_free(&all);
    return NULL;
}
