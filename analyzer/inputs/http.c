#include "inputs/http.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/budgets.h"
#include "base/clock.h"
#include "base/folder.h"
#include "base/progress.h"
#include "inputs/cache.h"
#include "inputs/libcurl.h"
#include "inputs/url.h"

enum {
    STATUS_OK = 200,
    STATUS_PARTIAL = 206,
    STATUS_NOT_MODIFIED = 304,
    STATUS_TIMEOUT = 408,
    STATUS_BAD_RANGE = 416,
    STATUS_TOO_MANY_REQUESTS = 429,
    STATUS_SERVER_ERROR = 500,
    FIRST_RETRY_MILLISECONDS = 250,
    CONNECT_SECONDS = 20,
    PROGRESS_STEP = 1 << 20,
    VALIDATOR_SIZE = 128,
};

struct http {
    CURL *handle;
    struct arena arena;
    const char *cache, *trusted_origin, *authorization, *header;
    struct http_limits limits;
    long status;
};

/* The download of one URL, through all its redirects and retries. */
struct transfer {
    struct http *http;
    struct arena arena;
    const char *name;
    struct text *body; /* or else `descriptor` */
    int descriptor, state_descriptor;
    uint64_t size, limit;
    char validator[VALIDATOR_SIZE]; /* the ETag or date of the bytes that we hold */
    bool holds_all, may_change;
    struct answer {
        uint64_t range_total, ignored_size;
        bool started;
        const char *refusal; /* why we ended it */
    } answer;
};

struct http *http_open(const char *cache, struct error *error)
{
    if (!libcurl_load(error))
        return NULL;
    CURL *handle = libcurl.curl_easy_init();
    if (!handle) {
        fail(error, "libcurl could not start");
        return NULL;
    }
    struct http *http = allocate(1, sizeof *http);
    http->handle = handle;
    http->cache = arena_string(&http->arena, cache);
    return http;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    libcurl.curl_easy_cleanup(http->handle);
    arena_free(&http->arena);
    free(http);
}

void http_limit(struct http *http, struct http_limits limits)
{
    http->limits = limits;
}

void http_set_header(struct http *http, const char *line)
{
    http->header = line;
}

/* At least 1, or 0 for no limit, as libcurl wants it. */
static long milliseconds_left(const struct http *http)
{
    int64_t left = http->limits.deadline - clock_milliseconds();
    return !http->limits.deadline ? 0 : left > 1 ? left : 1;
}

long http_status(const struct http *http)
{
    return http->status;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

bool http_authorize(struct http *http, const char *url, const char *token)
{
    http->authorization = NULL;
    if (!token)
        return true;
    struct url parts = url_parse(url, &http->arena);
    if (!starts_with(parts.origin, "https:") && !is_loopback(parts.host))
        return false;
    http->trusted_origin = parts.origin;
    http->authorization = arena_format(&http->arena, "Authorization: token %.*s", (int)strcspn(token, "\r\n"), token);
    return true;
}

/* A header of the current answer, or "". The next call overwrites it. */
static const char *answer_header(const struct http *http, const char *name)
{
    struct curl_header *header = NULL;
    CURLHcode code = libcurl.curl_easy_header(http->handle, name, 0, CURLH_HEADER, -1, &header);
    return code == CURLHE_OK && strlen(header->value) < VALIDATOR_SIZE ? header->value : "";
}

static long current_status(struct http *http)
{
    long status = 0;
    libcurl.curl_easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static void start_over(struct transfer *transfer)
{
    transfer->size = 0;
    transfer->holds_all = false;
    if (transfer->body)
        text_truncate(transfer->body, 0);
    else if (ftruncate(transfer->descriptor, 0) != 0)
        transfer->answer.refusal = strerror(errno);
}

/* A server answers a request for a range with the whole file if that has changed. Only a strong ETag may guard a range.
 */
static void start_body(struct transfer *transfer, long status)
{
    struct answer *answer = &transfer->answer;
    answer->started = true;
    if (status == STATUS_PARTIAL) {
        const char *range = answer_header(transfer->http, "Content-Range");
        bool has_range = starts_with(range, "bytes ") && strchr(range, '/');
        answer->range_total = has_range ? strtoull(strchr(range, '/') + 1, NULL, 10) : 0;
        if ((has_range ? strtoull(range + strlen("bytes "), NULL, 10) : 0) != transfer->size) {
            start_over(transfer);
            answer->refusal = "the server sent another range than was asked for";
        }
        return;
    }
    start_over(transfer);
    const char *etag = answer_header(transfer->http, "ETag");
    strncpy(transfer->validator, *etag == '"' ? etag : answer_header(transfer->http, "Last-Modified"),
            VALIDATOR_SIZE - 1);
    if (!transfer->body && !write_at(transfer->state_descriptor, transfer->validator, VALIDATOR_SIZE, 0))
        answer->refusal = strerror(errno);
}

static size_t on_body(const char *data, size_t unit, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct answer *answer = &transfer->answer;
    size_t size = unit * count;
    long status = current_status(transfer->http);
    if (status != STATUS_OK && status != STATUS_PARTIAL) {
        answer->ignored_size += size;
        return answer->ignored_size < PROGRESS_STEP ? size : 0;
    }
    if (!answer->started)
        start_body(transfer, status);
    if (transfer->size + size > transfer->limit)
        answer->refusal = "it is larger than the limit for downloads";
    if (answer->refusal)
        return 0;
    if (transfer->body) {
        text_append_bytes(transfer->body, data, size);
    } else if (!write_at(transfer->descriptor, data, size, transfer->size)) {
        answer->refusal = strerror(errno);
        return 0;
    }
    transfer->size += size;
    if (transfer->size % PROGRESS_STEP < size)
        print_progress("downloading %s: %" PRIu64 " MiB", transfer->name, transfer->size >> 20);
    return size;
}

static CURLcode request(struct transfer *transfer, const char *url)
{
    struct http *http = transfer->http;
    struct arena *arena = &transfer->arena;
    const char *lines[4];
    size_t count = 0;
    if (http->header)
        lines[count++] = http->header;
    if (http->authorization && strcasecmp(url_parse(url, arena).origin, http->trusted_origin) == 0)
        lines[count++] = http->authorization;
    if (transfer->holds_all) {
        lines[count++] = arena_format(
            arena, "%s: %s", *transfer->validator == '"' ? "If-None-Match" : "If-Modified-Since", transfer->validator);
    } else if (transfer->size && !transfer->body) {
        lines[count++] = arena_format(arena, "Range: bytes=%" PRIu64 "-", transfer->size);
        if (*transfer->validator)
            lines[count++] = arena_format(arena, "If-Range: %s", transfer->validator);
    }
    struct curl_slist headers[COUNT_OF(lines)];
    for (size_t i = 0; i < count; i++)
        headers[i] = (struct curl_slist){(char *)lines[i], i + 1 < count ? &headers[i + 1] : NULL};

    __typeof__(curl_easy_setopt) *set = libcurl.curl_easy_setopt;
    set(http->handle, CURLOPT_URL, url);
    set(http->handle, CURLOPT_HTTPHEADER, count ? headers : NULL);
    set(http->handle, CURLOPT_USERAGENT, "rtdump");
    set(http->handle, CURLOPT_NOSIGNAL, 1L);
    set(http->handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    set(http->handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(http->handle, CURLOPT_LOW_SPEED_TIME,
        (long)(http->limits.stall_seconds ? http->limits.stall_seconds : MAX_STALL_SECONDS));
    set(http->handle, CURLOPT_TIMEOUT_MS, milliseconds_left(http));
    set(http->handle, CURLOPT_WRITEFUNCTION, on_body);
    set(http->handle, CURLOPT_WRITEDATA, transfer);
    transfer->answer = (struct answer){0};
    CURLcode code = libcurl.curl_easy_perform(http->handle);
    set(http->handle, CURLOPT_HTTPHEADER, NULL);
    http->status = current_status(http);
    return code;
}

enum outcome {
    DONE,
    WORTH_RETRYING,
    HOPELESS,
};

static bool is_transient(CURLcode code)
{
    return code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR ||
           code == CURLE_GOT_NOTHING || code == CURLE_OPERATION_TIMEDOUT || code == CURLE_HTTP2 ||
           code == CURLE_HTTP2_STREAM;
}

static enum outcome judge_answer(struct transfer *transfer, CURLcode code, struct error *error)
{
    long status = transfer->http->status;
    bool has_body = status == STATUS_OK || status == STATUS_PARTIAL;
    if (code == CURLE_OK && has_body && !transfer->answer.started)
        start_body(transfer, status);
    if (transfer->answer.refusal) {
        fail(error, "%s", transfer->answer.refusal);
        return status == STATUS_PARTIAL && !transfer->size ? WORTH_RETRYING : HOPELESS;
    }
    if (code != CURLE_OK && (has_body || !status)) {
        fail(error, "%s", libcurl.curl_easy_strerror(code));
        bool gives_up = code == CURLE_OPERATION_TIMEDOUT && transfer->http->limits.stall_seconds;
        return is_transient(code) && !gives_up ? WORTH_RETRYING : HOPELESS;
    }
    if (status == STATUS_PARTIAL && transfer->size < transfer->answer.range_total) {
        fail(error, "the server sent only a part of it");
        return WORTH_RETRYING;
    }
    if (has_body || (status == STATUS_NOT_MODIFIED && transfer->holds_all))
        return DONE;
    fail(error, "the server answered HTTP %ld", status);
    if (status == STATUS_BAD_RANGE)
        start_over(transfer);
    bool may_pass = status == STATUS_BAD_RANGE || status == STATUS_TIMEOUT || status == STATUS_TOO_MANY_REQUESTS ||
                    status >= STATUS_SERVER_ERROR;
    return may_pass ? WORTH_RETRYING : HOPELESS;
}

/* Redirects are followed here rather than by libcurl, so that the token goes only to the trusted origin. */
static enum outcome attempt(struct transfer *transfer, const char *url, struct error *error)
{
    struct http *http = transfer->http;
    http->status = 0;
    for (unsigned hops = 0; hops <= MAX_REDIRECTS; hops++) {
        if (!is_url(url)) {
            fail(error, "the server gave a link that is neither http nor https");
            return HOPELESS;
        }
        CURLcode code = request(transfer, url);
        char *next = NULL;
        libcurl.curl_easy_getinfo(http->handle, CURLINFO_REDIRECT_URL, &next);
        if (!next)
            return judge_answer(transfer, code, error);
        url = arena_string(&transfer->arena, next);
    }
    fail(error, "the server redirected more than %d times", MAX_REDIRECTS);
    return HOPELESS;
}

static void wait_before_retry(struct http *http, unsigned failures)
{
    curl_off_t asked = 0;
    libcurl.curl_easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &asked);
    long milliseconds = (long)FIRST_RETRY_MILLISECONDS << (failures - 1);
    if (asked > 0)
        milliseconds = 1000 * (asked < MAX_RETRY_SECONDS ? (long)asked : MAX_RETRY_SECONDS);
    if (http->limits.deadline && milliseconds > milliseconds_left(http))
        milliseconds = milliseconds_left(http);
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

/* Each retry starts from the first URL, since the signed link that it leads to soon expires. */
static bool run_transfer(struct transfer *transfer, const char *url, struct error *error)
{
    enum outcome outcome = WORTH_RETRYING;
    uint64_t most = transfer->size;
    for (unsigned attempts = 0, fruitless = 0; attempts < MAX_DOWNLOAD_ATTEMPTS; attempts++) {
        outcome = attempt(transfer, url, error);
        fruitless = transfer->size > most ? 0 : fruitless + 1;
        most = transfer->size > most ? transfer->size : most;
        if (outcome != WORTH_RETRYING || fruitless == MAX_FRUITLESS_ATTEMPTS)
            break;
        if (fruitless)
            wait_before_retry(transfer->http, fruitless);
    }
    clear_progress();
    return outcome == DONE;
}

bool http_get(struct http *http, const char *url, struct text *body, struct error *error)
{
    struct transfer transfer = {.http = http, .name = "a listing", .body = body, .limit = MAX_LISTING_SIZE};
    bool done = run_transfer(&transfer, url, error);
    arena_free(&transfer.arena);
    return done;
}

/* The caller has locked the state file. It holds the validator of the partial file if there is one, else of `path`. */
static bool download_locked(struct transfer *transfer, const char *url, const char *path, const char *partial_path,
                            struct error *error)
{
    struct stat status;
    transfer->descriptor = open(partial_path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (transfer->descriptor < 0)
        return fail(error, "cannot create %s: %s", partial_path, strerror(errno));
    transfer->size = fstat(transfer->descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
    if (pread(transfer->state_descriptor, transfer->validator, VALIDATOR_SIZE - 1, 0) <= 0)
        *transfer->validator = 0;
    transfer->holds_all = !transfer->size && *transfer->validator && path_exists(path);

    bool done = run_transfer(transfer, url, error);
    close(transfer->descriptor);
    if (!done && !transfer->holds_all)
        unlink(path); /* the old copy is outdated, and the state file now describes the new one */
    if (done && !transfer->holds_all)
        return make_parent_folders(path, error) &&
               (rename(partial_path, path) == 0 || fail(error, "cannot create %s: %s", path, strerror(errno)));
    if (!transfer->size || (transfer->may_change && !*transfer->validator))
        unlink(partial_path);
    return done;
}

bool http_download(struct http *http, const char *url, const char *path, enum freshness freshness, struct error *error)
{
    if (freshness == NEVER_CHANGES && path_exists(path))
        return true;
    struct transfer transfer = {.http = http,
                                .name = path_name(path),
                                .limit = (uint64_t)MAX_DOWNLOAD_GIB << 30,
                                .may_change = freshness == MAY_CHANGE};
    const char *partial_path =
        arena_format(&transfer.arena, "%s/partial/%016" PRIx64, http->cache, hash_string(0, path));
    transfer.state_descriptor = lock_cache_entry(arena_format(&transfer.arena, "%s.state", partial_path), error);
    bool done = false;
    if (transfer.state_descriptor >= 0) {
        /* Another run may have fetched it while we waited. */
        done = (freshness == NEVER_CHANGES && path_exists(path)) ||
               download_locked(&transfer, url, path, partial_path, error);
        close(transfer.state_descriptor);
    }
    arena_free(&transfer.arena);
    return done;
}
