/* From the paths and URLs that a user names to the files that are to be analysed, with what belongs to each. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "image/process.h"
#include "inputs/http.h"

struct input_options {
    const char *cache;     /* or NULL for the default */
    uint64_t unpack_limit; /* in bytes, for each archive */
};

enum input_kind {
    INPUT_DUMP,
    INPUT_LOG,
    INPUT_FAILURE, /* could not be listed, downloaded or unpacked */
};

/* Where a file is, and what it is called in reports: inside an archive or on a server, that is not its path. */
struct input_place {
    const char *local, *shown;
};

struct input {
    enum input_kind kind;
    struct input_place place;
    struct input_place home; /* the folder of its work item, else its own */
    const char *work_item;   /* or NULL */
    bool named;              /* by the user, rather than found */
    const char *failure;
    struct {
        const char **items;
        size_t count;
    } search_folders; /* where a dump's binaries may be */
};

struct inputs {
    struct arena arena;
    struct input_options options;
    VECTOR(struct input) list;
    struct http *http;
    struct map seen; /* files and folders, since arguments may overlap */
    uint64_t last_job;
    string_list last_job_payloads;
};

/* Start with a zeroed struct that has its options. */
void inputs_add(struct inputs *inputs, const char *path_or_url);
/* The one dump that a URL leads to. NULL when there is none, or more than one. */
const struct input *inputs_add_single_dump(struct inputs *inputs, const char *url, struct error *error);
void inputs_free(struct inputs *inputs);

/* The name in reports of a file that lies beside an input, or in its home. */
const char *input_shown_path(const struct input *input, const char *local_path, struct arena *arena);
/* The user's search folders and then the input's own. The caller frees the list. */
string_list input_search_folders(const struct input *input, const struct file_options *files);
