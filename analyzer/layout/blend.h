/* Completes what is known of an unusual build with a built-in layout, which supplies the flag bits and mechanisms. */
#pragma once

#include "layout/layout.h"

/* What a dump, a descriptor and symbols have told of a runtime. */
struct layout_facts {
    struct layout known;           /* globals and vtables are addresses; `major` is 0 unless the release is stated */
    bool denied[LAYOUT_KEY_COUNT]; /* the DWARF defines the member's type, and not the member */
    const address_list *dac_table; /* may be empty */
};

/*
 * Starts from the built-in layout of the stated release, or else from the likest. A member that is not known moves as
 * its known neighbours did, and is dropped where they do not tell. False when the processor has no built-in layout.
 */
bool layout_blend(const struct layout_facts *facts, struct process *process, struct layout *layout);
