/* The shell command after a bar. It runs without the terminal, and what it prints goes into the view. */
#pragma once

#include "sos/sos.h"
#include "tui/browser.h"

/* Call it as part of the browser's work, which can cancel it. False when the shell cannot be started. */
bool shell_filter(struct browser *browser, const char *command, const struct text *input, struct sos_sink sink,
                  struct error *error);
