/* HTTP requests in flight, incoming and outgoing. Queries, headers, bodies and credentials are never read. */
#pragma once

#include "target/async/frames.h"
#include "target/waits/graph.h"

/* A call of HttpClient. */
struct http_call {
    uint64_t request;                 /* its HttpRequestMessage */
    const char *method, *host, *path; /* GET, http://127.0.0.1:5000, /orders/7 */
    bool has_timeout;
};

/* For a suspended method of HttpClient. False when it keeps no request. */
bool http_call_read(struct target *target, const struct async_step *step, struct http_call *call);

/* An HttpRequestMessage in the heap, finished or not. */
struct http_exchange {
    struct http_call call;
    uint64_t method_table;
    const char *uri; /* its host and path */
    uint64_t status; /* of its response; 0 when the heap has none */
};

typedef VECTOR(struct http_exchange) exchange_list;

/* By address. The caller frees the list. */
exchange_list http_exchanges(struct target *target, struct heap_scan *scan);

/* A request that Kestrel has handed to the application, and that has not ended. */
struct http_request {
    uint64_t address; /* of its HttpContext */
    const char *method, *scheme, *path;
    const char *endpoint; /* as routing calls it, or NULL */
    int64_t
        age_milliseconds; /* to within a second or two; -1 when the server recorded no start, as without any logging */
    const struct wait_node *node; /* of the async method or the thread that serves it */
};

typedef VECTOR(struct http_request) request_list;

/* Oldest first. The caller frees the list. */
request_list http_requests(const struct wait_graph *graph);
