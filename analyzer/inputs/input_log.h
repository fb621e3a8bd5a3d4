/* Which console log belongs to a dump. */
#pragma once

#include "inputs/inputs.h"

/*
 * The logs of whole folders, by the processes that they name. Without it, each of a folder's dumps would read all its
 * logs. A zeroed one is empty.
 */
struct log_index {
    struct arena arena;
    struct map folders; /* those whose logs are all added */
    struct map logs;    /* lists of paths, by a folder and then a pid or a name's stem */
};

/* `path` is that of any file in the folder. False when the folder was added before. */
bool log_index_add_folder(struct log_index *index, const char *path);
bool log_index_has_folder(const struct log_index *index, const char *path);
/* `dying` are the processes whose assert or last words the log has; `named` are all that it names. */
void log_index_add(struct log_index *index, const char *log_path, const address_list *named, const address_list *dying);
/* Changes whenever the logs that may be a dump's do. */
uint64_t log_index_hash(const struct log_index *index, const struct input *input, uint64_t pid);
void log_index_free(struct log_index *index);

/* The path of a dump's console log, or NULL. */
const char *find_input_log(const struct log_index *index, const struct input *input, uint64_t pid, struct arena *arena);
