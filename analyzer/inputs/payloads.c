#include "inputs/payloads.h"

#include "base/progress.h"
#include "inputs/archive.h"
#include "inputs/cache.h"
#include "inputs/paths.h"
#include "inputs/sniff.h"

bool inputs_unpack(struct inputs *inputs, const char *path, const char **folder, struct error *error)
{
    const char *cache = cache_root(inputs->options.cache, &inputs->arena, error);
    *folder = NULL;
    return cache && unpack_archive(path, cache, inputs->options.unpack_limit, &inputs->arena, folder, error);
}

static void add_payload(struct inputs *inputs, const char *path, string_list *folders)
{
    struct error error;
    const char *folder;
    if (!inputs_unpack(inputs, path, &folder, &error))
        print_notice("the payload %s is incomplete: %s", path_name(path), error.message);
    if (folder)
        vector_push(folders, folder);
}

/* A job's binaries can be anywhere in its folder outside the work items. runfo may have left payloads packed. */
static void find_job_payloads(struct inputs *inputs, const char *job_folder, string_list *folders)
{
    string_list names = {0}, payloads = {0};
    const char *correlation = path_join(&inputs->arena, job_folder, CORRELATION_PAYLOAD);
    list_folder(&inputs->arena, correlation, &payloads);
    bool unpacked = false;
    vector_each (name, &payloads)
        unpacked |= ends_with(*name, ".dll") || is_folder(path_join(&inputs->arena, correlation, *name));
    vector_each (name, &payloads)
        if (!unpacked && sniff_file(path_join(&inputs->arena, correlation, *name)) == CONTENT_ARCHIVE)
            add_payload(inputs, path_join(&inputs->arena, correlation, *name), folders);
    list_folder(&inputs->arena, job_folder, &names);
    vector_each (name, &names)
        if (strcmp(*name, WORK_ITEMS) != 0)
            vector_push(folders, path_join(&inputs->arena, job_folder, *name));
    vector_free(&names);
    vector_free(&payloads);
}

static const char *work_item_payload(struct inputs *inputs, const char *folder, const char *work_item)
{
    return path_join(&inputs->arena, folder, arena_format(&inputs->arena, "%s.zip", work_item));
}

static void find_work_item_payloads(struct inputs *inputs, const char *home, const char *work_item,
                                    string_list *folders)
{
    string_list names = {0};
    const char *payload = work_item_payload(inputs, home, work_item);
    list_folder(&inputs->arena, home, &names);
    bool unpacked = false;
    vector_each (name, &names)
        unpacked |= ends_with(*name, ".dll");
    vector_free(&names);
    vector_push(folders, *home ? home : ".");
    if (!unpacked && path_exists(payload))
        add_payload(inputs, payload, folders);
}

string_list find_payloads(struct inputs *inputs, const char *job_folder, const char *home, const char *work_item)
{
    string_list folders = {0};
    find_work_item_payloads(inputs, home, work_item, &folders);
    uint64_t key = hash_string(0, job_folder);
    if (key != inputs->last_job) {
        inputs->last_job = key;
        inputs->last_job_payloads.count = 0;
        find_job_payloads(inputs, job_folder, &inputs->last_job_payloads);
    }
    vector_each (folder, &inputs->last_job_payloads)
        vector_push(&folders, *folder);
    return folders;
}
