#include "inputs/paths.h"

#include <dirent.h>
#include <libgen.h>
#include <sys/stat.h>

const char *path_join(struct arena *arena, const char *folder, const char *name)
{
    return arena_format(arena, "%s%s%s", folder, !*folder || ends_with(folder, "/") ? "" : "/", name);
}

const char *path_parent(struct arena *arena, const char *path)
{
    return strchr(path, '/') ? dirname(arena_string(arena, path)) : "";
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

bool list_folder(struct arena *arena, const char *folder, string_list *names)
{
    struct dirent **entries = NULL;
    int count = scandir(*folder ? folder : ".", &entries, is_child, alphasort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        vector_push(names, arena_string(arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
