#include "image/search.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/budgets.h"
#include "base/file.h"
#include "base/text.h"
#include "image/state.h"

struct pending_directory {
    const char *path;
    unsigned depth;
};

struct directory_walk {
    struct search_index *index;
    VECTOR(struct pending_directory) queue;
    struct map visited; /* links can form loops */
    bool too_deep;
};

static void add_path(struct directory_walk *walk, const char *path, unsigned depth)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    if (S_ISREG(status.st_mode))
        vector_push(&walk->index->paths, path);
    else if (S_ISDIR(status.st_mode) && depth >= MAX_SEARCH_DEPTH)
        walk->too_deep = true;
    else if (S_ISDIR(status.st_mode) && map_add(&walk->visited, status.st_ino ^ status.st_dev << 40))
        vector_push(&walk->queue, (struct pending_directory){path, depth});
}

static void list_directory(struct directory_walk *walk, struct pending_directory pending)
{
    struct search_index *index = walk->index;
    DIR *directory = opendir(pending.path);
    if (!directory)
        return;
    const char *separator = ends_with(pending.path, "/") ? "" : "/";
    for (const struct dirent *entry; index->entry_count++ < MAX_SEARCH_ENTRIES && (entry = readdir(directory));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        const char *path = arena_format(&index->arena, "%s%s%s", pending.path, separator, entry->d_name);
        if (entry->d_type == DT_REG)
            vector_push(&index->paths, path);
        else
            add_path(walk, path, pending.depth + 1);
    }
    closedir(directory);
}

/* Breadth first, so that a budget that runs out costs the deepest files. */
static struct search_index *get_index(struct process *process)
{
    struct process_state *state = process->state;
    if (state->search_index)
        return state->search_index;
    state->search_index = allocate(1, sizeof *state->search_index);
    struct directory_walk walk = {.index = state->search_index};
    for (size_t i = 0; i < state->options.search_directory_count; i++)
        add_path(&walk, state->options.search_directories[i], 0);
    for (size_t i = 0; i < walk.queue.count && walk.index->entry_count < MAX_SEARCH_ENTRIES; i++)
        list_directory(&walk, walk.queue.items[i]);
    if (state->options.search_files)
        vector_each (path, state->options.search_files)
            vector_push(&walk.index->paths, *path);
    if (walk.too_deep || walk.index->entry_count >= MAX_SEARCH_ENTRIES)
        process->limit_met = "the folders of --search are too large or deep to be searched whole; name narrower ones";
    vector_free(&walk.queue);
    map_free(&walk.visited);
    return state->search_index;
}

void search_index_destroy(struct search_index *index)
{
    if (!index)
        return;
    vector_free(&index->paths);
    arena_free(&index->arena);
    free(index);
}

static int rank(enum file_state state)
{
    static const int ranks[] = {[FILE_MISSING] = 0, [FILE_WRONG] = 1, [FILE_UNVERIFIED] = 2, [FILE_VERIFIED] = 3};
    return ranks[state];
}

/* Keeps the candidate if it is the best so far and at least `least`. */
static bool consider(struct file_search *search, const char *path, enum file_state least)
{
    struct process_state *state = search->process->state;
    struct process_file *file = search->file;
    struct bytes contents;
    if (file->state == FILE_VERIFIED || state->options.no_files || !file_map(path, &contents, NULL))
        return file->state == FILE_VERIFIED;
    char identity[IDENTITY_SIZE] = "";
    enum file_state verdict = search->judge(search->context, contents, identity);
    bool kept = rank(verdict) > rank(file->state) && rank(verdict) >= rank(least);
    if (kept) {
        file->state = verdict;
        file->found_path = arena_string(&state->arena, path);
        file->found_identity = *identity ? arena_string(&state->arena, identity) : NULL;
    }
    if (kept && verdict != FILE_WRONG) {
        file->contents = contents;
        vector_push(&state->mapped_files, contents);
    } else {
        file_unmap(&contents);
    }
    return file->state == FILE_VERIFIED;
}

bool search_path(struct file_search *search, const char *format, ...)
{
    struct text path = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&path, format, arguments);
    va_end(arguments);
    bool found = consider(search, text_string(&path), FILE_WRONG);
    text_free(&path);
    return found;
}

bool search_beside(struct file_search *search, const char *recorded_path, const char *name)
{
    int length = (int)(path_name(recorded_path) - recorded_path);
    if (!search->process->dump->of_windows || *recorded_path == '/')
        return search_path(search, "%.*s%s", length, recorded_path, name);
    if (!isalpha((unsigned char)recorded_path[0]) || !starts_with(recorded_path + 1, ":\\"))
        return false;
    char *folder = arena_format(&search->process->state->arena, "%.*s", length - 2, recorded_path + 2);
    for (char *slash = folder; (slash = strchr(slash, '\\')) != NULL;)
        *slash = '/';
    int drive = tolower((unsigned char)recorded_path[0]);
    return drive == 'z' ? search_path(search, "%s%s", folder, name)
                        : search_path(search, "/mnt/%c%s%s", drive, folder, name);
}

static bool has_name(const struct file_search *search, const char *path, const char *name)
{
    if (search->process->dump->of_windows)
        return strcasecmp(path_name(path), name) == 0;
    return ends_with(path, name) && strcmp(path_name(path), name) == 0;
}

bool search_name(struct file_search *search, const char *name)
{
    const char *dump_path = search->process->dump->path;
    if (search_path(search, "%.*s%s", (int)(path_name(dump_path) - dump_path), dump_path, name))
        return true;
    if (search->process->state->options.no_files)
        return false;
    const struct search_index *index = get_index(search->process);
    vector_each (path, &index->paths)
        if (has_name(search, *path, name) && consider(search, *path, FILE_WRONG))
            return true;
    return false;
}

bool search_renamed(struct file_search *search, const char *ending)
{
    if (search->process->state->options.no_files || !search->file->wanted_identity)
        return false;
    struct search_index *index = get_index(search->process);
    vector_each (path, &index->paths)
        if (ends_with(*path, ending) && index->renamed_candidates++ < MAX_RENAMED_CANDIDATES &&
            consider(search, *path, FILE_VERIFIED))
            return true;
    return false;
}

struct process_file *process_find_file(struct process *process, const char *recorded_path, const char *wanted_identity,
                                       file_judge *judge, void *context)
{
    struct arena *arena = &process->state->arena;
    struct process_file *file = arena_new(arena, struct process_file);
    file->recorded_path = arena_string(arena, recorded_path);
    file->wanted_identity = wanted_identity ? arena_string(arena, wanted_identity) : NULL;
    file->state = FILE_MISSING;
    vector_push(&process->files, file);

    struct file_search search = {process, file, judge, context};
    if (!search_beside(&search, recorded_path, path_name(recorded_path)) &&
        !search_name(&search, path_name(recorded_path)))
        search_renamed(&search, "");
    return file;
}

void process_download_file(struct process *process, struct process_file *file, enum file_kind kind, file_judge *judge,
                           void *context)
{
    const struct file_options *options = &process->state->options;
    if (!options->download || options->no_files || file->state == FILE_VERIFIED || !file->wanted_identity)
        return;
    struct file_request request = {kind,    path_name(file->recorded_path), file->wanted_identity, judge,
                                   context, file->wanted_checksum};
    const char *path = options->download(options->download_context, &request);
    if (path)
        consider(&(struct file_search){process, file, judge, context}, path, FILE_VERIFIED);
}
