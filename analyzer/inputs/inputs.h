/* From the paths and URLs that a user names to the files that are to be analysed, with what belongs to each. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "image/process.h"
#include "inputs/http.h"

struct input_options {
    const char *cache;     /* or NULL for the default */
    uint64_t unpack_limit; /* in bytes, for each archive */
    bool takes_logs;       /* if not, a pipe is left once its start shows neither a dump nor an archive */
};

enum input_kind {
    INPUT_DUMP,
    INPUT_LOG,
    INPUT_FAILURE, /* could not be listed, downloaded or unpacked */
    INPUT_SKIPPED,
};

/* Where a file is, and what it is called in reports: inside an archive or on a server, that is not its path. */
struct input_place {
    const char *local, *shown;
};

/* A folder that the user named, or that an archive became. Its binaries are listed once, for all its dumps. */
struct search_root {
    const char *path;
    string_list binaries;
    string_list folders; /* below it, whose binaries are not in that list */
};

struct input {
    enum input_kind kind;
    struct input_place place;
    struct input_place home;        /* the folder of its work item, else its own */
    const char *work_item;          /* or NULL */
    bool named;                     /* by the user, rather than found */
    const char *reason;             /* why it failed or was skipped */
    const struct search_root *root; /* of a dump outside a job; or NULL */
    struct {
        const char **items;
        size_t count;
    } payloads; /* the folders with the binaries of a dump in a job */
};

struct inputs {
    struct arena arena;
    struct input_options options;
    VECTOR(struct input) list;
    VECTOR(struct search_root *) roots;
    struct http *http;
    struct map seen; /* files and folders, since arguments may overlap */
    uint64_t last_job;
    string_list last_job_payloads;
};

/* Start with a zeroed struct that has its options. */
void inputs_add(struct inputs *inputs, const char *path_or_url);
/* The one dump that an archive, a pipe or a URL leads to. NULL when there is none, or more than one. */
const struct input *inputs_add_single_dump(struct inputs *inputs, const char *path_or_url, struct error *error);
void inputs_free(struct inputs *inputs);

/* The name in reports of a file that lies beside an input, or in its home. */
const char *input_shown_path(const struct input *input, const char *local_path, struct arena *arena);
/* The user's options, with the places where the input's binaries may be added. */
struct file_options input_file_options(const struct input *input, struct file_options files, struct arena *arena);
