#include "clr/objects/object.h"

#include "base/budgets.h"
#include "clr/objects/field.h"
#include "clr/seam.h"
#include "clr/types/names.h"

uint64_t object_method_table(struct clr *clr, uint64_t object)
{
    return object % 8 ? 0 : clr_pointer_or_zero(clr, object) & ~(uint64_t)OBJECT_MARK_BITS;
}

const char *object_type_name(struct clr *clr, uint64_t object)
{
    return clr_type_name(clr, object_method_table(clr, object));
}

const char *clr_string(struct clr *clr, uint64_t object)
{
    uint64_t length, table = object_method_table(clr, object);
    if (!table || table != clr_global_or_zero(clr, global_g_pStringClass) ||
        !clr_read(clr, object, StringObject_m_StringLength, &length))
        return NULL;
    uint8_t units[2 * MAX_STRING_LENGTH];
    size_t size = length < MAX_STRING_LENGTH ? 2 * length : sizeof units;
    if (size && !memory_readable(
                    process_read(clr->process, object + clr_value_or_zero(clr, StringObject_m_FirstChar), units, size)))
        return NULL;
    struct text text = {0};
    text_append_utf16(&text, (struct bytes){units, size});
    text_append(&text, length > MAX_STRING_LENGTH ? "..." : "");
    return text_finish(&text, &clr->arena);
}

bool object_is_exception(struct clr *clr, uint64_t object)
{
    uint64_t table = object_method_table(clr, object);
    return table && method_table_derives_from(clr, table, clr_global_or_zero(clr, global_g_pExceptionClass));
}

static void read_stack_trace(struct clr *clr, struct exception *exception)
{
    uint64_t array = clr_read_or_zero(clr, exception->address, ExceptionObject__stackTrace);
    uint64_t data_offset = clr_value_or_zero(clr, sizeof_ArrayBase),
             element_size = clr_value_or_zero(clr, sizeof_StackTraceElement);
    /* A trace that keeps collectible methods alive is an array of objects, with the bytes first. */
    struct method_table table;
    if (method_table_read(clr, object_method_table(clr, array), &table) && table.component_size == 8)
        array = clr_pointer_or_zero(clr, array + data_offset);
    if (!array || !element_size)
        return;
    uint64_t count = clr_read_or_zero(clr, array + data_offset, StackTraceArrayHeader_m_size);
    if (count > clr_read_or_zero(clr, array, ArrayBase_m_NumComponents) / element_size)
        return;
    VECTOR(struct exception_frame) frames = {0};
    uint64_t element = array + data_offset + clr_value_or_zero(clr, sizeof_StackTraceArrayHeader), method;
    for (; frames.count < count && frames.count < MAX_EXCEPTION_FRAMES && clr_may_search(clr, frames.count) &&
           clr_read(clr, element, StackTraceElement_pFunc, &method);
         element += element_size)
        vector_push(&frames, (struct exception_frame){clr_read_or_zero(clr, element, StackTraceElement_ip),
                                                      clr_read_or_zero(clr, element, StackTraceElement_sp), method});
    exception->items = arena_copy(&clr->arena, frames.items, frames.count, sizeof *frames.items);
    exception->count = frames.count;
    exception->frames_left_out = count - frames.count;
    vector_free(&frames);
}

static bool in_chain(const struct exception *exception, uint64_t object)
{
    while (exception && exception->address != object)
        exception = exception->inner;
    return exception;
}

const struct exception *clr_exception(struct clr *clr, uint64_t object)
{
    const struct exception *outermost = map_get(&clr->exception_at, object);
    if (outermost)
        return outermost;
    const struct exception **link = &outermost;
    for (unsigned depth = 0;
         depth < MAX_INNER_EXCEPTIONS && object_is_exception(clr, object) && !in_chain(outermost, object); depth++) {
        struct exception *exception = arena_new(&clr->arena, struct exception);
        exception->address = object;
        exception->type = object_type_name(clr, object);
        uint64_t message = clr_read_or_zero(clr, object, ExceptionObject__message);
        exception->message = clr_string(clr, message);
        exception->message_absent = message && !exception->message;
        exception->hresult = (uint32_t)clr_read_or_zero(clr, object, ExceptionObject__HResult);
        (clr->seam ? clr->seam->read_stack_trace : read_stack_trace)(clr, exception);
        *link = exception;
        link = &exception->inner;
        object = clr_read_or_zero(clr, object, ExceptionObject__innerException);
        exception->inner_left_out = depth + 1 == MAX_INNER_EXCEPTIONS && object;
    }
    if (outermost)
        map_put(&clr->exception_at, outermost->address, (void *)outermost);
    return outermost;
}

const char *exception_trace_text(struct clr *clr, const struct exception *exception)
{
    uint64_t text;
    return value_read(clr, object_field(clr, exception->address, "_stackTraceString"), &text) ? clr_string(clr, text)
                                                                                              : NULL;
}
