#include "inputs/libcurl.h"

struct libcurl libcurl;

bool libcurl_load(struct error *error)
{
    static const char *const files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", NULL};
    static const char *const names[] = {CURL_FUNCTIONS(LATE_NAME) NULL};
    static bool loaded;
    loaded = loaded || late_library_load(files, names, &libcurl, error);
    return loaded;
}
