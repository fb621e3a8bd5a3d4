#include "inputs/input_log.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

#include "inputs/cache.h"
#include "inputs/paths.h"
#include "inputs/sniff.h"
#include "log/console_log.h"
#include "log/log_file.h"

struct indexed_log {
    const char *path;
    uint64_t identity;
    struct indexed_log *next;
};

/* Of the first `length` bytes of a path. */
static uint64_t hash_start(const char *path, size_t length)
{
    struct text start = {0};
    text_append_bytes(&start, path, length);
    uint64_t hash = hash_string(0, text_string(&start));
    text_free(&start);
    return hash;
}

static size_t folder_length(const char *path)
{
    return (size_t)(path_name(path) - path);
}

static uint64_t process_key(const char *path, uint64_t pid, bool dying)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%c%" PRIu64, dying ? '+' : '-', pid);
    return hash_string(hash_start(path, folder_length(path)), digits);
}

bool log_index_add_folder(struct log_index *index, const char *path)
{
    return map_add(&index->folders, hash_start(path, folder_length(path)));
}

bool log_index_has_folder(const struct log_index *index, const char *path)
{
    return map_has(&index->folders, hash_start(path, folder_length(path)));
}

static void add_under(struct log_index *index, uint64_t key, struct indexed_log log)
{
    log.next = map_get(&index->logs, key);
    map_put(&index->logs, key, arena_copy(&index->arena, &log, 1, sizeof log));
}

void log_index_add(struct log_index *index, const char *log_path, const address_list *named, const address_list *dying)
{
    size_t stem = log_name_stem(path_name(log_path));
    if (!stem)
        return;
    struct indexed_log log = {log_path, hash_file_identity(0, log_path), NULL};
    add_under(index, hash_start(log_path, folder_length(log_path) + stem), log);
    vector_each (pid, named)
        add_under(index, process_key(log_path, *pid, false), log);
    vector_each (pid, dying)
        add_under(index, process_key(log_path, *pid, true), log);
}

struct candidates {
    string_list likely;   /* named after the dump, or with the process's death */
    string_list mentions; /* name the process */
    uint64_t hash;        /* of all those files, in any order */
};

static uint64_t collect(const struct log_index *index, uint64_t key, string_list *paths)
{
    uint64_t hash = 0;
    for (const struct indexed_log *log = map_get(&index->logs, key); log; log = log->next) {
        vector_push(paths, log->path);
        hash += log->identity;
    }
    return hash;
}

static struct candidates find_candidates(const struct log_index *index, const char *dump_path, uint64_t pid)
{
    struct candidates found = {0};
    found.hash += collect(index, process_key(dump_path, pid, false), &found.mentions);
    found.hash += collect(index, process_key(dump_path, pid, true), &found.likely);
    for (size_t end = folder_length(dump_path), length = strlen(dump_path); end <= length; end++)
        if (end == length || dump_path[end] == '.')
            found.hash += collect(index, hash_start(dump_path, end), &found.likely);
    return found;
}

static void candidates_free(struct candidates *candidates)
{
    vector_free(&candidates->likely);
    vector_free(&candidates->mentions);
}

/* Where the dump would be if it lay at the top of its work item. */
static const char *path_at_home(const struct input *input, struct arena *arena)
{
    return input->work_item ? path_join(arena, input->home.local, path_name(input->place.local)) : input->place.local;
}

uint64_t log_index_hash(const struct log_index *index, const struct input *input, uint64_t pid)
{
    struct arena arena = {0};
    const char *places[] = {input->place.local, path_at_home(input, &arena)};
    uint64_t hash = 0;
    for (size_t i = 0; i < (input->work_item ? 2 : 1); i++) {
        struct candidates candidates = find_candidates(index, places[i], pid);
        hash += candidates.hash;
        candidates_free(&candidates);
    }
    arena_free(&arena);
    return hash;
}

void log_index_free(struct log_index *index)
{
    map_free(&index->folders);
    map_free(&index->logs);
    arena_free(&index->arena);
}

/* Logs that only name a pid are all as good, so the one whose name is nearest to the dump's is tried alone first. */
static bool choose_among_mentions(const string_list *paths, const char *dump_path, uint64_t pid,
                                  struct console_log *log)
{
    const char *nearest = NULL;
    size_t most = 0;
    vector_each (path, paths) {
        size_t shared = 0;
        while (dump_path[shared] && dump_path[shared] == (*path)[shared])
            shared++;
        if (!nearest || shared > most || (shared == most && strcmp(*path, nearest) < 0)) {
            nearest = *path;
            most = shared;
        }
    }
    return nearest && (console_log_choose(log, &(string_list){&nearest, 1, 1}, dump_path, pid) ||
                       console_log_choose(log, paths, dump_path, pid));
}

static bool choose_indexed(const struct log_index *index, const char *dump_path, uint64_t pid, struct console_log *log)
{
    struct candidates candidates = find_candidates(index, dump_path, pid);
    bool found = console_log_choose(log, &candidates.likely, dump_path, pid) ||
                 choose_among_mentions(&candidates.mentions, dump_path, pid, log);
    candidates_free(&candidates);
    return found;
}

static const char *log_beside(const struct log_index *index, const char *dump_path, uint64_t pid, struct arena *arena)
{
    struct console_log log = {0};
    bool found = log_index_has_folder(index, dump_path) ? choose_indexed(index, dump_path, pid, &log)
                                                        : console_log_find(&log, dump_path, pid);
    const char *path = found ? arena_string(arena, log.path) : NULL;
    console_log_free(&log);
    return path;
}

/* When the kernel writes the core, nothing in the log need name the process. */
static const char *log_of_only_dump(const char *folder, struct arena *arena)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return NULL;
    const char *path = NULL;
    unsigned dumps = 0, logs = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        dumps += is_named_like_dump(entry->d_name);
        if (starts_with(entry->d_name, "console") && console_log_is_named(entry->d_name) && !logs++)
            path = arena_format(arena, "%s/%s", folder, entry->d_name);
    }
    closedir(directory);
    struct console_log log = {0};
    bool fits = dumps <= 1 && logs == 1 && console_log_read(&log, path, NULL) && !log.pids.count;
    console_log_free(&log);
    return fits ? path : NULL;
}

const char *find_input_log(const struct log_index *index, const struct input *input, uint64_t pid, struct arena *arena)
{
    const char *path = log_beside(index, input->place.local, pid, arena), *at_home = path_at_home(input, arena);
    if (!path && strcmp(at_home, input->place.local) != 0)
        path = log_beside(index, at_home, pid, arena);
    return path || !input->work_item ? path : log_of_only_dump(input->home.local, arena);
}
