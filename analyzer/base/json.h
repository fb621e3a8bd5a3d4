/* JSON as rtdump writes it everywhere: as ASCII, so that no control character from a dump reaches a terminal. */
#pragma once

#include <jansson.h>

#include "base/text.h"
#include "base/vector.h"

json_t *json_address(uint64_t address);
/* Null for NULL. Bytes that are not UTF-8 are replaced. */
json_t *json_text(const char *text);
json_t *json_texts(const string_list *texts);
/* Null for 0. */
json_t *json_id(uint64_t id);
/* NULL unless the member is a string that is not empty. */
const char *json_text_member(const json_t *object, const char *key);

void json_append_indented(const json_t *value, struct text *output);

/* Writes a document piece by piece, for one that is too large to build first. Start it zeroed, with its output. */
struct json_stream {
    struct text *output;
    bool spacious;       /* each member gets a line; otherwise only each item of a list does */
    struct text closers; /* the brackets that are open, as the characters that close them */
    bool needs_comma;
};

/* In each of these, `key` is NULL for an item of a list and for the document itself. A key needs no escapes. */
void json_stream_object(struct json_stream *stream, const char *key);
void json_stream_list(struct json_stream *stream, const char *key);
/* Takes over `value`. */
void json_stream_value(struct json_stream *stream, const char *key, json_t *value);
/* `string` may be NULL. */
void json_stream_string(struct json_stream *stream, const char *key, const char *string);
/* `spelled` is JSON already. */
void json_stream_literal(struct json_stream *stream, const char *key, const char *spelled);
/* Closes the innermost object or list. Closing the document frees the stream. */
void json_stream_end(struct json_stream *stream);
