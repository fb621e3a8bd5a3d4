/* The thread browser. It presents what the lower layers compute, and decides nothing. docs/tui.md describes it. */
#pragma once

#include "checks/analysis.h"

/* Runs until the user quits. False when the terminal cannot be used. */
bool tui_run(struct analysis *analysis, bool colour, struct error *error);

/* analysis_run(), with a line of progress on standard error once it takes long. */
struct analysis *tui_analyse(struct target *target, const struct analysis_options *options, struct error *error);
