#include "clr/monitor.h"

#include "base/budgets.h"

enum {
    STATE_LOCKED = 1,
    WAITER_COUNT_SHIFT = 6,
    ENTRY_IS_FREE = 1,
};

bool clr_monitors(struct clr *clr, monitor_list *monitors)
{
    uint64_t table = clr_global(clr, global_g_pSyncTable), end;
    if (!table || !clr_read(clr, clr_global(clr, global_s_pSyncBlockCache), SyncBlockCache_m_FreeSyncTableIndex, &end))
        return false;
    uint64_t most = dump_allowance(clr->process->dump, MAX_SYNC_BLOCKS);
    bool whole = end <= most;
    for (uint32_t index = 1; index < end && index < most; index++) {
        uint64_t entry = table + index * clr_value(clr, sizeof_SyncTableEntry), object, state;
        if (!clr_read(clr, entry, SyncTableEntry_m_Object, &object))
            return false;
        uint64_t block = clr_get(clr, entry, SyncTableEntry_m_SyncBlock);
        if (!block || object & ENTRY_IS_FREE)
            continue;
        if (!clr_read(clr, block, AwareLock_m_lockState, &state)) {
            whole = false;
            continue;
        }
        vector_push(monitors, (struct monitor){
                                  .index = index,
                                  .sync_block = block,
                                  .object = object,
                                  .locked = state & STATE_LOCKED,
                                  .recursion = (uint32_t)clr_get(clr, block, AwareLock_m_Recursion),
                                  .waiter_count = (uint32_t)(state >> WAITER_COUNT_SHIFT),
                                  .owner = clr_get(clr, block, AwareLock_m_HoldingThread),
                                  .owner_id = (uint32_t)clr_get(clr, block, AwareLock_m_HoldingThreadId),
                              });
    }
    return whole;
}
