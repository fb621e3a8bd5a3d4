#include "inputs/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

bool is_url(const char *string)
{
    return strncasecmp(string, "http://", 7) == 0 || strncasecmp(string, "https://", 8) == 0;
}

static const char *url_authority(const char *url)
{
    return is_url(url) ? strchr(url, ':') + 3 : url;
}

const char *url_path(const char *url)
{
    return url_authority(url) + strcspn(url_authority(url), "/?#");
}

const char *url_redacted(const char *url, struct arena *arena)
{
    const char *authority = url_authority(url);
    const char *at_sign = memrchr(authority, '@', (size_t)(url_path(url) - authority));
    const char *host = at_sign ? at_sign + 1 : authority;
    return arena_format(arena, "%.*s%.*s", (int)(authority - url), url, (int)strcspn(host, "?#"), host);
}

const char *url_file_name(const char *url, struct arena *arena)
{
    const char *name = path_name(url_redacted(url, arena));
    return url_decode(name, strlen(name), arena);
}

const char *url_parameter(const char *url, const char *name, struct arena *arena)
{
    size_t length = strlen(name);
    for (const char *at = strchr(url, '?'); at; at = strchr(at + 1, '&'))
        if (strncmp(at + 1, name, length) == 0 && at[1 + length] == '=')
            return url_decode(at + length + 2, strcspn(at + length + 2, "&#"), arena);
    return NULL;
}

const char *url_encode(const char *part, struct arena *arena)
{
    struct text encoded = {0};
    for (; *part; part++) {
        bool plain = (uint8_t)*part < 0x80 && (isalnum((uint8_t)*part) || strchr("-._~", *part));
        text_format(&encoded, plain ? "%c" : "%%%02X", (uint8_t)*part);
    }
    return text_finish(&encoded, arena);
}

char *url_decode(const char *start, size_t length, struct arena *arena)
{
    char *decoded = arena_allocate(arena, length + 1, 1), *out = decoded;
    for (size_t i = 0; i < length; i++) {
        if (start[i] == '%' && i + 2 < length && isxdigit((uint8_t)start[i + 1]) && isxdigit((uint8_t)start[i + 2])) {
            *out++ = (char)strtol((char[]){start[i + 1], start[i + 2], 0}, NULL, 16);
            i += 2;
        } else {
            *out++ = start[i];
        }
    }
    return decoded;
}
