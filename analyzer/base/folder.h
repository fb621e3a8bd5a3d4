/* Making folders. */
#pragma once

#include "base/error.h"

/* Creates the folders above `path`. They are private to the user, since dumps hold secrets. */
bool make_parent_folders(const char *path, struct error *error);
