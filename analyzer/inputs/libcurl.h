/* libcurl's functions, loaded when the first URL is met. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/late_library.h"

// clang-format off
#define CURL_FUNCTIONS(X) \
    X(curl_easy_init) \
    X(curl_easy_cleanup) \
    X(curl_easy_setopt) \
    X(curl_easy_perform) \
    X(curl_easy_getinfo) \
    X(curl_easy_header) \
    X(curl_easy_strerror) \
    X(curl_easy_escape) \
    X(curl_easy_unescape) \
    X(curl_url) \
    X(curl_url_set) \
    X(curl_url_get) \
    X(curl_url_cleanup) \
    X(curl_free)
// clang-format on

/* Valid once libcurl_load() has succeeded. */
extern struct libcurl {
    CURL_FUNCTIONS(LATE_POINTER)
} libcurl;

bool libcurl_load(struct error *error);
