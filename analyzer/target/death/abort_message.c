#include "target/death/abort_message.h"

#include "base/budgets.h"
#include "log/console_log.h"
#include "target/death/memory_text.h"

enum {
    SMALLEST_PAGE = 4096,
    LARGEST_MESSAGE_MAPPING = 64 << 10,
    LARGEST_LIBRARY_DATA = 1 << 20,
};

/* glibc copies the message into a mapping of its own, after the mapping's size. */
static const char *message_in_mapping(struct target *target, uint64_t address)
{
    uint32_t size;
    if (!address || address % SMALLEST_PAGE || !process_read_u32(target->process, address, &size) || !size ||
        size % SMALLEST_PAGE || size > LARGEST_MESSAGE_MAPPING)
        return NULL;
    const char *text = narrow_text_at(target, address + sizeof size);
    return text && strchr(text, ' ') && ends_with(text, "\n")
               ? arena_format(&target->arena, "%.*s", (int)strlen(text) - 1, text)
               : NULL;
}

/* __abort_msg points to that mapping. It is found by value, since the library's file and its symbols may be absent. */
static const char *message_in_data(struct target *target, const struct image *library)
{
    const struct dump *dump = target->dump;
    uint64_t start =
        library->end - library->start > LARGEST_LIBRARY_DATA ? library->end - LARGEST_LIBRARY_DATA : library->start;
    for (size_t i = dump_segment_index(dump, start); i < dump->segments.count; i++) {
        const struct dump_segment *segment = &dump->segments.items[i];
        if (segment->start >= library->end)
            break;
        uint64_t offset = start > segment->start ? (start - segment->start) & ~UINT64_C(7) : 0;
        for (; segment->writable && offset < segment->bytes.size && segment->start + offset < library->end;
             offset += 8) {
            const char *message = message_in_mapping(target, bytes_u64(segment->bytes, offset));
            if (message)
                return message;
        }
    }
    return NULL;
}

/* Whether the text reads as an assert or, if it is one of the library's constants, as its last words. */
static bool is_abort_text(const char *text, bool is_constant)
{
    struct console_log log = {0};
    console_log_parse(&log, (struct bytes){(const uint8_t *)text, strlen(text)});
    bool known = is_constant ? log.last_words.count : log.asserts.count;
    console_log_free(&log);
    return known && !strstr(text, "%s");
}

/* createdump does not save that pointer, but the frames that printed the message still point to it or to its copy. */
static const char *message_on_stack(struct target *target, const struct image *library, uint64_t start, uint64_t end)
{
    const char *found = NULL;
    uint64_t word;
    for (uint64_t slot = start; slot < end && slot - start < MAX_FRAME_SEARCH; slot += 8) {
        if (!process_read_u64(target->process, slot, &word))
            continue;
        const char *text = message_in_mapping(target, word);
        if (text)
            return text;
        bool is_constant = word >= library->start && word < library->end;
        text = found ? NULL : narrow_text_at(target, word);
        if (text && is_constant &&
            (strcmp(text, "stack smashing detected") == 0 || strcmp(text, "buffer overflow detected") == 0))
            found = arena_format(&target->arena, "*** %s ***: terminated", text);
        else if (text && strchr(text, ' ') && is_abort_text(text, is_constant))
            found = text;
    }
    return found;
}

const char *abort_message(struct target *target, const struct stack *stack, size_t first)
{
    const struct frame *top = &stack->frames.items[first], *caller = top;
    const struct image *library = process_image_at(target->process, top->ip);
    if (!library || !(starts_with(library->name, "libc.so.") || starts_with(library->name, "libc-")))
        return NULL;
    while (caller < vector_last(&stack->frames) && process_image_at(target->process, caller->ip) == library)
        caller++;
    const char *message = message_in_data(target, library);
    return message ? message : message_on_stack(target, library, top->sp, caller->sp);
}
