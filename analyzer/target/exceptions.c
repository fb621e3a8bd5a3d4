#include "target/exceptions.h"

#include "base/budgets.h"
#include "clr/objects/field.h"

const struct exception *thread_exception(struct target *target, const struct thread *thread)
{
    if (!thread->managed)
        return NULL;
    uint64_t object = clr_thread_current_exception(target->clr, thread->managed);
    return clr_exception(target->clr, object ? object : clr_thread_last_thrown(target->clr, thread->managed));
}

static uint64_t array_of_inners(struct clr *clr, uint64_t exception)
{
    static const char *const FIELDS[] = {"_innerExceptions", "m_innerExceptions", "<LoaderExceptions>k__BackingField"};
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        struct value field = object_field(clr, exception, FIELDS[i]);
        /* Before .NET 6 the array is wrapped in a ReadOnlyCollection. */
        struct value wrapped = value_field(clr, field, "list");
        if (field.address)
            return value_or_zero(clr, wrapped.address ? wrapped : field);
    }
    return 0;
}

exception_list exception_inners(struct target *target, const struct exception *exception, size_t *total)
{
    exception_list inners = {0};
    struct clr *clr = target->clr;
    struct array array;
    size_t unread = 0;
    if (clr && array_read(clr, array_of_inners(clr, exception->address), &array) && array.element == ELEMENT_CLASS) {
        unread = array.count > MAX_LISTED_EXCEPTIONS ? array.count - MAX_LISTED_EXCEPTIONS : 0;
        for (size_t i = 0; i < array.count - unread; i++) {
            if (!clr_may_search(clr, i)) {
                unread = array.count - i;
                break;
            }
            const struct exception *inner = clr_exception(clr, value_or_zero(clr, array_element(&array, i)));
            if (inner && inner->address != exception->address)
                vector_push(&inners, inner);
        }
    }
    if (!inners.count && exception->inner)
        vector_push(&inners, exception->inner);
    *total = inners.count + unread;
    return inners;
}

const struct exception *exception_root(struct target *target, const struct exception *exception, size_t *depth)
{
    struct map seen = {0};
    for (*depth = 0; *depth < MAX_EXCEPTION_CHAIN && (!target->clr || clr_may_search(target->clr, *depth)); ++*depth) {
        map_add(&seen, exception->address);
        size_t total;
        exception_list inners = exception->inner ? (exception_list){0} : exception_inners(target, exception, &total);
        const struct exception *inner = inners.count ? inners.items[0] : exception->inner;
        vector_free(&inners);
        if (exception->inner_left_out && target->clr)
            inner = clr_exception(target->clr,
                                  clr_read_or_zero(target->clr, exception->address, ExceptionObject__innerException));
        if (!inner || map_has(&seen, inner->address))
            break;
        exception = inner;
    }
    map_free(&seen);
    return exception;
}
