/* Reading a log's file, and finding the one that belongs to a dump. */
#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/budgets.h"
#include "base/encoding.h"
#include "base/file.h"
#include "dump/unpack.h"
#include "log/console_log.h"
#include "log/log_file.h"

bool console_log_read(struct console_log *log, const char *path, struct error *error)
{
    struct log_file file;
    if (!log_file_open(&file, path, error))
        return false;
    log->path = arena_string(&log->arena, path);
    log->partly_read = file.start_left_out;
    for (struct bytes piece; (piece = log_file_next(&file)).size;)
        console_log_parse_tail(log, piece, MAX_LOG_SIZE);
    log_file_close(&file);
    return true;
}

bool console_log_is_named(const char *path)
{
    return log_name_stem(path_name(path)) != 0;
}

struct candidate {
    const char *path;
    size_t shared_length; /* of its name with the dump's */
};

typedef VECTOR(struct candidate) candidate_list;

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->shared_length != b->shared_length ? compare_u64(b->shared_length, a->shared_length)
                                                : strcmp(a->path, b->path);
}

string_list console_logs_beside(const char *dump_path, struct arena *arena)
{
    string_list logs = {0};
    const char *dump_name = path_name(dump_path);
    const char *folder = arena_format(arena, "%.*s", (int)(dump_name - dump_path), dump_path);
    DIR *directory = opendir(*folder ? folder : ".");
    if (!directory)
        return logs;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (console_log_is_named(entry->d_name))
            vector_push(&logs, arena_format(arena, "%s%s", folder, entry->d_name));
    closedir(directory);
    return logs;
}

static candidate_list rank_by_name(const string_list *paths, const char *dump_name)
{
    candidate_list logs = {0};
    vector_each (path, paths) {
        const char *name = path_name(*path);
        size_t shared = 0;
        while (dump_name[shared] && dump_name[shared] == name[shared])
            shared++;
        if (strcmp(name, dump_name) != 0)
            vector_push(&logs, (struct candidate){*path, shared});
    }
    vector_sort(&logs, compare_candidates);
    return logs;
}

/* Containers hand out the same few pids, so several logs may name one. */
enum kinship {
    UNRELATED,
    NAMES_PID,
    NAMES_PID_AND_CAUSE,
    NAMED_AFTER_DUMP,
};

static size_t searched_size(struct bytes contents)
{
    return contents.size < MAX_LOG_SEARCH_SIZE ? contents.size : MAX_LOG_SEARCH_SIZE;
}

static enum kinship judge_contents(struct bytes contents, const char *digits, uint64_t pid)
{
    struct bytes end = bytes_from(contents, contents.size - searched_size(contents));
    if (!end.data || (!may_have_byte_order_mark(contents) && !memmem(end.data, end.size, digits, strlen(digits))))
        return UNRELATED;
    struct console_log log = {0};
    console_log_parse_tail(&log, contents, MAX_LOG_SEARCH_SIZE);
    enum kinship kinship = console_log_names_pid(&log, pid) ? NAMES_PID : UNRELATED;
    vector_each (entry, &log.asserts)
        kinship = entry->pid == pid ? NAMES_PID_AND_CAUSE : kinship;
    vector_each (words, &log.last_words)
        kinship = words->pid == pid ? NAMES_PID_AND_CAUSE : kinship;
    console_log_free(&log);
    return kinship;
}

static enum kinship judge_log(const struct candidate *candidate, const char *dump_name, uint64_t pid, size_t *searched)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, pid);
    const char *name = path_name(candidate->path);
    size_t stem_length = log_name_stem(name);
    bool same_stem =
        candidate->shared_length >= stem_length && (!dump_name[stem_length] || dump_name[stem_length] == '.');
    if (same_stem && memmem(name, stem_length, digits, strlen(digits)))
        return NAMED_AFTER_DUMP;

    struct bytes contents;
    if (is_pipe(candidate->path) || !map_unpacked_text(candidate->path, &contents, NULL))
        return UNRELATED;
    *searched += searched_size(contents);
    enum kinship kinship = judge_contents(contents, digits, pid);
    file_unmap(&contents);
    return kinship != UNRELATED && same_stem ? NAMED_AFTER_DUMP : kinship;
}

bool console_log_choose(struct console_log *log, const string_list *paths, const char *dump_path, uint64_t pid)
{
    if (!pid)
        return false;
    candidate_list logs = rank_by_name(paths, path_name(dump_path));
    const char *best_path = NULL;
    enum kinship best = UNRELATED;
    size_t searched = 0;
    for (size_t i = 0; i < logs.count && i < MAX_LOGS_BESIDE_DUMP; i++) {
        enum kinship kinship = judge_log(&logs.items[i], path_name(dump_path), pid, &searched);
        if (kinship > best) {
            best = kinship;
            best_path = logs.items[i].path;
        }
        if (best >= NAMES_PID_AND_CAUSE || searched >= MAX_LOG_SEARCH_TOTAL)
            break;
    }
    bool found = best_path && console_log_read(log, best_path, NULL);
    vector_free(&logs);
    return found;
}

bool console_log_find(struct console_log *log, const char *dump_path, uint64_t pid)
{
    struct arena arena = {0};
    string_list paths = console_logs_beside(dump_path, &arena);
    bool found = console_log_choose(log, &paths, dump_path, pid);
    vector_free(&paths);
    arena_free(&arena);
    return found;
}
