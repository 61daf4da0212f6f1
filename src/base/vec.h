/* A typed growable array. All zeros is an empty one. The macros evaluate `vec` more than once. */
#ifndef SPC_BASE_VEC_H
#define SPC_BASE_VEC_H

#include "base/error.h"

#include <stdlib.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): types and declared names take none. */
#define SPC_VEC(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Loops with `item` pointing at each element. The body must not grow the vector. */
#define SPC_VEC_EACH(item, vec)                                                                    \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item != (vec)->items + (vec)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Makes room for `total` elements. This and the next two give an error or NULL. */
#define SPC_VEC_RESERVE(vec, total)                                                                \
    ((total) <= (vec)->capacity                                                                    \
         ? NULL                                                                                    \
         : spc_vec_grow(&(vec)->items, &(vec)->capacity, (total), sizeof *(vec)->items))

/* Appends a value, which may be a compound literal. */
#define SPC_VEC_PUSH(vec, ...)                                                                     \
    (SPC_UNLIKELY((vec)->count >= (vec)->capacity) &&                                              \
             spc_vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + 1, sizeof *(vec)->items) \
         ? spc_no_memory()                                                                         \
         : ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, (spc_error *)NULL))

/* Sets the count; new elements are all zeros. */
#define SPC_VEC_RESIZE(vec, total)                                                                 \
    spc_vec_resize(&(vec)->items, &(vec)->count, &(vec)->capacity, (total), sizeof *(vec)->items)

#define SPC_VEC_SORT(vec, compare)                                                                 \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

/* Gives back the spare room. The items may move. */
#define SPC_VEC_TRIM(vec)                                                                          \
    spc_vec_trim(&(vec)->items, (vec)->count, &(vec)->capacity, sizeof *(vec)->items)

#define SPC_VEC_FREE(vec)                                                                          \
    (free((void *)(vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* `items` is the address of the element pointer. */
void spc_vec_trim(void *items, size_t count, size_t *capacity, size_t item_size);
spc_error *spc_vec_grow(void *items, size_t *capacity, size_t total, size_t item_size);
spc_error *spc_vec_resize(void *items, size_t *count, size_t *capacity, size_t total,
                          size_t item_size);

#endif
