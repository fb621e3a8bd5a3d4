/* An exception's stack trace is an array of return addresses. */
#include "aot/program.h"
#include "base/budgets.h"

enum {
    EXCEPTION_FRAME_COUNT = 76,
};

void aot_read_stack_trace(struct clr *clr, struct exception *exception)
{
    struct array trace;
    uint32_t count;
    if (!array_read(clr, clr_read_or_zero(clr, exception->address, ExceptionObject__stackTrace), &trace) ||
        !process_read_u32(clr->process, exception->address + EXCEPTION_FRAME_COUNT, &count) || count > trace.count)
        return;
    VECTOR(struct exception_frame) frames = {0};
    uint32_t index = 0;
    for (uint64_t ip; index < count && index < MAX_EXCEPTION_FRAMES && clr_may_search(clr, index) &&
                      value_read(clr, array_element(&trace, index), &ip);
         index++) {
        /* A fault's address can be the first of its method; a return address never is. */
        const struct code *code = aot_code_at(clr, ip);
        if (!code || code->method_start != ip || index)
            code = aot_code_at(clr, --ip);
        /* Other entries mark where the exception was thrown again. */
        if (code)
            vector_push(&frames, (struct exception_frame){.ip = ip, .method = code->method});
    }
    exception->items = arena_copy(&clr->arena, frames.items, frames.count, sizeof *frames.items);
    exception->count = frames.count;
    exception->frames_left_out = count - index;
    vector_free(&frames);
}

/* Without names, any exception in flight shows it: it is the base class just below System.Object. */
uint64_t aot_exception_type(struct program *program)
{
    struct clr *clr = program->clr;
    uint64_t named = aot_core_type(clr, "System.Exception"), object = clr_global_or_zero(clr, global_g_pObjectClass);
    if (named)
        return named;
    vector_each (thread, clr_thread_store(clr)) {
        struct method_table table = {.parent = object_method_table(clr, clr_thread_current_exception(clr, thread))};
        for (unsigned depth = 0; depth < MAX_INHERITANCE_DEPTH && method_table_read(clr, table.parent, &table); depth++)
            if (object && table.parent == object)
                return table.address;
    }
    return 0;
}
