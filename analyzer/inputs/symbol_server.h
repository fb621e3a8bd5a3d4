/* Binaries and symbols from the servers that the user names: symbol servers (SSQP keys) and debuginfod. */
#pragma once

#include "image/process.h"
#include "inputs/http.h"

enum server_protocol {
    SERVER_SSQP,
    SERVER_DEBUGINFOD,
};

struct symbol_server {
    const char *url;
    enum server_protocol protocol;
    bool unreachable; /* then it is not asked again */
};

/* A zeroed one has no server. */
struct symbol_servers {
    VECTOR(struct symbol_server) list; /* asked in this order */
    const char *cache;                 /* or NULL for the default */
    struct http *http;
    struct arena arena;
};

/* For file_options.download, with the servers as its context. No server is trusted: the request's judge decides. */
const char *symbol_servers_download(void *context, const struct file_request *request);
void symbol_servers_free(struct symbol_servers *servers);
