#include "inputs/symbol_server.h"

#include <ctype.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/budgets.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/progress.h"
#include "inputs/cache.h"
#include "inputs/url.h"

enum {
    BUILD_ID_DIGITS = 40, /* a shorter id is padded with zeros in a key */
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
};

static const struct key_form {
    const char *fixed_name; /* symbols are filed under one name */
    const char *prefix, *suffix;
    const char *debuginfod_kind;
} key_forms[] = {
    [FILE_KIND_ELF] = {NULL, "elf-buildid-", "", "executable"},
    [FILE_KIND_ELF_SYMBOLS] = {"_.debug", "elf-buildid-sym-", "", "debuginfo"},
    [FILE_KIND_MACHO] = {NULL, "mach-uuid-", "", NULL},
    [FILE_KIND_MACHO_SYMBOLS] = {"_.dwarf", "mach-uuid-sym-", "", NULL},
    [FILE_KIND_PE] = {NULL, "", "", NULL},
    [FILE_KIND_PDB] = {NULL, "", "FFFFFFFF", NULL},
    [FILE_KIND_NATIVE_PDB] = {NULL, "", "", NULL},
};

/* The name is a dump's, so it is made harmless both in a URL and in a path. */
static const char *key_name(const struct file_request *request, struct arena *arena)
{
    const char *fixed_name = key_forms[request->kind].fixed_name;
    char *name = arena_string(arena, fixed_name ? fixed_name : path_name(request->name));
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return safe_name(name, arena);
}

static const char *key_identity(const struct file_request *request, struct arena *arena)
{
    const struct key_form *form = &key_forms[request->kind];
    int padding = form->debuginfod_kind ? BUILD_ID_DIGITS - (int)strlen(request->identity) : 0;
    return arena_format(arena, "%s%s%.*d%s", form->prefix, request->identity, padding > 0 ? padding : 0, 0,
                        form->suffix);
}

/* NULL when the protocol has no such files. A query in the server's URL, such as a signature, stays at the end. */
static const char *file_url(const struct symbol_server *server, const struct file_request *request, struct arena *arena)
{
    const char *kind = key_forms[request->kind].debuginfod_kind, *name = url_encode(key_name(request, arena), arena);
    if (server->protocol == SERVER_DEBUGINFOD && !kind)
        return NULL;
    const char *key = server->protocol == SERVER_DEBUGINFOD
                          ? arena_format(arena, "buildid/%s/%s", request->identity, kind)
                          : arena_format(arena, "%s/%s/%s", name, key_identity(request, arena), name);
    size_t length = strcspn(server->url, "?");
    return arena_format(arena, "%.*s%s%s%s", (int)length, server->url, server->url[length - 1] == '/' ? "" : "/", key,
                        server->url + length);
}

/* A file that is not the wanted one leaves the cache. */
static bool keep_if_verified(const char *path, const struct file_request *request)
{
    struct bytes contents;
    char identity[64];
    if (!file_map(path, &contents, NULL))
        return false;
    bool verified = request->judge(request->context, contents, identity) == FILE_VERIFIED;
    file_unmap(&contents);
    if (!verified)
        unlink(path);
    return verified;
}

static bool download(struct symbol_servers *servers, const char *url, const struct file_request *request,
                     const char *path, struct error *error)
{
    int64_t start = clock_milliseconds();
    int64_t deadline = servers->allowance_ms ? start + servers->allowance_ms - servers->spent_ms : 0;
    http_limit(servers->http, (struct http_limits){MAX_SYMBOL_STALL_SECONDS, deadline});
    /* NuGet's server refuses a request for a PDB without it. */
    http_set_header(servers->http,
                    request->checksum ? arena_format(&servers->arena, "SymbolChecksum: %s", request->checksum) : NULL);
    bool downloaded = http_download(servers->http, url, path, NEVER_CHANGES, error);
    servers->spent_ms += clock_milliseconds() - start;
    return downloaded;
}

static bool ask_server(struct symbol_servers *servers, struct symbol_server *server, const struct file_request *request,
                       const char *path)
{
    const char *url = file_url(server, request, &servers->arena);
    if (!url)
        return false;
    if (*server->unreachable || (servers->allowance_ms && servers->spent_ms >= servers->allowance_ms)) {
        servers->went_without = true;
        return false;
    }
    struct error error;
    const char *shown = url_redacted(server->url, &servers->arena), *name = path_name(request->name);
    bool is_first = !servers->spent_ms;
    if (download(servers, url, request, path, &error)) {
        if (keep_if_verified(path, request))
            return true;
        print_notice("%s sent a %s of another build, which is not used", shown, name);
        return false;
    }
    long status = http_status(servers->http);
    if (status == STATUS_NOT_FOUND)
        return false;
    servers->went_without = true;
    /* A server is not given up for refusing one file, nor because this dump's time for downloads ran out. */
    bool out_of_time = servers->allowance_ms && servers->spent_ms >= servers->allowance_ms;
    if (status == STATUS_FORBIDDEN || (out_of_time && (status || !is_first)))
        print_notice("going on without %s from %s: %s", name, shown, error.message);
    else if (!atomic_exchange(server->unreachable, true))
        print_notice("going on without %s: %s", shown, error.message);
    return false;
}

bool symbol_servers_add(struct symbol_servers *servers, const char *url, enum server_protocol protocol,
                        struct error *error)
{
    if (!is_url(url))
        return fail(error, "a server's address must begin with http:// or https://");
    atomic_bool *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail(error, "%s", strerror(errno));
    vector_push(&servers->list, (struct symbol_server){url, protocol, shared});
    return true;
}

static void forget_servers(struct symbol_servers *servers)
{
    vector_each (server, &servers->list)
        munmap(server->unreachable, sizeof *server->unreachable);
    vector_free(&servers->list);
}

const char *symbol_servers_download(void *context, const struct file_request *request)
{
    struct symbol_servers *servers = context;
    struct arena *arena = &servers->arena;
    if (!servers->list.count || request->identity[strspn(request->identity, "0123456789abcdefABCDEF")])
        return NULL;
    struct error error;
    const char *cache = cache_root(servers->cache, arena, &error), *name = key_name(request, arena);
    const char *path =
        cache ? arena_format(arena, "%s/symbols/%s/%s/%s", cache, name, key_identity(request, arena), name) : NULL;
    if (path && keep_if_verified(path, request))
        return path;
    if (cache && !servers->http)
        servers->http = http_open(cache, &error);
    if (!path || !servers->http) {
        print_notice("going on without symbol servers: %s", error.message);
        servers->went_without = true;
        forget_servers(servers);
        return NULL;
    }
    vector_each (server, &servers->list)
        if (ask_server(servers, server, request, path))
            return path;
    return NULL;
}

void symbol_servers_free(struct symbol_servers *servers)
{
    http_close(servers->http);
    forget_servers(servers);
    arena_free(&servers->arena);
}
