/* URLs, taken apart by the parser that also makes the connection, so that the two cannot disagree about the host. */
#pragma once

#include "base/text.h"

/* Parts are still percent-encoded. All are "" when the URL is malformed or libcurl is missing. */
struct url {
    const char *origin; /* scheme://host, and :port unless it is the scheme's default */
    const char *host, *path, *query;
};

bool is_url(const char *string);
struct url url_parse(const char *url, struct arena *arena);
/* Without a user, a password or a query, any of which may be a secret. Only this form is ever printed. */
const char *url_redacted(const char *url, struct arena *arena) NEVER_NULL;
/* The decoded last part of the path. */
const char *url_file_name(const char *url, struct arena *arena) NEVER_NULL;
/* The decoded value of a query parameter, or NULL. */
const char *url_parameter(const char *url, const char *name, struct arena *arena);

const char *url_encode(const char *part, struct arena *arena) NEVER_NULL;
const char *url_decode(const char *part, struct arena *arena) NEVER_NULL;
