#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Browsers open connections that they never use, so several wait at once. */
    MOST_CLIENTS = 16,
    LONGEST_REQUEST = 16384,
    GOODBYE_MS = 2000
};

struct client {
    int fd; /* -1 for a free slot. */
    size_t size;
    char request[LONGEST_REQUEST + 1];
};

static int listen_on_loopback(server *serving)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(serving->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    serving->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (serving->listener < 0 ||
        setsockopt(serving->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(serving->listener, (struct sockaddr *)&address, size) != 0 ||
        listen(serving->listener, SOMAXCONN) != 0 ||
        getsockname(serving->listener, (struct sockaddr *)&address, &size) != 0)
        return errno;
    serving->port = ntohs(address.sin_port);
    return 0;
}

int server_start(server *serving, const char *file_path, const char *title)
{
    uint64_t secret[2];
    struct stat status;
    serving->listener = -1;
    serving->file = open(file_path, O_RDONLY | O_CLOEXEC);
    if (serving->file < 0 || fstat(serving->file, &status) != 0 ||
        getentropy(secret, sizeof secret) != 0)
        return errno;
    serving->file_size = (uint64_t)status.st_size;
    serving->path = format_text("/%016" PRIx64 "%016" PRIx64 "/%s", secret[0], secret[1], title);
    return listen_on_loopback(serving);
}

void server_stop(server *serving)
{
    if (serving->listener >= 0)
        close(serving->listener);
    if (serving->file >= 0)
        close(serving->file);
    free(serving->path);
}

/* Takes as long for a near miss as for a far one. */
static bool is_our_path(const server *serving, const char *target)
{
    size_t length = strlen(serving->path);
    if (strcspn(target, " ?\r\n") != length)
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(target[i] ^ serving->path[i]);
    return difference == 0;
}

/* A request without an Origin is from no web page, but from someone who was given the address. */
static bool is_from_another_origin(const server *serving, const char *request)
{
    static const char header[] = "\r\nOrigin:";
    const char *value = strcasestr(request, header);
    if (!value)
        return false;
    value += strlen(header);
    value += strspn(value, " \t");
    size_t length = strcspn(value, " \t\r");
    return length != strlen(serving->origin) || strncmp(value, serving->origin, length) != 0;
}

static bool send_head(int fd, const char *status, const char *headers, uint64_t length)
{
    char *head = format_text("HTTP/1.1 %s\r\n%sContent-Length: %" PRIu64 "\r\n"
                             "Cache-Control: no-store\r\nConnection: close\r\n\r\n",
                             status, headers, length);
    int number = write_all(fd, head, strlen(head));
    free(head);
    return number == 0;
}

/* A client that gave up while the last bytes were in flight resets the connection. */
static bool has_taken_all(int fd)
{
    char byte;
    shutdown(fd, SHUT_WR);
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, GOODBYE_MS) <= 0 ||
           recv(fd, &byte, 1, 0) >= 0;
}

/* A client's failure is not ours: it may try again. */
static int send_file(const server *serving, int fd, bool *is_fetched)
{
    char block[65536];
    for (uint64_t sent = 0; sent < serving->file_size;) {
        ssize_t got = pread(serving->file, block, sizeof block, (off_t)sent);
        if (got <= 0)
            return got ? errno : ENODATA;
        if (write_all(fd, block, (size_t)got) != 0)
            return 0;
        sent += (uint64_t)got;
    }
    *is_fetched = has_taken_all(fd);
    return 0;
}

static bool has_method(const char *request, const char *method)
{
    return strncmp(request, method, strlen(method)) == 0 && request[strlen(method)] == ' ';
}

static int answer(const server *serving, const struct client *client, bool *is_fetched)
{
    const char *request = client->request, *space = strchr(request, ' ');
    if (!space || !is_our_path(serving, space + 1)) {
        send_head(client->fd, "404 Not Found", "", 0);
        return 0;
    }
    if (is_from_another_origin(serving, request)) {
        send_head(client->fd, "403 Forbidden", "", 0);
        return 0;
    }
    char *headers = format_text("Access-Control-Allow-Origin: %s\r\n"
                                "Access-Control-Allow-Private-Network: true\r\n"
                                "Allow: GET, HEAD, OPTIONS\r\n"
                                "Content-Type: application/octet-stream\r\n",
                                serving->origin);
    bool wants_file = has_method(request, "GET");
    if (wants_file || has_method(request, "HEAD"))
        wants_file &= send_head(client->fd, "200 OK", headers, serving->file_size);
    else
        send_head(client->fd, has_method(request, "OPTIONS") ? "200 OK" : "405 Method Not Allowed",
                  headers, 0);
    free(headers);
    return wants_file ? send_file(serving, client->fd, is_fetched) : 0;
}

static void dismiss(struct client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    client->fd = -1;
    client->size = 0;
}

static int listen_to(const server *serving, struct client *client, bool *is_fetched)
{
    ssize_t got =
        recv(client->fd, client->request + client->size, LONGEST_REQUEST - client->size, 0);
    client->size += got > 0 ? (size_t)got : 0;
    client->request[client->size] = '\0';
    bool is_whole = strstr(client->request, "\r\n\r\n");
    int number = is_whole ? answer(serving, client, is_fetched) : 0;
    if (is_whole || got <= 0 || client->size == LONGEST_REQUEST)
        dismiss(client);
    return number;
}

/* Slots are used in turn, so a newcomer displaces the client that has been silent longest. */
static int admit(const server *serving, struct client *clients, size_t *turn)
{
    int fd = accept4(serving->listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return errno == EAGAIN || errno == ECONNABORTED ? 0 : errno;
    struct client *client = &clients[(*turn)++ % MOST_CLIENTS];
    dismiss(client);
    client->fd = fd;
    return 0;
}

static int serve(const server *serving, struct client *clients)
{
    bool is_fetched = false;
    int number = 0;
    for (size_t turn = 0; !is_fetched && !number;) {
        struct pollfd waits[MOST_CLIENTS + 1];
        for (size_t i = 0; i < COUNT(waits); i++)
            waits[i] =
                (struct pollfd){i < MOST_CLIENTS ? clients[i].fd : serving->listener, POLLIN};
        if (poll(waits, COUNT(waits), -1) < 0 && errno != EINTR)
            return errno;
        for (size_t i = 0; i < COUNT(waits) && !is_fetched && !number; i++)
            if (waits[i].revents)
                number = i < MOST_CLIENTS ? listen_to(serving, &clients[i], &is_fetched)
                                          : admit(serving, clients, &turn);
    }
    return number;
}

int server_run(server *serving)
{
    struct client *clients = allocate(MOST_CLIENTS, sizeof *clients);
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        clients[i].fd = -1;
    int number = serve(serving, clients);
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        dismiss(&clients[i]);
    free(clients);
    return number;
}
