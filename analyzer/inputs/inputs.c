#include "inputs/inputs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/budgets.h"
#include "base/progress.h"
#include "dump/unpack.h"
#include "inputs/cache.h"
#include "inputs/helix.h"
#include "inputs/paths.h"
#include "inputs/payloads.h"
#include "inputs/sniff.h"
#include "inputs/url.h"
#include "log/console_log.h"

/* What the files in a folder inherit from it and from the folders above. */
struct context {
    struct search_root *root; /* or NULL */
    const char *job_folder;   /* the rest is set inside a work item of runfo's layout */
    const char *work_item;
    struct input_place home;
    unsigned depth, archive_depth;
};

static struct input *add_input(struct inputs *inputs, enum input_kind kind, struct input_place place,
                               const struct context *context)
{
    struct input input = {.kind = kind, .place = place, .work_item = context->work_item, .home = context->home};
    if (!input.home.local)
        input.home =
            (struct input_place){path_parent(&inputs->arena, place.local), path_parent(&inputs->arena, place.shown)};
    input.named = !context->depth;
    vector_push(&inputs->list, input);
    return vector_last(&inputs->list);
}

static void add_failure(struct inputs *inputs, const char *shown, const struct context *context, const char *reason)
{
    add_input(inputs, INPUT_FAILURE, (struct input_place){shown, shown}, context)->reason =
        arena_string(&inputs->arena, reason);
}

static void add_skipped(struct inputs *inputs, const char *shown, const struct context *context, const char *reason)
{
    add_input(inputs, INPUT_SKIPPED, (struct input_place){shown, shown}, context)->reason = reason;
}

static void add_dump(struct inputs *inputs, struct input_place place, const struct context *context)
{
    string_list folders = {0};
    if (context->job_folder)
        folders = find_payloads(inputs, context->job_folder, context->home.local, context->work_item);
    struct input *input = add_input(inputs, INPUT_DUMP, place, context);
    input->root = context->job_folder ? NULL : context->root;
    input->payloads.items = arena_copy(&inputs->arena, folders.items, folders.count, sizeof *folders.items);
    input->payloads.count = folders.count;
    vector_free(&folders);
}

static struct search_root *add_root(struct inputs *inputs, const char *folder)
{
    struct search_root *root = arena_new(&inputs->arena, struct search_root);
    root->path = folder;
    vector_push(&inputs->roots, root);
    return root;
}

static void visit(struct inputs *inputs, struct input_place place, struct context context);

static void visit_archive(struct inputs *inputs, struct input_place place, struct context context)
{
    struct error error = {"archives are nested too deeply"};
    const char *folder = NULL;
    if (context.archive_depth++ == MAX_ARCHIVE_NESTING || !inputs_unpack(inputs, place.local, &folder, &error))
        add_failure(inputs, place.shown, &context, error.message);
    if (!folder)
        return;
    context.root = add_root(inputs, folder);
    visit(inputs, (struct input_place){folder, place.shown}, context);
}

/* A work item's archives are its payload and its tests' data, unless their names say otherwise. */
static bool may_hold_dumps(const char *name, const struct context *context)
{
    bool names_dumps = starts_with(name, "core") || strcasestr(name, "dump") || strcasestr(name, ".dmp");
    if (!context->work_item)
        return names_dumps || is_named_like_archive(name);
    bool is_payload = starts_with(name, context->work_item) && strcmp(name + strlen(context->work_item), ".zip") == 0;
    return !is_payload && names_dumps;
}

/* A file that cannot be read goes on as a dump or a log, and opening it then gives the cause. */
static void visit_file(struct inputs *inputs, struct input_place place, const struct context *context)
{
    const char *name = path_name(place.local);
    bool named = !context->depth, is_crash_report = ends_with(name, ".crashreport.json");
    enum content_kind content = sniff_file(place.local);
    bool may_be_text = content == CONTENT_OTHER || content == CONTENT_UNREADABLE;
    if (content == CONTENT_ARCHIVE && (named || may_hold_dumps(name, context)))
        visit_archive(inputs, place, *context);
    else if (content == CONTENT_ARCHIVE)
        add_skipped(inputs, place.shown, context, "an archive that is not named like one of dumps; name it to open it");
    else if (may_be_text && console_log_is_named(name))
        add_input(inputs, INPUT_LOG, place, context);
    else if (content == CONTENT_DUMP || content == CONTENT_UNREADABLE || is_named_like_dump(name))
        add_dump(inputs, place, context);
    else if (is_crash_report)
        add_skipped(inputs, place.shown, context, "a crash report without its dump");
    else if (named)
        add_input(inputs, may_be_text ? INPUT_LOG : INPUT_DUMP, place, context);
    else if (content != CONTENT_BINARY)
        add_skipped(inputs, place.shown, context, "no dump, and not named like a log");
    else if (context->root)
        vector_push(&context->root->binaries, place.local);
}

static bool is_dump_or_archive(struct bytes start)
{
    return sniff_plain(start) == CONTENT_DUMP || sniff_plain(start) == CONTENT_ARCHIVE;
}

/* The copy has no name, but workers inherit its descriptor and can open it through /proc. */
static void visit_pipe(struct inputs *inputs, const char *path)
{
    struct error error;
    struct unpack_rules rules = {inputs->options.takes_logs ? NULL : is_dump_or_archive, MAX_UNPACKED_GIB};
    int copy = drain_pipe(path, &rules, &error);
    if (copy < 0)
        add_failure(inputs, path, &(struct context){0}, error.message);
    else
        visit_file(inputs, (struct input_place){arena_format(&inputs->arena, "/proc/self/fd/%d", copy), path},
                   &(struct context){0});
}

static void visit_folder(struct inputs *inputs, struct input_place place, struct context context)
{
    string_list names = {0};
    if (context.depth++ == MAX_TRIAGE_DEPTH)
        add_failure(inputs, place.shown, &context, "folders are nested too deeply");
    else if (!list_folder(&inputs->arena, place.local, &names))
        add_failure(inputs, place.shown, &context, strerror(errno));
    bool holds_work_items = !context.work_item && strcmp(path_name(place.local), WORK_ITEMS) == 0;
    bool is_job = !context.work_item && is_folder(path_join(&inputs->arena, place.local, WORK_ITEMS));
    vector_each (name, &names) {
        struct input_place child = {path_join(&inputs->arena, place.local, *name),
                                    path_join(&inputs->arena, place.shown, *name)};
        struct context inner = context;
        if (holds_work_items && is_folder(child.local)) {
            inner.job_folder = path_parent(&inputs->arena, place.local);
            inner.work_item = *name;
            inner.home = child;
        }
        if (!is_job || strcmp(*name, CORRELATION_PAYLOAD) != 0)
            visit(inputs, child, inner);
        else if (context.root)
            vector_push(&context.root->folders, child.local);
    }
    vector_free(&names);
}

static void visit(struct inputs *inputs, struct input_place place, struct context context)
{
    struct stat status;
    if (stat(place.local, &status) != 0) {
        bool leads_nowhere = errno == ENOENT || errno == ELOOP;
        if (!leads_nowhere || !context.depth || is_named_like_dump(path_name(place.local)))
            add_failure(inputs, place.shown, &context, strerror(errno));
        else
            add_skipped(inputs, place.shown, &context, "a link that leads nowhere");
    } else if (S_ISDIR(status.st_mode)) {
        if (map_add(&inputs->seen, status.st_ino ^ status.st_dev << 40)) /* links can form loops */
            visit_folder(inputs, place, context);
        else if (context.root)
            vector_push(&context.root->folders, place.local);
    } else if (S_ISREG(status.st_mode)) {
        if (map_add(&inputs->seen, hash_string(0, place.local)))
            visit_file(inputs, place, &context);
    } else if (!context.depth) {
        add_failure(inputs, place.shown, &context, "it is no regular file, folder or pipe");
    } else {
        add_skipped(inputs, place.shown, &context, "not a regular file");
    }
}

/* Finds the job above a path, for when the user names one work item or one file in it. */
static struct context context_of(struct inputs *inputs, struct input_place place)
{
    struct context context = {.root = is_folder(place.local) ? add_root(inputs, place.local) : NULL};
    char *real_path = realpath(place.local, NULL);
    const char *path = real_path ? arena_string(&inputs->arena, real_path) : "";
    free(real_path);
    const char *shown = place.shown;
    for (; *path && strcmp(path, "/") != 0;
         path = path_parent(&inputs->arena, path), shown = path_parent(&inputs->arena, shown)) {
        const char *parent = path_parent(&inputs->arena, path);
        if (strcmp(path_name(parent), WORK_ITEMS) == 0 && is_folder(path)) {
            context.job_folder = path_parent(&inputs->arena, parent);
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
    vector_each (skipped, &copy.skipped)
        add_skipped(inputs, skipped->url, &(struct context){0}, skipped->reason);
    vector_each (item, &copy.work_items) {
        struct input_place place = {item->folder, item->files_url};
        struct context context = {.job_folder = path_parent(&inputs->arena, path_parent(&inputs->arena, item->folder)),
                                  .work_item = path_name(item->folder),
                                  .home = place};
        if (address->file) {
            const char *name = safe_relative_path(address->file, &inputs->arena);
            place = (struct input_place){path_join(&inputs->arena, place.local, name),
                                         path_join(&inputs->arena, place.shown, name)};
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
    if (is_pipe(path_or_url)) {
        visit_pipe(inputs, path_or_url);
        return;
    }
    char *path = arena_string(&inputs->arena, path_or_url);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = 0;
    struct input_place place = {path, path};
    visit(inputs, place, context_of(inputs, place));
}

const struct input *inputs_add_single_dump(struct inputs *inputs, const char *path_or_url, struct error *error)
{
    size_t first = inputs->list.count, count = 0;
    map_free(&inputs->seen); /* a command may name one archive twice */
    inputs_add(inputs, path_or_url);
    const struct input *dump = NULL, *failure = NULL;
    for (size_t i = first; i < inputs->list.count; i++) {
        const struct input *input = &inputs->list.items[i];
        bool is_dump = input->kind == INPUT_DUMP || (input->kind == INPUT_LOG && input->named);
        count += is_dump;
        dump = !dump && is_dump ? input : dump;
        failure = !failure && input->kind == INPUT_FAILURE ? input : failure;
    }
    if (dump && count > 1)
        fail(error, "it holds %zu dumps, such as %s; rtdump triage reads them all", count, dump->place.shown);
    else if (!count)
        fail(error, "%s", failure ? failure->reason : "it holds no dump; rtdump triage reads its logs");
    else if (failure)
        print_notice("%s: %s", failure->place.shown, failure->reason);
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

struct file_options input_file_options(const struct input *input, struct file_options files, struct arena *arena)
{
    string_list folders = {0};
    for (size_t i = 0; i < files.search_directory_count; i++)
        vector_push(&folders, files.search_directories[i]);
    vector_each (folder, &input->payloads)
        vector_push(&folders, *folder);
    if (input->root) {
        vector_each (folder, &input->root->folders)
            vector_push(&folders, *folder);
        files.search_files = &input->root->binaries;
    }
    files.search_directories = arena_copy(arena, folders.items, folders.count, sizeof *folders.items);
    files.search_directory_count = folders.count;
    vector_free(&folders);
    return files;
}

void inputs_free(struct inputs *inputs)
{
    http_close(inputs->http);
    vector_each (root, &inputs->roots) {
        vector_free(&(*root)->binaries);
        vector_free(&(*root)->folders);
    }
    vector_free(&inputs->roots);
    vector_free(&inputs->list);
    vector_free(&inputs->last_job_payloads);
    map_free(&inputs->seen);
    arena_free(&inputs->arena);
}
