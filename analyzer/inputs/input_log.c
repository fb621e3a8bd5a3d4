#include "inputs/input_log.h"

#include <dirent.h>

#include "base/file.h"
#include "inputs/sniff.h"
#include "log/console_log.h"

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
        if (starts_with(entry->d_name, "console") && ends_with(entry->d_name, ".log") && !logs++)
            path = arena_format(arena, "%s/%s", folder, entry->d_name);
    }
    closedir(directory);
    struct console_log log = {0};
    bool fits = dumps <= 1 && logs == 1 && console_log_read(&log, path, NULL) && !log.pids.count;
    console_log_free(&log);
    return fits ? path : NULL;
}

const char *find_input_log(const struct input *input, uint64_t pid, struct arena *arena)
{
    struct console_log log = {0};
    const char *at_top = arena_format(arena, "%s/%s", input->home.local, path_name(input->place.local));
    bool found = console_log_find(&log, input->place.local, pid) ||
                 (input->work_item && strcmp(at_top, input->place.local) != 0 && console_log_find(&log, at_top, pid));
    const char *path = found ? arena_string(arena, log.path) : NULL;
    console_log_free(&log);
    return path || !input->work_item ? path : log_of_only_dump(input->home.local, arena);
}
