/* Tells the usual kinds of holders apart, by the framework's types on the way to their items. */
#pragma once

#include "target/memory/holder_path.h"
#include "target/memory/holders.h"

/* `items` is the branch `pile`, or lies below it. */
enum holder_kind classify_holder(struct ownership *ownership, const struct branch *branches,
                                 const struct holder_path *path, uint32_t pile, uint32_t items);
