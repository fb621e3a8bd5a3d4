#include "aot/program.h"
#include "base/budgets.h"
#include "base/json.h"

enum reason {
    REASON_UNHANDLED_EXCEPTION = 1,
    REASON_FAIL_FAST = 2,
    REASON_UNHANDLED_IN_CALLBACK = 4,
    REASON_ASSERT = 5,
};

struct crash_text {
    json_t *document;
    bool is_empty;
    struct map type_names, method_names, method_starts;
    const struct death_note *note;
};

/* Every value is a string. */
static uint64_t number_member(const json_t *object, const char *key)
{
    const char *text = json_text_member(object, key);
    return text ? strtoull(text, NULL, 0) : 0;
}

static void collect_names(struct clr *clr, struct crash_text *text, const json_t *exception, unsigned depth)
{
    size_t index;
    json_t *item;
    map_put(&text->type_names, object_method_table(clr, number_member(exception, "address")),
            (void *)json_text_member(exception, "type"));
    json_array_foreach(json_object_get(exception, "stack"), index, item)
    {
        uint64_t ip = number_member(item, "ip"), start = ip - number_member(item, "offset");
        if (!json_text_member(item, "name"))
            continue;
        map_put(&text->method_names, start, (void *)json_text_member(item, "name"));
        map_put_address(&text->method_starts, ip, start);
        if (ip != start)
            map_put_address(&text->method_starts, ip - 1, start);
    }
    json_array_foreach(json_object_get(exception, "inner"), index, item) if (depth < MAX_INNER_EXCEPTIONS)
        collect_names(clr, text, item, depth + 1);
}

static struct crash_text *crash_text(struct program *program)
{
    struct clr *clr = program->clr;
    if (program->crash_text)
        return program->crash_text;
    struct crash_text *text = program->crash_text = arena_new(&clr->arena, struct crash_text);
    char buffer[MAX_CRASH_TEXT_SIZE + 1] = "";
    struct text valid = {0};
    /* The runtime cuts a long message at any byte, and escapes no control character but the usual ones. */
    if (program->runtime.crash_text &&
        dump_read(clr->process->dump, program->runtime.crash_text, buffer, MAX_CRASH_TEXT_SIZE)) {
        text->is_empty = !*buffer;
        text_append_valid_utf8(&valid, buffer);
    }
    text->document = json_loads(text_string(&valid), JSON_ALLOW_NUL, NULL);
    text_free(&valid);
    collect_names(clr, text, json_object_get(text->document, "exception"), 0);
    return text;
}

void crash_text_free(struct program *program)
{
    struct crash_text *text = program->crash_text;
    if (!text)
        return;
    json_decref(text->document);
    map_free(&text->type_names);
    map_free(&text->method_names);
    map_free(&text->method_starts);
}

const char *crash_text_version(struct program *program)
{
    return json_text_member(crash_text(program)->document, "runtime_version");
}

const char *crash_text_type_name(struct program *program, uint64_t method_table)
{
    return map_get(&crash_text(program)->type_names, method_table);
}

const char *crash_text_method_name(struct program *program, uint64_t method)
{
    return map_get(&crash_text(program)->method_names, method);
}

uint64_t crash_text_method_at(struct program *program, uint64_t address)
{
    return map_get_address(&crash_text(program)->method_starts, address);
}

/* For a core that has lost the heap, or whose objects have moved since. */
static const struct exception *described_exception(struct clr *clr, const json_t *described, unsigned depth)
{
    if (!json_is_object(described) || depth >= MAX_INNER_EXCEPTIONS)
        return NULL;
    const json_t *stack = json_object_get(described, "stack");
    struct exception *exception = arena_new(&clr->arena, struct exception);
    *exception = (struct exception){
        .address = number_member(described, "address"),
        .type = json_text_member(described, "type"),
        .message = json_text_member(described, "message"),
        .hresult = (uint32_t)number_member(described, "hr"),
        .items = arena_allocate(&clr->arena, json_array_size(stack), sizeof *exception->items),
        .inner = described_exception(clr, json_array_get(json_object_get(described, "inner"), 0), depth + 1),
    };
    for (size_t i = 0; i < json_array_size(stack); i++) {
        const json_t *frame = json_array_get(stack, i);
        uint64_t ip = number_member(frame, "ip") - (number_member(frame, "offset") != 0);
        const struct code *code = aot_code_at(clr, ip);
        uint64_t method = code ? code->method : crash_text_method_at(program_of(clr), ip);
        if (code || method)
            exception->items[exception->count++] = (struct exception_frame){.ip = ip, .method = method};
    }
    return exception;
}

static enum death_kind kind_of(uint64_t reason, const char *message)
{
    if (reason == REASON_UNHANDLED_EXCEPTION || reason == REASON_UNHANDLED_IN_CALLBACK)
        return DEATH_UNHANDLED_EXCEPTION;
    /* The class library has no exception for a fault outside the null page, and fails fast with these words. */
    if (reason == REASON_FAIL_FAST && message && starts_with(message, "Access Violation: Attempted to read or write"))
        return DEATH_ACCESS_VIOLATION;
    return reason == REASON_FAIL_FAST || reason == REASON_ASSERT ? DEATH_FAIL_FAST : DEATH_RUNTIME_ERROR;
}

const struct death_note *aot_death_note(struct clr *clr)
{
    struct crash_text *text = crash_text(program_of(clr));
    static const struct death_note EMPTY = {.kind = DEATH_NOT_BY_RUNTIME};
    if (text->note || !json_text_member(text->document, "reason"))
        return text->is_empty ? &EMPTY : text->note;
    const json_t *described = json_object_get(text->document, "exception");
    const struct exception *exception = clr_exception(clr, number_member(described, "address"));
    struct death_note *note = arena_new(&clr->arena, struct death_note);
    note->os_id = number_member(text->document, "thread");
    note->message = json_text_member(text->document, "message");
    note->kind = kind_of(number_member(text->document, "reason"), note->message);
    note->exception = exception ? exception : described_exception(clr, described, 0);
    return text->note = note;
}
