/* An object whose MethodTable pointer or header is damaged, and the overrun that may have done it. */
#include "base/budgets.h"
#include "checks/heap/findings.h"
#include "clr/types/names.h"
#include "target/address_index.h"

enum {
    BYTES_SHOWN = 32,
};

/* Finds a MethodTable one bit away from the damaged pointer, whose size leads to the next sound object. */
static uint64_t guess_method_table(struct clr *clr, const struct object_error *error)
{
    uint32_t length = (uint32_t)clr_read_or_zero(clr, error->object, ArrayBase_m_NumComponents);
    for (unsigned bit = 3; bit < 64; bit++) {
        struct method_table table;
        uint64_t guess = error->value ^ UINT64_C(1) << bit;
        if (method_table_validity(clr, guess) == VALID && method_table_read(clr, guess, &table) &&
            object_size_of(&(struct object_sizes){guess, table.base_size, table.component_size}, length) ==
                error->resumed - error->object)
            return guess;
    }
    return 0;
}

/* How far the bytes go on as text of `width` bytes a character. */
static size_t text_length(struct bytes bytes, size_t width)
{
    size_t length = 0;
    for (uint64_t character; (character = bytes_integer(bytes, length, width)) >= ' ' && character <= '~';)
        length += width;
    return length;
}

/* How far the bytes repeat those at `first`. The word at `marked` may have had its low bits changed by a GC. */
static size_t repeat_length(struct bytes bytes, size_t period, size_t marked)
{
    size_t length = period;
    while (length < bytes.size &&
           (bytes.data[length] ^ bytes.data[length % period]) <= (length == marked ? OBJECT_MARK_BITS : 0))
        length++;
    return length >= 2 * period && bytes_integer(bytes, 0, period) ? length : 0;
}

static size_t pattern_length(struct bytes bytes, size_t marked)
{
    size_t longest = 0;
    for (size_t width = 1; width <= sizeof(uint64_t); width *= 2) {
        size_t text = width <= 2 ? text_length(bytes, width) : 0, repeat = repeat_length(bytes, width, marked);
        longest = text > longest ? text : longest;
        longest = repeat > longest ? repeat : longest;
    }
    return longest;
}

static void add_written_bytes(struct check *check, struct finding *finding, struct bytes written)
{
    struct text hex = {0};
    for (size_t i = 0; i < written.size && i < BYTES_SHOWN; i++)
        text_format(&hex, "%02x", written.data[i]);
    add_evidence(finding, "written", json_string(text_string(&hex)));
    size_t shown = hex.length / 2;
    const char *more = written.size > shown ? "..." : "";
    struct text wide = {0};
    text_append_utf16(&wide, bytes_slice(written, 0, shown));
    if (text_length(written, 1) >= shown)
        add_detail(check, finding, "it wrote \"%.*s\"%s", (int)shown, written.data, more);
    else if (text_length(written, 2) >= shown)
        add_detail(check, finding, "it wrote UTF-16 \"%s\"%s", text_string(&wide), more);
    else
        add_detail(check, finding, "it wrote %s%s", text_string(&hex), more);
    text_free(&wide);
    text_free(&hex);
}

/*
 * An overrun crosses the padding of the victim's header, which is otherwise zero. It reaches as far as its pattern
 * goes, or else to the last word that is known to be wrong.
 */
static void add_overrun(struct check *check, struct finding *finding, const struct object_error *error,
                        uint64_t previous)
{
    const struct dump *dump = check->target->dump;
    struct typed_object buffer;
    if (!typed_object_read(check->target->heap, previous, &buffer) || buffer.type->is_free)
        return;
    uint64_t header = error->object - PADDED_HEADER_SIZE, start = previous + buffer.size - PADDED_HEADER_SIZE;
    uint64_t end = error->resumed ? error->resumed : error->object + MAX_OBJECT_SEARCH;
    struct bytes bytes = dump_view(dump, start);
    bytes.size = bytes.size < end - start ? bytes.size : end - start;
    size_t pattern = pattern_length(bytes, error->object - start);
    bool broke_type = error->fault == FAULT_METHOD_TABLE || error->fault == FAULT_TOO_LARGE;
    if (start > header || !bytes_u64(bytes, header - start) || !bytes_slice(bytes, error->object - start, 8).data)
        return;
    /* Zeros are sound bytes of a header, and then the MethodTable pointer follows. */
    size_t header_end = error->object - start - (size_t)__builtin_clzll(bytes_u64(bytes, header - start)) / 8;
    bool has_pattern = pattern > error->object - start || (!broke_type && pattern >= header_end);
    if (!has_pattern && !(broke_type && buffer.type->component_size))
        return;
    size_t size = !broke_type ? header_end : has_pattern ? pattern : error->object + sizeof(uint64_t) - start;
    const char *type = describe_type(check, buffer.type->method_table);
    add_evidence(finding, "overrun_start", json_address(start));
    add_evidence(finding, "overrun_bytes", json_id(size));
    add_detail(check, finding, "%s 0x%" PRIx64 " was overrun by %s%zu bytes, from 0x%" PRIx64, type, previous,
               has_pattern ? "" : "at least ", size, start);
    add_written_bytes(check, finding, bytes_slice(bytes, 0, size));
    finding->subject = arena_format(&check->analysis->arena, "overrun of %s", type);
}

void report_bad_method_table(struct check *check, const struct object_error *error)
{
    if (!should_report(check, FINDING_OBJECT_BAD_METHOD_TABLE, error->object))
        return;
    struct finding *finding = add_finding(
        check, FINDING_OBJECT_BAD_METHOD_TABLE, "the object at 0x%" PRIx64 " has a corrupted %s", error->object,
        error->fault == FAULT_TOO_LARGE ? "length or MethodTable pointer" : "MethodTable pointer");
    const char *previous_type = error->previous ? object_type_name(check->clr, error->previous) : NULL;
    add_evidence(finding, "address", json_address(error->object));
    add_bad_pointer(check, finding, error->object, error->value, guess_method_table(check->clr, error));
    add_evidence(finding, "previous_object", error->previous ? json_address(error->previous) : json_null());
    add_evidence(finding, "previous_type", json_text(previous_type));
    add_evidence(finding, "skipped_bytes", json_id(error->resumed ? error->resumed - error->object : 0));
    add_overrun(check, finding, error, error->previous);
    struct typed_object object;
    if (error->fault == FAULT_TOO_LARGE && typed_object_read(check->target->heap, error->object, &object))
        add_detail(check, finding, "as %s it would have %" PRIu64 " bytes, and run over what follows it",
                   describe_type(check, object.type->method_table), object.size);
    if (error->previous && !finding->subject)
        add_detail(check, finding, "the object before it, whose overrun would do this, is %s 0x%" PRIx64,
                   previous_type ? previous_type : "at", error->previous);
}

void report_bad_header(struct check *check, const struct object_error *error)
{
    uint64_t header = error->object - PADDED_HEADER_SIZE, found = dump_u64_or_zero(check->target->dump, header);
    if (!should_report(check, FINDING_OBJECT_BAD_HEADER, header))
        return;
    const char *type = describe_type(check, object_method_table(check->clr, error->object));
    struct finding *finding =
        add_finding(check, FINDING_OBJECT_BAD_HEADER, "the header of %s 0x%" PRIx64 " %s", type, error->object,
                    error->fault == FAULT_SYNC_BLOCK  ? "names a sync block that is not its own"
                    : error->fault == FAULT_THIN_LOCK ? "is locked by a managed id that no thread has"
                                                      : "has bits that the runtime never sets");
    add_evidence(finding, "address", json_address(error->object));
    add_evidence(finding, "type", json_text(type));
    add_bad_pointer(check, finding, header, found, 0);
    const struct heap_segment *segment = gc_heap_segment_at(heap_shape(check->target->heap), header - 1);
    struct heap_object previous;
    if (segment && indexed_object_at(check->target, segment, header - 1, &previous))
        add_overrun(check, finding, error, previous.address);
}
