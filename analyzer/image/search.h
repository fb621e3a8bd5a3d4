/* The regular files below the search directories, listed once, when a file is first missed. */
#pragma once

#include "image/process.h"

struct search_index {
    struct arena arena;
    string_list paths;
    size_t entry_count;
    size_t renamed_candidates; /* how many were opened in spite of their name */
};

void search_index_destroy(struct search_index *index);

/* One search for a file. */
struct file_search {
    struct process *process;
    struct process_file *file;
    file_judge *judge;
    void *context;
};

/* Each gives true once the search has a verified file. */
bool search_path(struct file_search *search, const char *format, ...) PRINTF_LIKE(2);
/* In the folder of a path that the process used, which on Windows is tried as WSL and Wine mount its drives. */
bool search_beside(struct file_search *search, const char *recorded_path, const char *name);
/* Beside the dump, then below the search directories. */
bool search_name(struct file_search *search, const char *name);
/* Below the search directories, whatever their names. `ending` narrows the search, or is "". */
bool search_renamed(struct file_search *search, const char *ending);
