/*
 * A growable string, and the escaping that keeps text from a dump harmless. Lower layers keep such text as they found
 * it; a front end escapes it when it prints.
 */
#pragma once

#include <stdarg.h>

#include "base/arena.h"
#include "base/cursor.h"

/* A zeroed one is empty. */
struct text {
    char *data;
    size_t length, capacity;
};

const char *text_string(const struct text *text) NEVER_NULL;
static inline struct bytes text_bytes(const struct text *text)
{
    return (struct bytes){(const uint8_t *)text->data, text->length};
}
void text_append(struct text *text, const char *string);
/* Appends a part of itself. */
void text_repeat(struct text *text, size_t start, size_t length);
void text_append_bytes(struct text *text, const void *data, size_t size);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_vformat(struct text *text, const char *format, va_list arguments);
/* Converts to UTF-8. NUL and unpaired surrogates become U+FFFD. */
void text_append_utf16(struct text *text, struct bytes utf16);
/* With thousands separators: 1,412. */
void text_append_count(struct text *text, uint64_t count);
/* In powers of 1,000: 512 B, 42.1 MB. */
void text_append_size(struct text *text, uint64_t bytes);
/* For a terminal: control characters, direction overrides and invalid UTF-8 become \n, \x1b, \u202e and so on. */
void text_append_escaped(struct text *text, const char *string);
/* For JSON: invalid UTF-8 becomes U+FFFD. */
void text_append_valid_utf8(struct text *text, const char *string);
void text_truncate(struct text *text, size_t length);
/* Moves the string into the arena and frees the text. */
char *text_finish(struct text *text, struct arena *arena) NEVER_NULL;
void text_free(struct text *text);

/* The length of the UTF-8 sequence at `string`, or 0 when it is invalid. */
size_t decode_utf8(const char *string, int32_t *code);
bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
/* What follows the last slash or backslash. */
const char *path_name(const char *path);
