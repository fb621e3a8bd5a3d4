/* Splitting a command line, for the session and the prompt. Commands find their parser in command.h. */
#pragma once

#include "sos/sos.h"

/* Double quotes keep a word together. False when one is not closed. */
bool split_words(const char *line, struct arena *arena, string_list *words);
/* Whether `word` is one of `names`, which are separated by spaces and may be NULL. Case does not matter. */
bool names_include(const char *names, const char *word);
