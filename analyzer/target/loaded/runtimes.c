#include "target/loaded/runtimes.h"

#include <strings.h>

#include "unwind/stack.h"

static bool is_runtime_library(const struct image *image)
{
    return starts_with(image->name, "libcoreclr.") || strcasecmp(image->name, "coreclr.dll") == 0;
}

runtime_list runtime_libraries(struct process *process)
{
    runtime_list libraries = {0};
    vector_each (image, &process->images)
        if (is_runtime_library(*image))
            vector_push(&libraries, *image);
    return libraries;
}

struct image *crashed_runtime(struct process *process)
{
    runtime_list libraries = runtime_libraries(process);
    size_t count = libraries.count;
    vector_free(&libraries);
    if (count < 2 || !process->dump->signal.thread)
        return NULL;
    struct unwinder unwinder = {.process = process, .native = native_unwinder_create(process)};
    struct stack stack = stack_walk(&unwinder, process->dump->signal.thread, NULL, STACK_FOLDED);
    /* Each runtime's signal handler passes a signal on to the other's, so look below the handlers. */
    size_t first = stack.interruptions.count ? stack.interruptions.items[0].frame : 0;
    struct image *found = NULL;
    for (size_t i = first; i < stack.frames.count && !found; i++) {
        struct image *image = process_image_at(process, stack.frames.items[i].ip);
        found = image && is_runtime_library(image) ? image : NULL;
    }
    stack_free(&stack);
    native_unwinder_destroy(unwinder.native);
    return found;
}
