/* The compilations of a method: tiering gives one method several. */
#pragma once

#include "clr/types/method.h"

struct code_version {
    uint64_t node; /* 0 for the first version, which the MethodDesc itself holds */
    uint64_t code; /* 0 until it is compiled */
    uint64_t rejit_id;
    const char *tier; /* as SOS names it: QuickJitted, ReadyToRun, OptimizedTier1 */
    bool active;
};

typedef VECTOR(struct code_version) code_versions;

/* Oldest first, and never empty. The caller frees them. */
code_versions clr_code_versions(struct clr *clr, const struct method *method);
/* The code that a call reaches now; else any that it has; else 0. */
uint64_t method_current_code(struct clr *clr, const struct method *method);
/* Where its IL header lies, or 0. */
uint64_t method_il_address(struct clr *clr, const struct method *method);
