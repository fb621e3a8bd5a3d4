/* A runtime's own record of why it ended the process. NativeAOT leaves one; CoreCLR does not. */
#pragma once

#include "clr/objects/object.h"

enum death_kind {
    DEATH_NOT_BY_RUNTIME, /* the place for the record is empty */
    DEATH_UNHANDLED_EXCEPTION,
    DEATH_FAIL_FAST,
    DEATH_ACCESS_VIOLATION,
    DEATH_RUNTIME_ERROR,
};

struct death_note {
    enum death_kind kind;
    uint64_t os_id;
    const char *message;               /* or NULL */
    const struct exception *exception; /* the unhandled one, or the one that was passed to FailFast; or NULL */
};

/* NULL when the runtime keeps none, or the dump lacks it. `clr` may be NULL. */
const struct death_note *clr_death_note(struct clr *clr);
