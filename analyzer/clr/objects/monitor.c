#include "clr/objects/monitor.h"

#include "base/budgets.h"
#include "clr/objects/field.h"
#include "clr/seam.h"

enum {
    STATE_LOCKED = 1,
    WAITER_COUNT_SHIFT = 6,
    ENTRY_IS_FREE = 1,
    LOCK_WAITER_COUNT_SHIFT = 7,
    EARLY_LOCK_WAITER_COUNT_SHIFT = 2,
    THIN_RECURSION_MASK = 0x3f,
};

/* From .NET 11 on, a sync block holds a thin lock. At the first contention it gets a handle to a Lock instead. */
static struct monitor read_managed_monitor(struct clr *clr, uint32_t index, uint64_t block, uint64_t object)
{
    struct monitor monitor = {.index = index, .sync_block = block, .object = object};
    monitor.lock = clr_pointer_or_zero(clr, clr_read_or_zero(clr, block, SyncBlock_m_Lock));
    if (monitor.lock) {
        uint64_t state = value_or_zero(clr, object_field(clr, monitor.lock, "_state"));
        monitor.locked = state & STATE_LOCKED;
        monitor.waiter_count = lock_waiter_count(clr, monitor.lock);
        monitor.owner_id = (uint32_t)value_or_zero(clr, object_field(clr, monitor.lock, "_owningThreadId"));
        monitor.recursion = (uint32_t)value_or_zero(clr, object_field(clr, monitor.lock, "_recursionCount"));
    } else {
        uint64_t thin = clr_read_or_zero(clr, block, SyncBlock_m_thinLock);
        uint64_t owner_bits = clr_value_or_zero(clr, constant_thin_lock_owner_bits) % 32;
        monitor.owner_id = (uint32_t)(thin & ((UINT64_C(1) << owner_bits) - 1));
        monitor.locked = monitor.owner_id;
        monitor.recursion = (uint32_t)(thin >> owner_bits & THIN_RECURSION_MASK);
    }
    monitor.recursion += monitor.locked;
    return monitor;
}

bool clr_monitors(struct clr *clr, monitor_list *monitors)
{
    if (clr->seam)
        return clr->seam->monitors(clr, monitors);
    uint64_t table = clr_global_or_zero(clr, global_g_pSyncTable), end;
    if (!table ||
        !clr_read(clr, clr_global_or_zero(clr, global_s_pSyncBlockCache), SyncBlockCache_m_FreeSyncTableIndex, &end))
        return false;
    uint64_t most = dump_allowance(clr->process->dump, MAX_SYNC_BLOCKS);
    bool whole = end <= most;
    for (uint32_t index = 1; index < end && index < most; index++) {
        uint64_t entry = table + index * clr_value_or_zero(clr, sizeof_SyncTableEntry), object, state;
        if (!clr_read(clr, entry, SyncTableEntry_m_Object, &object))
            return false;
        uint64_t block = clr_read_or_zero(clr, entry, SyncTableEntry_m_SyncBlock);
        if (!block || object & ENTRY_IS_FREE)
            continue;
        if (clr_read(clr, block, SyncBlock_m_Lock, &state)) {
            vector_push(monitors, read_managed_monitor(clr, index, block, object));
            continue;
        }
        if (!clr_read(clr, block, AwareLock_m_lockState, &state)) {
            whole = false;
            continue;
        }
        vector_push(monitors, (struct monitor){
                                  .index = index,
                                  .sync_block = block,
                                  .object = object,
                                  .locked = state & STATE_LOCKED,
                                  .recursion = (uint32_t)clr_read_or_zero(clr, block, AwareLock_m_Recursion),
                                  .waiter_count = (uint32_t)(state >> WAITER_COUNT_SHIFT),
                                  .owner = clr_read_or_zero(clr, block, AwareLock_m_HoldingThread),
                                  .owner_id = (uint32_t)clr_read_or_zero(clr, block, AwareLock_m_HoldingThreadId),
                              });
    }
    return whole;
}

uint64_t clr_sync_block_count(struct clr *clr)
{
    uint64_t cache = clr_global_or_zero(clr, global_s_pSyncBlockCache);
    uint64_t end = clr_read_or_zero(clr, cache, SyncBlockCache_m_FreeSyncTableIndex);
    return end ? end - 1 : 0; /* entry 0 is never used */
}

/* The Lock that NativeAOT had in .NET 8 keeps fewer flags below the count. */
uint32_t lock_waiter_count(struct clr *clr, uint64_t lock)
{
    uint32_t state = (uint32_t)value_or_zero(clr, object_field(clr, lock, "_state"));
    return state >>
           (object_field(clr, lock, "_lazyEvent").address ? EARLY_LOCK_WAITER_COUNT_SHIFT : LOCK_WAITER_COUNT_SHIFT);
}
