#include "checks/assert_search.h"

#include "base/budgets.h"
#include "heap/gc_heap.h"
#include "target/crash.h"

enum {
    ASSERT_TEXT_SIZE = 4096,
    /* The C library formats a line in a buffer on the stack, which outlasts the call. */
    REACH_BELOW_FRAMES = 32 << 10,
    REACH_ABOVE_FRAMES = 128 << 10,
    REACH_OF_POINTERS = 32 << 10,
};

static const char RUNTIME_HEADER[] = "Assert failure(PID ", PAL_HEADER[] = "ASSERT FAILED\n";

static void search_bytes(struct bytes bytes, const char *header, struct console_log *found)
{
    while ((bytes = bytes_find(bytes, header)).size && found->asserts.count < MAX_LOG_ENTRIES) {
        size_t size = strnlen((const char *)bytes.data, bytes.size < ASSERT_TEXT_SIZE ? bytes.size : ASSERT_TEXT_SIZE);
        console_log_parse(found, bytes_slice(bytes, 0, size));
        bytes = bytes_from(bytes, size);
    }
}

/* Up to .NET 6, the runtime formats the text as UTF-16 on its heap, and a local variable points to it. */
static void read_pointed_text(struct bytes text, struct console_log *found)
{
    if (!bytes_start_with(text, u"\nAssert failure(", sizeof u"\nAssert failure(" - 2))
        return;
    size_t size = 0;
    while (size < 2 * ASSERT_TEXT_SIZE && bytes_u16(text, size))
        size += 2;
    struct text plain = {0};
    text_append_utf16(&plain, bytes_slice(text, 0, size));
    search_bytes(text_bytes(&plain), RUNTIME_HEADER, found);
    text_free(&plain);
}

/* The platform layer traps at once, so only the thread that took the signal can have its text. */
static void search_around(const struct dump *dump, uint64_t sp, bool took_signal, struct console_log *found)
{
    const struct dump_segment *segment = dump_segment_at(dump, sp);
    if (!segment)
        return;
    uint64_t reach = took_signal ? REACH_BELOW_FRAMES : 0,
             below = sp - segment->start < reach ? sp - segment->start : reach;
    struct bytes stack = dump_view(dump, sp - below);
    if (stack.size > below + REACH_ABOVE_FRAMES)
        stack.size = below + REACH_ABOVE_FRAMES;
    search_bytes(stack, RUNTIME_HEADER, found);
    if (took_signal)
        search_bytes(stack, PAL_HEADER, found);
    for (size_t at = below + -sp % 8; at < stack.size && at < below + REACH_OF_POINTERS; at += 8)
        if (bytes_u64(stack, at) > UINT16_MAX && bytes_u64(stack, at) % 8 == 0)
            read_pointed_text(dump_view(dump, bytes_u64(stack, at)), found);
}

/* A signal's handler can run on another stack than the frames that it interrupted. */
void search_stack_for_asserts(struct target *target, struct thread *thread, struct console_log *found)
{
    if (!thread->os)
        return;
    uint64_t sp = thread->os->registers.value[target->dump->arch->sp];
    bool took_signal = thread->os == target_signal(target)->thread;
    search_around(target->dump, sp, took_signal, found);
    const struct stack *stack = thread_stack(target, thread);
    if (stack->first < stack->frames.count && stack->frames.items[stack->first].sp - sp > REACH_OF_POINTERS / 2)
        search_around(target->dump, stack->frames.items[stack->first].sp, took_signal, found);
}

bool search_memory_for_asserts(struct target *target, struct console_log *found)
{
    const struct gc_heap *heap = target->clr ? heap_shape(target->heap) : NULL;
    uint64_t searched = 0, searched_in_heap = 0;
    vector_each (segment, &target->dump->segments) {
        /* Only a program that imitates the runtime leaves the text in the GC heap, so a large one is passed over. */
        if (heap && gc_heap_segment_at(heap, segment->start + segment->bytes.size / 2) &&
            (searched_in_heap += segment->bytes.size) > MAX_ASSERT_SEARCH_IN_HEAP)
            continue;
        if (segment->writable && (searched += segment->bytes.size) <= MAX_ASSERT_SEARCH)
            search_bytes(segment->bytes, RUNTIME_HEADER, found);
    }
    return searched <= MAX_ASSERT_SEARCH;
}
