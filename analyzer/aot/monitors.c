/* A contended monitor is a Lock in a managed table, whose index is in the header of the monitor's object. */
#include "aot/program.h"
#include "base/budgets.h"

enum {
    ENTRY_LOCK = 0,
    ENTRY_OWNER = 24, /* a dependent handle, whose primary is the object */
    STATE_LOCKED = 1,
};

bool aot_monitors(struct clr *clr, monitor_list *monitors)
{
    struct program *program = program_of(clr);
    struct array table;
    if (!array_read(clr, clr_pointer_or_zero(clr, aot_static_holding(clr, "System.Threading.SyncTable+Entry[]")),
                    &table))
        return program->metadata.records.size && clr_memory_is_whole(clr); /* no monitor has needed the table yet */
    uint64_t most = dump_allowance(clr->process->dump, MAX_SYNC_BLOCKS), lock, state, owner, recursion;
    for (uint32_t index = 1; index < table.count; index++) {
        uint64_t entry = array_element(&table, index).address;
        if (index >= most || !process_read_u64(clr->process, entry + ENTRY_LOCK, &lock))
            return false;
        uint64_t object = clr_pointer_or_zero(clr, clr_pointer_or_zero(clr, entry + ENTRY_OWNER));
        if (!lock || !object)
            continue;
        if (!value_read(clr, object_field(clr, lock, "_state"), &state) ||
            !value_read(clr, object_field(clr, lock, "_owningThreadId"), &owner) ||
            !value_read(clr, object_field(clr, lock, "_recursionCount"), &recursion))
            return false;
        vector_push(monitors, (struct monitor){
                                  .index = index,
                                  .sync_block = entry,
                                  .object = object,
                                  .locked = state & STATE_LOCKED,
                                  .recursion = (uint32_t)(recursion + (state & STATE_LOCKED)),
                                  .waiter_count = lock_waiter_count(clr, lock),
                                  .owner_id = (uint32_t)owner,
                                  .lock = lock,
                              });
    }
    return true;
}
