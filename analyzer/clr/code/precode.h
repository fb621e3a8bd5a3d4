/* Precodes: the small stubs that stand for a method until it has code, and forward to that code afterwards. */
#pragma once

#include "clr/clr.h"

enum precode_kind {
    PRECODE_FIXUP,
    PRECODE_STUB,
    PRECODE_IMPORT, /* of a P/Invoke that is not bound yet */
};

struct precode {
    uint64_t address; /* the entry point */
    enum precode_kind kind;
    uint64_t method, target;
    uint64_t method_slot, target_slot; /* where those two are stored */
    bool calls_fixup_thunk;            /* only for one that is patched in place */
};

/* False when no precode lies there, or the dump lacks it. */
bool precode_read(struct clr *clr, uint64_t address, struct precode *precode);
/* The distance from the precode at that address to the next of its chunk. */
uint64_t precode_size(struct clr *clr, uint64_t address);
/* Whether a call through it runs the prestub, as for a method that has no code yet. */
bool precode_leads_to_prestub(struct clr *clr, const struct precode *precode);
const char *precode_kind_name(enum precode_kind kind);
