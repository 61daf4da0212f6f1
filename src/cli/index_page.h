/* The page that lists a batch's inputs, their quality and their hottest functions. */
#ifndef CLI_INDEX_PAGE_H
#define CLI_INDEX_PAGE_H

#include "plan.h"

/* Gives its path, which the caller frees; or NULL unless -d writes html. */
char *index_page_path(const arguments *args);

/* Sets a job's row, once its outputs are written. `spool` and `failure` may be NULL. */
void put_index_row(const arguments *args, job *one, spc_spool *spool, const char *failure);

/* Writes the page if there is to be one. Returns an exit status, having said what was wrong. */
int write_index_page(const arguments *args, const plan *work);

#endif
