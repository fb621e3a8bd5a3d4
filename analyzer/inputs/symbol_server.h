/* Binaries and symbols from the servers that the user names: symbol servers (SSQP keys) and debuginfod. */
#pragma once

#include <stdatomic.h>

#include "image/process.h"
#include "inputs/http.h"

enum server_protocol {
    SERVER_SSQP,
    SERVER_DEBUGINFOD,
};

struct symbol_server {
    const char *url;
    enum server_protocol protocol;
    atomic_bool *unreachable; /* then it is not asked again; shared with the workers that triage forks */
};

/* A zeroed one has no server. */
struct symbol_servers {
    VECTOR(struct symbol_server) list; /* asked in this order */
    const char *cache;                 /* or NULL for the default */
    int64_t allowance_ms, spent_ms;    /* for all downloads of this process; an allowance of 0 is no limit */
    bool went_without;                 /* a file that another attempt may get */
    struct http *http;
    struct arena arena;
};

bool symbol_servers_add(struct symbol_servers *servers, const char *url, enum server_protocol protocol,
                        struct error *error);
/* For file_options.download, with the servers as its context. No server is trusted: the request's judge decides. */
const char *symbol_servers_download(void *context, const struct file_request *request);
void symbol_servers_free(struct symbol_servers *servers);
