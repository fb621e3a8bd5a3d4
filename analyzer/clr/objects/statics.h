/* Where a type keeps its static fields. */
#pragma once

#include "clr/threads/thread_store.h"
#include "clr/types/method_table.h"

/* The addresses to which static fields' offsets are added. Each is 0 until the runtime has allocated that storage. */
struct static_bases {
    uint64_t references; /* static structs are boxed, so they count as references */
    uint64_t primitives;
};

struct static_bases type_static_bases(struct clr *clr, uint64_t method_table);
struct static_bases type_thread_static_bases(struct clr *clr, uint64_t method_table, const struct clr_thread *thread);
/* From .NET 9 on, the slot through which a thread holds its statics; else 0, since handles hold them. */
uint64_t thread_statics_slot(struct clr *clr, const struct clr_thread *thread);
