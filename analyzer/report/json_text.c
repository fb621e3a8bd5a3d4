/*
 * The same text as jansson's own writer gives, which takes three times as long over a thousand stacks as all the rest
 * of a report. Here a value that occurs many times is written once, and jansson spells only what needs escapes.
 */
#include "report/report.h"

struct span {
    size_t start, length, depth;
};

struct writer {
    struct text *output;
    struct map written; /* spans, by shared value */
    struct arena arena;
};

static void write_value(struct writer *writer, const json_t *value, size_t depth);

static bool needs_no_escapes(const char *string, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (string[i] < ' ' || string[i] > '~' || string[i] == '"' || string[i] == '\\')
            return false;
    return true;
}

static int append_piece(const char *piece, size_t size, void *output)
{
    text_append_bytes(output, piece, size);
    return 0;
}

static void write_by_library(struct writer *writer, const json_t *value)
{
    if (json_dump_callback(value, append_piece, writer->output, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) != 0)
        text_append(writer->output, "null");
}

static void write_string(struct writer *writer, const char *string, size_t length)
{
    if (needs_no_escapes(string, length)) {
        text_append_bytes(writer->output, "\"", 1);
        text_append_bytes(writer->output, string, length);
        text_append_bytes(writer->output, "\"", 1);
        return;
    }
    json_t *value = json_stringn(string, length);
    write_by_library(writer, value);
    json_decref(value);
}

static void start_line(struct writer *writer, const char *after, size_t depth)
{
    text_append(writer->output, after);
    text_append_bytes(writer->output, "\n", 1);
    while (depth--)
        text_append_bytes(writer->output, "  ", 2);
}

static void write_members(struct writer *writer, json_t *object, size_t depth)
{
    const char *after = "{", *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        start_line(writer, after, depth + 1);
        write_string(writer, key, strlen(key));
        text_append(writer->output, ": ");
        write_value(writer, value, depth + 1);
        after = ",";
    }
    start_line(writer, "", depth);
    text_append(writer->output, "}");
}

static void write_object(struct writer *writer, const json_t *object, size_t depth)
{
    struct span span = {writer->output->length, 0, depth};
    const struct span *earlier = object->refcount > 1 ? map_get(&writer->written, (uintptr_t)object) : NULL;
    if (earlier && earlier->depth == depth) {
        text_repeat(writer->output, earlier->start, earlier->length);
        return;
    }
    write_members(writer, (json_t *)object, depth);
    span.length = writer->output->length - span.start;
    if (object->refcount > 1)
        map_put(&writer->written, (uintptr_t)object, arena_copy(&writer->arena, &span, 1, sizeof span));
}

static void write_array(struct writer *writer, const json_t *array, size_t depth)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        start_line(writer, i ? "," : "[", depth + 1);
        write_value(writer, json_array_get(array, i), depth + 1);
    }
    start_line(writer, "", depth);
    text_append(writer->output, "]");
}

static void write_value(struct writer *writer, const json_t *value, size_t depth)
{
    if (json_is_string(value))
        write_string(writer, json_string_value(value), json_string_length(value));
    else if (json_object_size(value))
        write_object(writer, value, depth);
    else if (json_array_size(value))
        write_array(writer, value, depth);
    else if (json_is_integer(value))
        text_format(writer->output, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_null(value))
        text_append(writer->output, "null");
    else
        write_by_library(writer, value);
}

void json_append_indented(const json_t *value, struct text *output)
{
    struct writer writer = {.output = output};
    write_value(&writer, value, 0);
    map_free(&writer.written);
    arena_free(&writer.arena);
}
