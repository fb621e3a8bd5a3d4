/* Paths and folders, with their strings in an arena. "" is the working folder, so that paths in reports get no "./". */
#pragma once

#include "base/text.h"
#include "base/vector.h"

const char *path_join(struct arena *arena, const char *folder, const char *name) NEVER_NULL;
const char *path_parent(struct arena *arena, const char *path) NEVER_NULL;
bool is_folder(const char *path);
/* Adds the names in order. False with errno set. */
bool list_folder(struct arena *arena, const char *folder, string_list *names);
