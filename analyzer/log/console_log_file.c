/* Reading a log's file, and finding the one that belongs to a dump. */
#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/budgets.h"
#include "base/encoding.h"
#include "base/file.h"
#include "log/console_log.h"

bool console_log_read(struct console_log *log, const char *path, struct error *error)
{
    struct bytes contents;
    if (!file_map(path, &contents, error))
        return false;
    log->path = arena_string(&log->arena, path);
    log->partly_read = contents.size > MAX_LOG_SIZE;
    console_log_parse_tail(log, contents, MAX_LOG_SIZE);
    file_unmap(&contents);
    return true;
}

bool console_log_is_named(const char *path)
{
    const char *extension = strrchr(path_name(path), '.');
    return extension && (strcasecmp(extension, ".log") == 0 || strcasecmp(extension, ".txt") == 0);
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

static candidate_list list_logs_beside(const char *dump_path, struct arena *arena)
{
    candidate_list logs = {0};
    const char *dump_name = path_name(dump_path);
    const char *folder = arena_format(arena, "%.*s", (int)(dump_name - dump_path), dump_path);
    DIR *directory = opendir(*folder ? folder : ".");
    if (!directory)
        return logs;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (!console_log_is_named(entry->d_name) || strcmp(entry->d_name, dump_name) == 0)
            continue;
        size_t shared = 0;
        while (dump_name[shared] && dump_name[shared] == entry->d_name[shared])
            shared++;
        vector_push(&logs, (struct candidate){arena_format(arena, "%s%s", folder, entry->d_name), shared});
    }
    closedir(directory);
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
    size_t stem_length = (size_t)(strrchr(name, '.') - name);
    bool same_stem =
        candidate->shared_length >= stem_length && (!dump_name[stem_length] || dump_name[stem_length] == '.');
    if (same_stem && memmem(name, stem_length, digits, strlen(digits)))
        return NAMED_AFTER_DUMP;

    struct bytes contents;
    if (!file_map(candidate->path, &contents, NULL))
        return UNRELATED;
    *searched += searched_size(contents);
    enum kinship kinship = judge_contents(contents, digits, pid);
    file_unmap(&contents);
    return kinship != UNRELATED && same_stem ? NAMED_AFTER_DUMP : kinship;
}

bool console_log_find(struct console_log *log, const char *dump_path, uint64_t pid)
{
    if (!pid)
        return false;
    struct arena arena = {0};
    candidate_list logs = list_logs_beside(dump_path, &arena);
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
    arena_free(&arena);
    return found;
}
