/* GET over libcurl, with redirects, retries and resumed downloads. Errors never hold a URL's secrets or the token. */
#pragma once

#include "base/text.h"

struct http;

/* Unfinished downloads are kept below `cache`. NULL when libcurl is missing. */
struct http *http_open(const char *cache, struct error *error);
void http_close(struct http *http);

/*
 * From now on, requests to the scheme, host and port of `url`, and no others, carry `token`; NULL ends that. False when
 * the token would cross a network in the clear.
 */
bool http_authorize(struct http *http, const char *url, const char *token);

/* For files that the work can do without. Zeroed, it is as patient as a download of a dump. */
struct http_limits {
    unsigned stall_seconds; /* a server that sends nothing for so long is not tried again */
    int64_t deadline;       /* by clock_milliseconds() */
};

void http_limit(struct http *http, struct http_limits limits);
/* Later requests carry this line too; NULL ends that. */
void http_set_header(struct http *http, const char *line);

bool http_get(struct http *http, const char *url, struct text *body, struct error *error);

enum freshness {
    NEVER_CHANGES, /* a file that is at `path` is good */
    MAY_CHANGE,    /* the server is asked whether it still is */
};

/* A file appears at `path` only when it is whole. */
bool http_download(struct http *http, const char *url, const char *path, enum freshness freshness, struct error *error);
/* Of the last answer, or 0 when there was none. */
long http_status(const struct http *http);
