/* The little that rtdump itself needs to know of URLs. libcurl does the real parsing. */
#pragma once

#include "base/text.h"

bool is_url(const char *string);
/* Where the path begins, after the scheme and the host. */
const char *url_path(const char *url);
/* Without a user, a password or a query, any of which may be a secret. Only this form is ever printed. */
const char *url_redacted(const char *url, struct arena *arena) NEVER_NULL;
/* The decoded last part of the path. */
const char *url_file_name(const char *url, struct arena *arena) NEVER_NULL;
/* The decoded value of a query parameter, or NULL. */
const char *url_parameter(const char *url, const char *name, struct arena *arena);

const char *url_encode(const char *part, struct arena *arena) NEVER_NULL;
char *url_decode(const char *start, size_t length, struct arena *arena) NEVER_NULL;
