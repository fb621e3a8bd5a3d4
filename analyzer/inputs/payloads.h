/* Where the binaries of a Helix work item are, in the layout of runfo's get-helix-payload. */
#pragma once

#include "inputs/inputs.h"

#define WORK_ITEMS "workitems"
#define CORRELATION_PAYLOAD "correlation-payload"

/* The folders to search, after unpacking the payloads that are still packed. The caller frees the list. */
string_list find_payloads(struct inputs *inputs, const char *job_folder, const char *home, const char *work_item);
/* unpack_archive(), with the inputs' cache and limit. */
bool inputs_unpack(struct inputs *inputs, const char *path, const char **folder, struct error *error);
