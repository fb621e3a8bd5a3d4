#include "target/loaded/native_code.h"

#include <strings.h>

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

enum native_origin native_origin(struct target *target, const struct frame *frame)
{
    static const char *const SYSTEM[] = {"libc.",     "libc-",    "libpthread", "ld-musl",   "libsystem_",
                                         "libstdc++", "libc++",   "libgcc_s",   "ntdll.",    "kernelbase.",
                                         "kernel32.", "ucrtbase", "msvcrt.",    "vcruntime", "msvcp"};
    static const char *const HOST[] = {"libhostfxr.", "libhostpolicy.", "hostfxr.", "hostpolicy."};
    const struct image *image =
        frame->kind == FRAME_NATIVE ? process_image_at(target->process, frame_instruction(frame)) : NULL;
    if (!image)
        return NATIVE_NONE;
    if (image == target->runtime_image)
        return NATIVE_RUNTIME;
    if (starts_with_any(image->name, SYSTEM, COUNT_OF(SYSTEM)))
        return NATIVE_SYSTEM;
    bool is_host = starts_with_any(image->name, HOST, COUNT_OF(HOST)) || (image->is_main && target->runtime_image);
    return is_host ? NATIVE_HOST : NATIVE_OTHER;
}
