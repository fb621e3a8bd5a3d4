/* Monitors that have a sync block. Every contended one has; an uncontended lock lives in its object's header. */
#pragma once

#include "clr/clr.h"

struct monitor {
    uint32_t index;
    uint64_t sync_block, object;
    bool locked;
    uint32_t recursion, waiter_count;
    uint64_t owner;    /* the owning Thread; 0 when the runtime records only `owner_id` */
    uint32_t owner_id; /* the owner's managed id */
    uint64_t lock;     /* the System.Threading.Lock that does its work, from .NET 11 on; or 0 */
};

typedef VECTOR(struct monitor) monitor_list;

/* False when the dump lacks some or all of the table. The caller frees the list. */
bool clr_monitors(struct clr *clr, monitor_list *monitors);
/* How many entries of the table were ever used, free ones included. 0 when it is unknown. */
uint64_t clr_sync_block_count(struct clr *clr);
/* Of a System.Threading.Lock; 0 when it is unknown. */
uint32_t lock_waiter_count(struct clr *clr, uint64_t lock);
