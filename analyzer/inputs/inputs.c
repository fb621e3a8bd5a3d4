#include "inputs/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/budgets.h"
#include "base/progress.h"
#include "inputs/archive.h"
#include "inputs/cache.h"
#include "inputs/helix.h"
#include "inputs/sniff.h"
#include "inputs/url.h"
#include "log/console_log.h"

#define WORK_ITEMS "workitems"
#define CORRELATION_PAYLOAD "correlation-payload"

/* What the files in a folder inherit from it and from the folders above. */
struct context {
    const char *root;       /* the folder that the user named or that an archive became, or NULL */
    const char *job_folder; /* the rest is set inside a work item of runfo's layout */
    const char *work_item;
    struct input_place home;
    unsigned depth, archive_depth;
};

static const char *join(struct inputs *inputs, const char *folder, const char *name)
{
    return arena_format(&inputs->arena, "%s%s%s", folder, !*folder || ends_with(folder, "/") ? "" : "/", name);
}

/* "" for a bare name, so that paths in reports get no "./". */
static const char *parent_of(struct inputs *inputs, const char *path)
{
    return strchr(path, '/') ? dirname(arena_string(&inputs->arena, path)) : "";
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static bool list_folder(struct inputs *inputs, const char *folder, string_list *names)
{
    struct dirent **entries = NULL;
    int count = scandir(*folder ? folder : ".", &entries, is_child, alphasort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        vector_push(names, arena_string(&inputs->arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}

static struct input *add_input(struct inputs *inputs, enum input_kind kind, struct input_place place,
                               const struct context *context)
{
    struct input input = {.kind = kind, .place = place, .work_item = context->work_item, .home = context->home};
    if (!input.home.local)
        input.home = (struct input_place){parent_of(inputs, place.local), parent_of(inputs, place.shown)};
    input.named = !context->depth;
    vector_push(&inputs->list, input);
    return vector_last(&inputs->list);
}

static void add_failure(struct inputs *inputs, const char *shown, const struct context *context, const char *reason)
{
    add_input(inputs, INPUT_FAILURE, (struct input_place){shown, shown}, context)->failure =
        arena_string(&inputs->arena, reason);
}

static bool unpack(struct inputs *inputs, const char *path, const char **folder, struct error *error)
{
    const char *cache = cache_root(inputs->options.cache, &inputs->arena, error);
    *folder = NULL;
    return cache && unpack_archive(path, cache, inputs->options.unpack_limit, &inputs->arena, folder, error);
}

static void add_payload(struct inputs *inputs, const char *path, string_list *folders)
{
    struct error error;
    const char *folder;
    if (!unpack(inputs, path, &folder, &error))
        print_notice("the payload %s is incomplete: %s", path_name(path), error.message);
    if (folder)
        vector_push(folders, folder);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A job's binaries can be anywhere in its folder outside the work items. runfo may have left payloads packed. */
static void find_job_payloads(struct inputs *inputs, const char *job_folder, string_list *folders)
{
    string_list names = {0}, payloads = {0};
    const char *correlation = join(inputs, job_folder, CORRELATION_PAYLOAD);
    list_folder(inputs, correlation, &payloads);
    bool unpacked = false;
    vector_each (name, &payloads)
        unpacked |= ends_with(*name, ".dll") || is_folder(join(inputs, correlation, *name));
    vector_each (name, &payloads)
        if (!unpacked && sniff_file(join(inputs, correlation, *name)) == CONTENT_ARCHIVE)
            add_payload(inputs, join(inputs, correlation, *name), folders);
    list_folder(inputs, job_folder, &names);
    vector_each (name, &names)
        if (strcmp(*name, WORK_ITEMS) != 0)
            vector_push(folders, join(inputs, job_folder, *name));
    vector_free(&names);
    vector_free(&payloads);
}

static const char *work_item_payload(struct inputs *inputs, const char *folder, const char *work_item)
{
    return join(inputs, folder, arena_format(&inputs->arena, "%s.zip", work_item));
}

static void find_work_item_payloads(struct inputs *inputs, const struct context *context, string_list *folders)
{
    string_list names = {0};
    const char *home = context->home.local, *payload = work_item_payload(inputs, home, context->work_item);
    list_folder(inputs, home, &names);
    bool unpacked = false;
    vector_each (name, &names)
        unpacked |= ends_with(*name, ".dll");
    vector_free(&names);
    vector_push(folders, *home ? home : ".");
    if (!unpacked && path_exists(payload))
        add_payload(inputs, payload, folders);
}

static void add_dump(struct inputs *inputs, struct input_place place, const struct context *context)
{
    string_list folders = {0};
    if (context->job_folder) {
        find_work_item_payloads(inputs, context, &folders);
        uint64_t key = hash_string(0, context->job_folder);
        if (key != inputs->last_job) {
            inputs->last_job = key;
            inputs->last_job_payloads.count = 0;
            find_job_payloads(inputs, context->job_folder, &inputs->last_job_payloads);
        }
        vector_each (folder, &inputs->last_job_payloads)
            vector_push(&folders, *folder);
    } else if (context->root) {
        vector_push(&folders, context->root);
    }
    struct input *input = add_input(inputs, INPUT_DUMP, place, context);
    input->search_folders.items = arena_copy(&inputs->arena, folders.items, folders.count, sizeof *folders.items);
    input->search_folders.count = folders.count;
    vector_free(&folders);
}

static void visit(struct inputs *inputs, struct input_place place, struct context context);

static void visit_archive(struct inputs *inputs, struct input_place place, struct context context)
{
    struct error error = {"archives are nested too deeply"};
    const char *folder = NULL;
    if (context.archive_depth++ == MAX_ARCHIVE_NESTING || !unpack(inputs, place.local, &folder, &error))
        add_failure(inputs, place.shown, &context, error.message);
    context.root = folder;
    if (folder)
        visit(inputs, (struct input_place){folder, place.shown}, context);
}

/* A work item's archives are its payload and its tests' data, unless their names say otherwise. */
static bool may_hold_dumps(const char *name, const struct context *context)
{
    if (!context->work_item)
        return is_named_like_archive(name);
    bool is_payload = starts_with(name, context->work_item) && strcmp(name + strlen(context->work_item), ".zip") == 0;
    return !is_payload && (starts_with(name, "core") || strcasestr(name, "dump") || strstr(name, ".dmp"));
}

static void visit_file(struct inputs *inputs, struct input_place place, const struct context *context)
{
    const char *name = path_name(place.local);
    bool named = !context->depth;
    enum content_kind content = sniff_file(place.local);
    if (content == CONTENT_ARCHIVE) {
        if (named || may_hold_dumps(name, context))
            visit_archive(inputs, place, *context);
    } else if (content == CONTENT_OTHER && console_log_is_named(name)) {
        add_input(inputs, INPUT_LOG, place, context);
    } else if (content == CONTENT_DUMP || is_named_like_dump(name) ||
               (named && !ends_with(name, ".crashreport.json"))) {
        add_dump(inputs, place, context);
    }
}

static void visit_folder(struct inputs *inputs, struct input_place place, struct context context)
{
    string_list names = {0};
    if (context.depth++ == MAX_TRIAGE_DEPTH)
        add_failure(inputs, place.shown, &context, "folders are nested too deeply");
    else if (!list_folder(inputs, place.local, &names))
        add_failure(inputs, place.shown, &context, strerror(errno));
    bool holds_work_items = !context.work_item && strcmp(path_name(place.local), WORK_ITEMS) == 0;
    bool is_job = !context.work_item && is_folder(join(inputs, place.local, WORK_ITEMS));
    vector_each (name, &names) {
        struct input_place child = {join(inputs, place.local, *name), join(inputs, place.shown, *name)};
        struct context inner = context;
        if (holds_work_items && is_folder(child.local)) {
            inner.job_folder = parent_of(inputs, place.local);
            inner.work_item = *name;
            inner.home = child;
        }
        if (!is_job || strcmp(*name, CORRELATION_PAYLOAD) != 0)
            visit(inputs, child, inner);
    }
    vector_free(&names);
}

static void visit(struct inputs *inputs, struct input_place place, struct context context)
{
    struct stat status;
    if (stat(place.local, &status) != 0) {
        if (!context.depth || is_named_like_dump(path_name(place.local)))
            add_failure(inputs, place.shown, &context, strerror(errno));
    } else if (S_ISDIR(status.st_mode)) {
        if (map_add(&inputs->seen, status.st_ino ^ status.st_dev << 40)) /* links can form loops */
            visit_folder(inputs, place, context);
    } else if (S_ISREG(status.st_mode)) {
        if (map_add(&inputs->seen, hash_string(0, place.local)))
            visit_file(inputs, place, &context);
    } else if (!context.depth) {
        add_failure(inputs, place.shown, &context, "it is neither a regular file nor a folder");
    }
}

/* Finds the job above a path, for when the user names one work item or one file in it. */
static struct context context_of(struct inputs *inputs, struct input_place place)
{
    struct context context = {.root = is_folder(place.local) ? place.local : NULL};
    char *real_path = realpath(place.local, NULL);
    const char *path = real_path ? arena_string(&inputs->arena, real_path) : "";
    free(real_path);
    const char *shown = place.shown;
    for (; *path && strcmp(path, "/") != 0; path = parent_of(inputs, path), shown = parent_of(inputs, shown)) {
        const char *parent = parent_of(inputs, path);
        if (strcmp(path_name(parent), WORK_ITEMS) == 0 && is_folder(path)) {
            context.job_folder = parent_of(inputs, parent);
            context.work_item = path_name(path);
            context.home = (struct input_place){path, shown};
            break;
        }
    }
    return context;
}

static void add_helix(struct inputs *inputs, const struct helix_address *address, const char *cache)
{
    struct helix_copy copy = helix_fetch(inputs->http, address, cache, &inputs->arena);
    vector_each (failure, &copy.failures)
        add_failure(inputs, failure->url, &(struct context){.work_item = failure->work_item}, failure->reason);
    vector_each (item, &copy.work_items) {
        struct input_place place = {item->folder, item->files_url};
        struct context context = {.job_folder = parent_of(inputs, parent_of(inputs, item->folder)),
                                  .work_item = path_name(item->folder),
                                  .home = place};
        if (address->file) {
            const char *name = safe_relative_path(address->file, &inputs->arena);
            place = (struct input_place){join(inputs, place.local, name), join(inputs, place.shown, name)};
        }
        if (path_exists(place.local))
            visit(inputs, place, context);
        else if (!copy.failures.count)
            add_failure(inputs, place.shown, &context, "the work item has no such file");
    }
    helix_copy_free(&copy);
}

static void add_url(struct inputs *inputs, const char *url)
{
    struct arena *arena = &inputs->arena;
    struct error error;
    struct helix_address address;
    const char *shown = url_redacted(url, arena), *cache = cache_root(inputs->options.cache, arena, &error);
    if (cache && !inputs->http)
        inputs->http = http_open(cache, &error);
    if (!inputs->http) {
        add_failure(inputs, shown, &(struct context){0}, error.message);
    } else if (helix_parse_url(url, arena, &address)) {
        add_helix(inputs, &address, cache);
    } else {
        /* The query may choose the file, so it is a part of the key. */
        const char *path = arena_format(arena, "%s/downloads/%016" PRIx64 "/%s", cache, hash_string(0, url),
                                        safe_name(url_file_name(url, arena), arena));
        if (http_download(inputs->http, url, path, MAY_CHANGE, &error))
            visit(inputs, (struct input_place){path, shown}, (struct context){0});
        else
            add_failure(inputs, shown, &(struct context){0},
                        arena_format(arena, "cannot download it: %s", error.message));
    }
}

void inputs_add(struct inputs *inputs, const char *path_or_url)
{
    if (is_url(path_or_url)) {
        add_url(inputs, path_or_url);
        return;
    }
    char *path = arena_string(&inputs->arena, path_or_url);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = 0;
    struct input_place place = {path, path};
    visit(inputs, place, context_of(inputs, place));
}

const struct input *inputs_add_single_dump(struct inputs *inputs, const char *url, struct error *error)
{
    inputs_add(inputs, url);
    const struct input *dump = NULL, *failure = NULL;
    size_t count = 0;
    vector_each (input, &inputs->list) {
        count += input->kind == INPUT_DUMP;
        dump = !dump && input->kind == INPUT_DUMP ? input : dump;
        failure = !failure && input->kind == INPUT_FAILURE ? input : failure;
    }
    if (dump && count > 1)
        fail(error, "it holds %zu dumps; use rtdump triage, or name one, such as %s", count, dump->place.shown);
    else if (!count)
        fail(error, "%s", failure ? failure->failure : "it holds no dump");
    return count == 1 ? dump : NULL;
}

const char *input_shown_path(const struct input *input, const char *local_path, struct arena *arena)
{
    const struct input_place *place = &input->place, *home = &input->home;
    size_t folder_length = (size_t)(path_name(place->local) - place->local);
    const char *name = path_name(local_path);
    if ((size_t)(name - local_path) == folder_length && strncmp(local_path, place->local, folder_length) == 0)
        return arena_format(arena, "%.*s%s", (int)(path_name(place->shown) - place->shown), place->shown, name);
    return arena_format(arena, "%s%s%s", home->shown, *home->shown ? "/" : "", name);
}

string_list input_search_folders(const struct input *input, const struct file_options *files)
{
    string_list folders = {0};
    for (size_t i = 0; i < files->search_directory_count; i++)
        vector_push(&folders, files->search_directories[i]);
    vector_each (folder, &input->search_folders)
        vector_push(&folders, *folder);
    return folders;
}

void inputs_free(struct inputs *inputs)
{
    http_close(inputs->http);
    vector_free(&inputs->list);
    vector_free(&inputs->last_job_payloads);
    map_free(&inputs->seen);
    arena_free(&inputs->arena);
}
