/*
 * Hands one file to one web page. It listens on 127.0.0.1 alone, answers under one unguessable
 * path, and lets only that page's origin read the answer. Functions return 0 or an errno value.
 */
#ifndef CLI_SERVER_H
#define CLI_SERVER_H

#include "util.h"

/* Set `origin` and `port`, where 0 asks for a free one. server_start() sets the rest. */
typedef struct server {
    const char *origin;
    uint16_t port;
    char *path; /* "/SECRET/TITLE" */
    int listener;
    int file;
    uint64_t file_size;
} server;

/* `title` must need no escapes in an address. Call server_stop() even if this fails. */
int server_start(server *serving, const char *file_path, const char *title);

/* Answers requests until the file has been fetched whole. */
int server_run(server *serving);

void server_stop(server *serving);

#endif
