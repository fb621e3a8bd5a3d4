#include "target/death/cpp_exception.h"

#include "base/budgets.h"
#include "image/demangle.h"
#include "image/symbols.h"
#include "target/death/memory_text.h"

/* Distances from the _Unwind_Exception, which ends the header that precedes the thrown object. */
enum {
    TYPE_BEFORE = 80,
    HANDLER_COUNT_BEFORE = 40,
    OBJECT_AFTER = 32,
};

enum {
    TYPE_INFO_NAME = 8,
    WHAT_SLOT = 16, /* after the two destructors of std::exception */
    MEMBERS_SEARCHED = 8,
    SHORTEST_MESSAGE = 3,
};

/* The vendor, the language, and a last byte that is 1 for an exception that std::rethrow_exception() threw. */
static bool is_cpp_class(uint64_t class)
{
    return (class | 1) == UINT64_C(0x474e5543432b2b01) || (class | 1) == UINT64_C(0x434c4e47432b2b01);
}

/* createdump leaves out the pages that hold vtables and type_info, whose pointers then come from the file. */
static uint64_t pointer_or_zero(struct target *target, uint64_t address)
{
    uint64_t value;
    if (process_read_u64(target->process, address, &value))
        return value;
    struct image *image = process_image_at(target->process, address);
    return image ? image_file_pointer(target->process, image, address) : 0;
}

static const char *type_name(struct target *target, uint64_t type_info)
{
    static const char PREFIX[] = "typeinfo name for ";
    const char *mangled = narrow_text_at(target, pointer_or_zero(target, type_info + TYPE_INFO_NAME));
    if (!mangled)
        return NULL;
    const char *name = demangle(&target->arena, arena_format(&target->arena, "_ZTS%s", mangled + (*mangled == '*')));
    return starts_with(name, PREFIX) ? name + strlen(PREFIX) : mangled;
}

/* The text of a what() that only returns a literal, on x64: lea rax, [rip + distance]; ret */
static const char *literal_returned(struct target *target, uint64_t function)
{
    uint8_t buffer[12];
    if (!memory_readable(process_read(target->process, function, buffer, sizeof buffer)))
        return NULL;
    struct bytes code = {buffer, sizeof buffer};
    size_t start = bytes_start_with(code, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0; /* endbr64 */
    code = bytes_from(code, start);
    return bytes_start_with(code, "\x48\x8d\x05", 3) && bytes_u8(code, 7) == 0xc3
               ? narrow_text_at(target, function + start + 7 + sign_extend(bytes_u32(code, 3), 32))
               : NULL;
}

static bool is_ascii(const char *text)
{
    while (*text && (uint8_t)*text < 0x80)
        text++;
    return !*text;
}

/* what() cannot be run. Where it is no literal, it is the first member that points to text, as in runtime_error. */
static const char *read_what(struct target *target, uint64_t object, const char *type)
{
    uint64_t first = pointer_or_zero(target, object);
    if (strcmp(type, "char const*") == 0)
        return narrow_text_at(target, first);
    uint64_t what = process_image_at(target->process, first) ? pointer_or_zero(target, first + WHAT_SLOT) : 0;
    if (!process_image_at(target->process, what))
        return NULL;
    const char *text = literal_returned(target, what);
    for (uint64_t member = 1; !text && member <= MEMBERS_SEARCHED; member++) {
        text = narrow_text_at(target, pointer_or_zero(target, object + 8 * member));
        if (text && (strlen(text) < SHORTEST_MESSAGE || (member > 1 && !is_ascii(text))))
            text = NULL;
    }
    return text;
}

static bool read_exception(struct target *target, uint64_t header, struct cpp_exception *exception)
{
    uint32_t handlers;
    uint64_t class;
    /* std::terminate() counts as a handler. An exception without one is stale. */
    if (header % 8 || !process_read_u64(target->process, header, &class) || !is_cpp_class(class) ||
        !process_read_u32(target->process, header - HANDLER_COUNT_BEFORE, &handlers) || !handlers)
        return false;
    /* libstdc++ keeps a rethrown exception's object where the type would be. */
    uint64_t object = class & 1 ? pointer_or_zero(target, header - TYPE_BEFORE) : header + OBJECT_AFTER;
    exception->type = type_name(target, pointer_or_zero(target, object - OBJECT_AFTER - TYPE_BEFORE));
    exception->what = exception->type ? read_what(target, object, exception->type) : NULL;
    return exception->type;
}

bool find_cpp_exception(struct target *target, uint64_t start, uint64_t end, struct cpp_exception *exception)
{
    for (uint64_t slot = start; slot < end && slot - start < MAX_FRAME_SEARCH; slot += 8) {
        uint64_t word = pointer_or_zero(target, slot);
        if (read_exception(target, word, exception) || read_exception(target, word + TYPE_BEFORE, exception) ||
            read_exception(target, word - OBJECT_AFTER, exception))
            return true;
    }
    return false;
}
