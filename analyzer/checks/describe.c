/* The words that findings use for threads, types, methods and bad pointers. */
#include "checks/check.h"
#include "clr/types/names.h"
#include "target/user_code.h"

enum {
    MOST_THREADS_NAMED = 8,
    SHORTEST_TEXT = 4,
    SHORTEST_MASKED_NUMBER = 3,
    SHORTEST_MASKED_HEX = 8,
    HRESULT_LENGTH = 10,
};

static void append_thread(struct check *check, const struct thread *thread, struct text *text)
{
    if (thread->os_id)
        text_format(text, "%" PRIu64, thread->os_id);
    else
        text_format(text, "#%td", thread - check->target->threads.items);
}

const char *describe_threads(struct check *check, struct thread *const *threads, size_t count)
{
    struct text text = {0};
    text_append(&text, count == 1 ? "thread " : "threads ");
    for (size_t i = 0; i < count && i < MOST_THREADS_NAMED; i++) {
        text_append(&text, !i ? "" : i + 1 == count ? " and " : ", ");
        append_thread(check, threads[i], &text);
    }
    if (count > MOST_THREADS_NAMED)
        text_format(&text, " and %zu more", count - MOST_THREADS_NAMED);
    return text_finish(&text, &check->analysis->arena);
}

const char *describe_thread(struct check *check, struct thread *thread)
{
    return thread ? describe_threads(check, &thread, 1) : "an unknown thread";
}

const char *describe_type(struct check *check, uint64_t method_table)
{
    const char *name = clr_type_name(check->clr, method_table);
    return name ? name : arena_format(&check->analysis->arena, "the type at 0x%" PRIx64, method_table);
}

const char *describe_method(struct check *check, uint64_t method)
{
    const char *name = clr_method_name(check->clr, method);
    return name ? name : arena_format(&check->analysis->arena, "the method at 0x%" PRIx64, method);
}

bool is_user_method(struct check *check, uint64_t method)
{
    return method_origin(check->target, method) > ORIGIN_CORE_LIBRARY;
}

const char *innermost_user_method(struct check *check, const struct stack *stack, size_t first)
{
    uint64_t innermost = 0;
    for (size_t i = first; i < stack->frames.count; i++) {
        const struct frame *frame = &stack->frames.items[i];
        if (frame->kind != FRAME_MANAGED || dispatches_exceptions(check->clr, frame->method))
            continue;
        if (is_user_method(check, frame->method))
            return clr_method_name(check->clr, frame->method);
        innermost = innermost ? innermost : frame->method;
    }
    return innermost ? clr_method_name(check->clr, innermost) : NULL;
}

const char *innermost_application_method(struct check *check, const struct stack *stack, size_t first)
{
    for (size_t i = first; i < stack->frames.count; i++)
        if (frame_origin(check->target, &stack->frames.items[i]) == ORIGIN_APPLICATION)
            return clr_method_name(check->clr, stack->frames.items[i].method);
    return NULL;
}

bool is_starting_runtime(struct check *check, struct thread *thread)
{
    vector_each (frame, &thread_stack(check->target, thread)->frames) {
        const char *name = frame->kind == FRAME_NATIVE ? frame_place(check->target, frame, false).name : NULL;
        if (name && strcmp(name, "coreclr_initialize") == 0)
            return true;
    }
    return false;
}

const struct frame *innermost_method_frame(const struct stack *stack)
{
    vector_each (frame, &stack->frames)
        if (frame->method)
            return frame;
    return NULL;
}

/* Printable characters of `width` bytes each, then nothing but zeros. */
static bool read_as_text(uint64_t value, unsigned width, char text[static 9])
{
    size_t length = 0;
    for (; value; value >>= 8 * width) {
        uint64_t character = value % (1U << 8 * width);
        if (character < ' ' || character > '~')
            return false;
        text[length++] = (char)character;
    }
    text[length] = 0;
    return length * width >= SHORTEST_TEXT + width - 1;
}

const char *describe_as_text(struct check *check, uint64_t word)
{
    char text[9];
    if (read_as_text(word, 1, text))
        return arena_format(&check->analysis->arena, "text \"%s\"", text);
    return read_as_text(word, 2, text) ? arena_format(&check->analysis->arena, "UTF-16 text \"%s\"", text) : NULL;
}

/* Short numbers, as in "tcache 2" or "v8", are parts of names, and an HRESULT is the same in every run. */
const char *mask_numbers(const char *text, struct arena *arena)
{
    struct text masked = {0};
    while (*text) {
        size_t prefix = starts_with(text, "0x") ? 2 : 0;
        size_t length = prefix + strspn(text + prefix, "0123456789abcdefABCDEF");
        size_t decimal = strspn(text, "0123456789");
        bool is_hex = length >= SHORTEST_MASKED_HEX && strcspn(text, "0123456789") < length;
        if (prefix && length == HRESULT_LENGTH && text[prefix] == '8') {
            text_append_bytes(&masked, text, length);
            text += length;
            continue;
        }
        length = is_hex ? length : decimal >= SHORTEST_MASKED_NUMBER ? decimal : 0;
        text_append_bytes(&masked, length ? "N" : text, 1);
        text += length ? length : 1;
    }
    return text_finish(&masked, arena);
}

struct looks {
    const char *pattern, *description;
};

static struct looks judge_looks(struct check *check, uint64_t found, uint64_t expected)
{
    struct arena *arena = &check->analysis->arena;
    const struct dump *dump = check->target->dump;
    if (!found)
        return (struct looks){"null", "null"};
    if (check->clr && method_table_validity(check->clr, found) == VALID)
        return (struct looks){"other-type", arena_format(arena, "the MethodTable of %s", describe_type(check, found))};
    if (expected && __builtin_popcountll(found ^ expected) == 1)
        return (struct looks){"bit-flip", arena_format(arena, "bit %d flipped", __builtin_ctzll(found ^ expected))};
    const char *text = describe_as_text(check, found);
    if (text)
        return (struct looks){"text", text};
    if (dump_status(dump, found) == MEMORY_UNMAPPED && !dump_mapping_at(dump, found) && check->clr &&
        clr_pointer_is_wild(check->clr, found & ~UINT64_C(7)))
        return (struct looks){"unmapped", "points to no memory"};
    const struct dump_mapping *mapping = dump_mapping_at(dump, found);
    if (mapping && !mapping->deleted)
        return (struct looks){"unknown", arena_format(arena, "points into %s", path_name(mapping->path))};
    return (struct looks){"unknown", NULL};
}

void add_bad_pointer(struct check *check, struct finding *finding, uint64_t address, uint64_t found, uint64_t expected)
{
    struct looks looks = judge_looks(check, found, expected);
    add_evidence(finding, "found", json_address(found));
    add_evidence(finding, "expected", expected ? json_address(expected) : json_null());
    add_evidence(finding, "pattern", json_string(looks.pattern));
    add_evidence(finding, "looks_like", json_text(looks.description));
    finding->damage.address = address;
    finding->damage.found = found;
    finding->damage.expected = expected;
    struct text line = {0};
    text_format(&line, "at 0x%" PRIx64 "   found 0x%016" PRIx64, address, found);
    if (looks.description)
        text_format(&line, " (%s)", looks.description);
    if (expected)
        text_format(&line, "   expected 0x%" PRIx64, expected);
    add_detail(check, finding, "%s", text_string(&line));
    text_free(&line);
}
