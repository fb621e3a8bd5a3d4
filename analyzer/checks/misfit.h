/* Keeps a layout that lacks an offset, or has a wrong one, from becoming a finding of corruption. */
#pragma once

#include "checks/check.h"

/* False, and the check is skipped, when the layout lacks one of the keys or an earlier check found it not to fit. */
bool check_has_layout(struct check *check, const enum layout_key *keys, size_t count);

/* Start one, with only `first_finding` set, before a check examines its first structure. */
struct misfit_guard {
    size_t first_finding;
    bool has_judged, blames_layout;
};

/*
 * Judges once: when the check has examined a fair sample, or at its end. If most of that sample failed, the check's
 * findings give way to one about the layout. True from then on, so that the check stops.
 */
bool layout_is_to_blame(struct check *check, struct misfit_guard *guard, bool at_end);
