#include "inputs/helix.h"

#include "base/json.h"
#include "base/map.h"
#include "base/progress.h"
#include "inputs/cache.h"
#include "inputs/url.h"
#include "log/console_log.h"

#define API_VERSION "2019-06-17"
#define TOKEN_VARIABLE "HELIX_ACCESS_TOKEN"

struct client {
    struct http *http;
    const struct helix_address *address;
    struct arena *arena;
    const char *job_url, *job_folder;
    json_t *job_list; /* where the payloads are */
    bool job_list_sought;
    json_t *results; /* where the files are, and what a restricted job needs to read them */
    bool results_sought;
    struct map payloads; /* those that have been tried */
    struct helix_copy copy;
};

/* The next part of a path, decoded; NULL at its end. */
static const char *take_part(const char **path, struct arena *arena)
{
    *path += strspn(*path, "/");
    size_t length = strcspn(*path, "/");
    *path += length;
    return length ? url_decode(arena_format(arena, "%.*s", (int)length, *path - length), arena) : NULL;
}

static bool take_word(const char **path, const char *word, struct arena *arena)
{
    const char *part = take_part(path, arena);
    return part && strcasecmp(part, word) == 0;
}

bool helix_parse_url(const char *url, struct arena *arena, struct helix_address *address)
{
    struct url parts = url_parse(url, arena);
    const char *api = strstr(parts.path, "/api/");
    if (!api)
        return false;
    const char *path = api + strlen("/api/");
    bool version_in_path = *path >= '0' && *path <= '9';
    if (version_in_path)
        take_part(&path, arena);
    if (!take_word(&path, "jobs", arena))
        return false;
    *address =
        (struct helix_address){.base = arena_format(arena, "%s%.*s", parts.origin, (int)(api - parts.path), parts.path),
                               .version_in_path = version_in_path,
                               .job = take_part(&path, arena)};
    if (take_word(&path, "workitems", arena))
        address->work_item = take_part(&path, arena);
    if (address->work_item && take_word(&path, "files", arena) && path[strspn(path, "/")])
        address->file = url_decode(path + 1, arena);
    const char *token = url_parameter(url, "access_token", arena);
    token = token ? token : getenv(TOKEN_VARIABLE);
    address->token = token && *token ? token : NULL;
    return address->job != NULL;
}

/* `parameter` may be "". */
static const char *route(struct client *client, const char *url, const char *parameter)
{
    const char *version = client->address->version_in_path ? "" : "api-version=" API_VERSION;
    return arena_format(client->arena, "%s%s%s%s%s", url, *parameter || *version ? "?" : "", parameter,
                        *parameter && *version ? "&" : "", version);
}

static json_t *get_json(struct client *client, const char *url, json_type type, struct error *error)
{
    struct text body = {0};
    json_t *json = NULL;
    if (http_get(client->http, url, &body, error)) {
        const char *text = text_string(&body);
        json = json_loads(starts_with(text, "\xef\xbb\xbf") ? text + 3 : text, 0, NULL);
        if (!json || json_typeof(json) != type) {
            json_decref(json);
            json = NULL;
            fail(error, "the server's answer is not the JSON that Helix sends");
        }
    }
    text_free(&body);
    return json;
}

static void add_failure(struct client *client, const char *url, const char *work_item, const struct error *error)
{
    long status = http_status(client->http);
    const char *advice = "";
    if (status == 401 || status == 403)
        advice = client->address->token ? "; check the access token" : "; an internal job needs " TOKEN_VARIABLE;
    else if (status == 404)
        advice = "; the name is wrong, or the results have expired";
    vector_push(
        &client->copy.failures,
        (struct helix_failure){url, work_item ? safe_name(work_item, client->arena) : NULL,
                               arena_format(client->arena, "cannot download it: %s%s", error->message, advice)});
}

/* A missing payload is no failure: the dump is still analysed, and its report lists the files that it lacks. */
static void fetch_payload(struct client *client, const char *url, const char *path)
{
    struct error error;
    if (!http_download(client->http, url, path, NEVER_CHANGES, &error))
        print_notice("going on without the payload %s: %s", url_redacted(url, client->arena), error.message);
}

static void fetch_job_list(struct client *client)
{
    client->job_list_sought = true;
    struct error error = {"an internal job shows it only with " TOKEN_VARIABLE};
    const char *details_url = route(client, arena_format(client->arena, "%s/details", client->job_url), "");
    json_t *details = get_json(client, details_url, JSON_OBJECT, &error);
    const char *url = json_text_member(details, "JobList");
    client->job_list = url ? get_json(client, url, JSON_ARRAY, &error) : NULL;
    if (!client->job_list)
        print_notice("going on without the list of payloads: %s", error.message);
    json_decref(details);
}

static void fetch_correlation_payloads(struct client *client, json_t *entry)
{
    const char *url;
    json_t *destination;
    json_object_foreach (json_object_get(entry, "CorrelationPayloadUrisWithDestinations"), url, destination) {
        /* Two payloads may have one name. */
        uint64_t hash = hash_string(0, url_redacted(url, client->arena));
        if (map_add(&client->payloads, hash))
            fetch_payload(client, url,
                          arena_format(client->arena, "%s/correlation-payload/%08x-%s", client->job_folder,
                                       (unsigned)hash, safe_name(url_file_name(url, client->arena), client->arena)));
    }
}

static void fetch_payloads(struct client *client, const char *work_item, const char *folder)
{
    if (!client->job_list_sought)
        fetch_job_list(client);
    size_t index;
    json_t *entry;
    json_array_foreach(client->job_list, index, entry)
    {
        const char *name = json_text_member(entry, "WorkItemId"), *url = json_text_member(entry, "PayloadUri");
        if (!name || strcmp(name, work_item) != 0)
            continue;
        fetch_correlation_payloads(client, entry);
        if (url)
            fetch_payload(client, url, arena_format(client->arena, "%s/%s.zip", folder, path_name(folder)));
    }
}

/* A dump can have any name, so every file is fetched except those whose ending shows that they are no dump. */
static bool is_wanted(const struct helix_address *address, const char *name)
{
    static const char *const endings[] = {".xml",    ".trx", ".md",       ".html", ".json",
                                          ".binlog", ".png", ".nettrace", ".etl"};
    if (console_log_is_named(name) || ends_with(name, ".crashreport.json"))
        return true;
    if (address->file)
        return strcmp(name, address->file) == 0;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(name, endings[i]))
            return false;
    return true;
}

/*
 * The files of a restricted job are read with a signature from its /results route, in place of the link's own query. It
 * is a secret of that storage, so a link to another host does not get it.
 */
static const char *signed_link(struct client *client, const char *link)
{
    struct arena *arena = client->arena;
    if (!client->results_sought)
        client->results =
            get_json(client, route(client, arena_format(arena, "%s/results", client->job_url), ""), JSON_OBJECT, NULL);
    client->results_sought = true;
    const char *signature = json_text_member(client->results, "ResultsUriRSAS");
    const char *storage = json_text_member(client->results, "ResultsUri");
    if (!signature || (storage && strcasecmp(url_parse(storage, arena).origin, url_parse(link, arena).origin) != 0))
        return link;
    return arena_format(arena, "%.*s?%s", (int)strcspn(link, "?#"), link, signature + (*signature == '?'));
}

static const char *file_url(struct client *client, const struct helix_work_item *place, const char *name)
{
    return arena_format(client->arena, "%s/%s", place->files_url, safe_relative_path(name, client->arena));
}

static void add_skipped(struct client *client, const char *url, const char *reason)
{
    vector_push(&client->copy.skipped, (struct helix_failure){url, NULL, reason});
}

static bool fetch_file(struct client *client, const char *work_item, const struct helix_work_item *place,
                       const char *name, const char *url)
{
    struct error error = {"Helix lists it without a link"};
    const char *path = arena_format(client->arena, "%s/%s", place->folder, safe_relative_path(name, client->arena));
    if (url && http_download(client->http, signed_link(client, url), path, NEVER_CHANGES, &error))
        return true;
    add_failure(client, file_url(client, place, name), work_item, &error);
    return false;
}

/* Uses the /files route. The links in a work item's details lack subfolders, so two files can get the same link. */
static void fetch_work_item(struct client *client, const char *name)
{
    struct arena *arena = client->arena;
    const char *url = arena_format(arena, "%s/workitems/%s", client->job_url, url_encode(name, arena));
    struct helix_work_item place = {arena_format(arena, "%s/workitems/%s", client->job_folder, safe_name(name, arena)),
                                    arena_format(arena, "%s/files", url)};
    struct error error;
    json_t *files = get_json(client, route(client, place.files_url, "latestOnly=true"), JSON_ARRAY, &error), *file;
    if (!files) {
        add_failure(client, url, name, &error);
        return;
    }
    bool has_console = false, may_have_dump = false;
    size_t index;
    json_array_foreach(files, index, file)
    {
        const char *file_name = json_text_member(file, "Name"), *link = json_text_member(file, "Link");
        if (!file_name)
            continue;
        if (!is_wanted(client->address, file_name)) {
            if (!client->address->file)
                add_skipped(client, file_url(client, &place, file_name),
                            "not downloaded, since its ending is no dump's");
            continue;
        }
        has_console |= starts_with(path_name(file_name), "console.") && ends_with(file_name, ".log");
        may_have_dump |= fetch_file(client, name, &place, file_name, link) && !console_log_is_named(file_name) &&
                         !ends_with(file_name, ".json");
    }
    json_decref(files);
    const char *console_url = arena_format(arena, "%s/console", url);
    if (!has_console &&
        !http_download(client->http, route(client, console_url, ""),
                       arena_format(arena, "%s/console.log", place.folder), NEVER_CHANGES, &error) &&
        http_status(client->http) != 404)
        add_failure(client, console_url, name, &error);
    if (may_have_dump)
        fetch_payloads(client, name, place.folder);
    if (path_exists(place.folder))
        vector_push(&client->copy.work_items, place);
}

static bool is_unfinished(const char *state)
{
    return state && (!strcmp(state, "Unscheduled") || !strcmp(state, "Waiting") || !strcmp(state, "Running"));
}

/* Work items that passed are fetched too: the test script hides the crash of a child process. */
static void fetch_job(struct client *client)
{
    struct error error;
    const char *url = route(client, arena_format(client->arena, "%s/workitems", client->job_url), "");
    json_t *items = get_json(client, url, JSON_ARRAY, &error), *item;
    if (!items)
        add_failure(client, client->job_url, NULL, &error);
    size_t index;
    json_array_foreach(items, index, item)
    {
        const char *name = json_text_member(item, "Name");
        if (!name || strcmp(name, "HelixController Work Queueing") == 0)
            continue;
        print_progress("work item %zu of %zu: %s", index + 1, json_array_size(items), name);
        if (is_unfinished(json_text_member(item, "State")))
            add_skipped(
                client,
                arena_format(client->arena, "%s/workitems/%s", client->job_url, url_encode(name, client->arena)),
                "a work item that Helix has not finished");
        else
            fetch_work_item(client, name);
    }
    json_decref(items);
    clear_progress();
}

struct helix_copy helix_fetch(struct http *http, const struct helix_address *address, const char *cache,
                              struct arena *arena)
{
    struct client client = {
        .http = http,
        .address = address,
        .arena = arena,
        .job_url = arena_format(arena, "%s/api/%sjobs/%s", address->base,
                                address->version_in_path ? API_VERSION "/" : "", url_encode(address->job, arena)),
        .job_folder = arena_format(arena, "%s/helix/%s/%s", cache, safe_name(strchr(address->base, ':') + 3, arena),
                                   safe_name(address->job, arena)),
    };
    if (!http_authorize(http, address->base, address->token))
        print_notice("the access token is not sent, because %s is not https", address->base);
    if (address->work_item)
        fetch_work_item(&client, address->work_item);
    else
        fetch_job(&client);
    http_authorize(http, NULL, NULL);
    json_decref(client.job_list);
    json_decref(client.results);
    map_free(&client.payloads);
    return client.copy;
}

void helix_copy_free(struct helix_copy *copy)
{
    vector_free(&copy->work_items);
    vector_free(&copy->failures);
    vector_free(&copy->skipped);
}
