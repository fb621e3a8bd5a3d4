#include "base/json.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/map.h"

json_t *json_address(uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    return json_string_nocheck(text);
}

json_t *json_text(const char *text)
{
    json_t *json = text ? json_string(text) : json_null();
    if (json)
        return json;
    struct text valid = {0};
    text_append_valid_utf8(&valid, text);
    json = json_string(text_string(&valid));
    text_free(&valid);
    return json;
}

json_t *json_texts(const string_list *texts)
{
    json_t *array = json_array();
    vector_each (text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

json_t *json_id(uint64_t id)
{
    return id && id <= INT64_MAX ? json_integer((json_int_t)id) : json_null();
}

const char *json_text_member(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && *value ? value : NULL;
}

/*
 * The indented form is the text that jansson's own writer gives. Many threads share their frames, so an object that
 * occurs many times is spelled once and then copied; jansson spells only what needs escapes.
 */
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

static void write_by_library(struct text *output, const json_t *value)
{
    if (json_dump_callback(value, append_piece, output, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) != 0)
        text_append(output, "null");
}

static void write_string(struct text *output, const char *string, size_t length)
{
    if (needs_no_escapes(string, length)) {
        text_append_bytes(output, "\"", 1);
        text_append_bytes(output, string, length);
        text_append_bytes(output, "\"", 1);
        return;
    }
    json_t *value = json_stringn(string, length);
    if (!value)
        value = json_text(string);
    write_by_library(output, value);
    json_decref(value);
}

static void start_line(struct text *output, const char *after, size_t depth)
{
    text_append(output, after);
    text_append_bytes(output, "\n", 1);
    while (depth--)
        text_append_bytes(output, "  ", 2);
}

static void write_members(struct writer *writer, json_t *object, size_t depth)
{
    const char *after = "{", *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        start_line(writer->output, after, depth + 1);
        write_string(writer->output, key, strlen(key));
        text_append(writer->output, ": ");
        write_value(writer, value, depth + 1);
        after = ",";
    }
    start_line(writer->output, "", depth);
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
        start_line(writer->output, i ? "," : "[", depth + 1);
        write_value(writer, json_array_get(array, i), depth + 1);
    }
    start_line(writer->output, "", depth);
    text_append(writer->output, "]");
}

static void write_value(struct writer *writer, const json_t *value, size_t depth)
{
    if (json_is_string(value))
        write_string(writer->output, json_string_value(value), json_string_length(value));
    else if (json_object_size(value))
        write_object(writer, value, depth);
    else if (json_array_size(value))
        write_array(writer, value, depth);
    else if (json_is_integer(value))
        text_format(writer->output, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_null(value))
        text_append(writer->output, "null");
    else
        write_by_library(writer->output, value);
}

void json_append_indented(const json_t *value, struct text *output)
{
    struct writer writer = {.output = output};
    write_value(&writer, value, 0);
    map_free(&writer.written);
    arena_free(&writer.arena);
}

static void begin_value(struct json_stream *stream, const char *key)
{
    static const char INDENT[] = "\n                ";
    size_t depth = stream->closers.length;
    const char *after = stream->needs_comma ? "," : "";
    stream->needs_comma = true;
    if (!depth)
        return;
    if (stream->spacious) {
        start_line(stream->output, after, depth);
    } else if (key) {
        text_append(stream->output, *after ? ", " : "");
    } else {
        text_append(stream->output, after);
        text_append_bytes(stream->output, INDENT, depth + 1 < sizeof INDENT ? depth + 1 : sizeof INDENT - 1);
    }
    if (key) {
        text_append(stream->output, "\"");
        text_append(stream->output, key);
        text_append(stream->output, "\": ");
    }
}

static void open_bracket(struct json_stream *stream, const char *key, const char *opener, const char *closer)
{
    json_stream_literal(stream, key, opener);
    text_append(&stream->closers, closer);
    stream->needs_comma = false;
}

void json_stream_object(struct json_stream *stream, const char *key)
{
    open_bracket(stream, key, "{", "}");
}

void json_stream_list(struct json_stream *stream, const char *key)
{
    open_bracket(stream, key, "[", "]");
}

void json_stream_value(struct json_stream *stream, const char *key, json_t *value)
{
    begin_value(stream, key);
    write_by_library(stream->output, value);
    json_decref(value);
}

void json_stream_string(struct json_stream *stream, const char *key, const char *string)
{
    begin_value(stream, key);
    if (string)
        write_string(stream->output, string, strlen(string));
    else
        text_append(stream->output, "null");
}

void json_stream_literal(struct json_stream *stream, const char *key, const char *spelled)
{
    begin_value(stream, key);
    text_append(stream->output, spelled);
}

void json_stream_end(struct json_stream *stream)
{
    size_t depth = stream->closers.length - 1;
    if (stream->spacious)
        start_line(stream->output, "", depth);
    text_append_bytes(stream->output, &stream->closers.data[depth], 1);
    text_truncate(&stream->closers, depth);
    stream->needs_comma = true;
    if (!depth)
        text_free(&stream->closers);
}
