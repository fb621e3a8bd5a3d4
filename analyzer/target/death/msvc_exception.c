/* MSVC's throw passes the object, and a description of the types that can catch it, whose pointers are RVAs. */
#include "image/demangle.h"
#include "image/symbols.h"
#include "target/death/cpp_exception.h"
#include "target/death/memory_text.h"

enum {
    PARAMETER_OBJECT = 1,
    PARAMETER_THROW_INFO = 2,
    PARAMETER_IMAGE_BASE = 3,
    THROW_INFO_TYPES = 12,
    TYPE_DESCRIPTOR = 4,
    TYPE_DISPLACEMENT = 8,
    DESCRIPTOR_NAME = 16,
    STD_EXCEPTION_WHAT = 8,
    MOST_BASES = 64,
};

static uint64_t follow(struct target *target, uint64_t base, uint64_t address)
{
    uint32_t rva;
    return address && process_read_u32(target->process, address, &rva) && rva ? base + rva : 0;
}

/* Descriptors lie in writable data, which small dumps lack, but nothing changes their names. */
static const char *descriptor_name(struct target *target, uint64_t descriptor)
{
    const char *name = narrow_text_at(target, descriptor + DESCRIPTOR_NAME);
    struct image *image = name ? NULL : process_image_at(target->process, descriptor);
    return image ? bytes_string(image_file_view(target->process, image, descriptor + DESCRIPTOR_NAME), 0) : name;
}

/* .?AVruntime_error@std@@ names a class, and .?AU a struct. */
static const char *readable_type(struct target *target, const char *name)
{
    if (!starts_with(name, ".?AV") && !starts_with(name, ".?AU"))
        return name;
    const char *readable = demangle(&target->arena, arena_format(&target->arena, "?%s", name + strlen(".?AV")));
    return *readable == '?' ? name : readable;
}

void read_msvc_exception(struct target *target, const struct windows_exception *record, struct cpp_exception *exception)
{
    uint64_t base = record->parameters[PARAMETER_IMAGE_BASE], what;
    uint64_t types = follow(target, base, record->parameters[PARAMETER_THROW_INFO] + THROW_INFO_TYPES);
    uint32_t count, displacement;
    if (!types || !process_read_u32(target->process, types, &count))
        return;
    /* The object's own type comes first. */
    for (uint64_t i = 0; i < count && i < MOST_BASES; i++) {
        uint64_t type = follow(target, base, types + 4 + 4 * i);
        const char *name = type ? descriptor_name(target, follow(target, base, type + TYPE_DESCRIPTOR)) : NULL;
        if (name && !i)
            exception->type = readable_type(target, name);
        if (name && strcmp(name, ".?AVexception@std@@") == 0 &&
            process_read_u32(target->process, type + TYPE_DISPLACEMENT, &displacement) &&
            process_read_u64(target->process, record->parameters[PARAMETER_OBJECT] + displacement + STD_EXCEPTION_WHAT,
                             &what))
            exception->what = narrow_text_at(target, what);
    }
}
