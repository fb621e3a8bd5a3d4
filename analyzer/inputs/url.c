#include "inputs/url.h"

#include <strings.h>

#include "inputs/libcurl.h"

bool is_url(const char *string)
{
    return strncasecmp(string, "http://", 7) == 0 || strncasecmp(string, "https://", 8) == 0;
}

/* Moves a string that libcurl allocated into the arena. */
static const char *adopt(char *string, struct arena *arena)
{
    const char *copy = arena_string(arena, string ? string : "");
    libcurl.curl_free(string);
    return copy;
}

static const char *part_of(CURLU *parsed, CURLUPart part, struct arena *arena)
{
    char *value = NULL;
    libcurl.curl_url_get(parsed, part, &value, CURLU_NO_DEFAULT_PORT);
    return adopt(value, arena);
}

struct url url_parse(const char *url, struct arena *arena)
{
    struct url parts = {"", "", "", ""};
    CURLU *parsed = libcurl_load(NULL) ? libcurl.curl_url() : NULL;
    if (!parsed)
        return parts;
    if (libcurl.curl_url_set(parsed, CURLUPART_URL, url, CURLU_ALLOW_SPACE) == CURLUE_OK) {
        const char *port = part_of(parsed, CURLUPART_PORT, arena);
        parts.host = part_of(parsed, CURLUPART_HOST, arena);
        parts.origin = arena_format(arena, "%s://%s%s%s", part_of(parsed, CURLUPART_SCHEME, arena), parts.host,
                                    *port ? ":" : "", port);
        parts.path = part_of(parsed, CURLUPART_PATH, arena);
        parts.query = part_of(parsed, CURLUPART_QUERY, arena);
    }
    libcurl.curl_url_cleanup(parsed);
    return parts;
}

const char *url_redacted(const char *url, struct arena *arena)
{
    struct url parts = url_parse(url, arena);
    if (!*parts.origin)
        return "the URL";
    return arena_format(arena, "%s%s", parts.origin, strcmp(parts.path, "/") == 0 ? "" : parts.path);
}

const char *url_file_name(const char *url, struct arena *arena)
{
    return url_decode(path_name(url_parse(url, arena).path), arena);
}

const char *url_parameter(const char *url, const char *name, struct arena *arena)
{
    char *query = arena_string(arena, url_parse(url, arena).query);
    for (char *value; (value = strsep(&query, "&"));)
        if (strcmp(strsep(&value, "="), name) == 0 && value)
            return url_decode(value, arena);
    return NULL;
}

const char *url_encode(const char *part, struct arena *arena)
{
    return libcurl_load(NULL) ? adopt(libcurl.curl_easy_escape(NULL, part, 0), arena) : "";
}

const char *url_decode(const char *part, struct arena *arena)
{
    return libcurl_load(NULL) ? adopt(libcurl.curl_easy_unescape(NULL, part, 0, NULL), arena) : "";
}
