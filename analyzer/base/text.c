#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
};

static char *reserve(struct text *text, size_t size)
{
    if (!text->data || text->length + size >= text->capacity) {
        text->capacity = (text->length + size) * 2 + 64;
        text->data = reallocate(text->data, text->capacity, 1);
    }
    return text->data + text->length;
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

void text_append_bytes(struct text *text, const void *data, size_t size)
{
    char *end = reserve(text, size);
    if (size)
        memcpy(end, data, size);
    end[size] = 0;
    text->length += size;
}

void text_repeat(struct text *text, size_t start, size_t length)
{
    reserve(text, length);
    text_append_bytes(text, text->data + start, length);
}

void text_append(struct text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_vformat(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = reserve(text, 0);
    size_t room = text->capacity - text->length;
    int written = vsnprintf(end, room, format, arguments);
    size_t length = written > 0 ? (size_t)written : 0;
    if (length >= room)
        vsnprintf(reserve(text, length), length + 1, format, again);
    va_end(again);
    text->length += length;
    text->data[text->length] = 0;
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vformat(text, format, arguments);
    va_end(arguments);
}

/* ICU's macros mix signed and unsigned. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"

static void append_code_point(struct text *text, UChar32 code)
{
    uint8_t encoded[U8_MAX_LENGTH];
    size_t size = 0;
    U8_APPEND_UNSAFE(encoded, size, code);
    text_append_bytes(text, encoded, size);
}

void text_append_utf16(struct text *text, struct bytes utf16)
{
    /* A dump's strings lie at any address. */
    typedef UChar __attribute__((aligned(1), may_alias)) unaligned_unit;
    const unaligned_unit *units = (const unaligned_unit *)utf16.data;
    for (size_t next = 0, count = utf16.size / sizeof *units; next < count;) {
        UChar32 code;
        U16_NEXT_OR_FFFD(units, next, count, code);
        append_code_point(text, code ? code : REPLACEMENT_CHARACTER);
    }
}

size_t decode_utf8(const char *string, int32_t *code)
{
    int size = 0;
    U8_NEXT(string, size, -1, *code);
    return *code < 0 ? 0 : size;
}

#pragma GCC diagnostic pop

void text_append_size(struct text *text, uint64_t bytes)
{
    static const char *const UNITS[] = {"B", "kB", "MB", "GB", "TB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 999.95 && unit + 1 < COUNT_OF(UNITS); unit++)
        size /= 1000;
    text_format(text, "%.*f %s", unit > 0, size, UNITS[unit]);
}

void text_append_count(struct text *text, uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            text_append(text, ",");
        text_append_bytes(text, &digits[i], 1);
    }
}

static bool steers_a_terminal(UChar32 code)
{
    return (code >= 0x80 && code < 0xa0) || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void text_append_escaped(struct text *text, const char *string)
{
    while (*string) {
        size_t plain = 0;
        while (string[plain] >= ' ' && string[plain] <= '~')
            plain++;
        text_append_bytes(text, string, plain);
        string += plain;
        if (!*string)
            break;
        UChar32 code;
        size_t size = decode_utf8(string, &code);
        if (*string == '\n' || *string == '\r' || *string == '\t')
            text_append(text, *string == '\n' ? "\\n" : *string == '\r' ? "\\r" : "\\t");
        else if (size <= 1)
            text_format(text, "\\x%02x", (uint8_t)*string);
        else if (steers_a_terminal(code))
            text_format(text, "\\u%04x", code);
        else
            text_append_bytes(text, string, size);
        string += size ? size : 1;
    }
}

void text_append_valid_utf8(struct text *text, const char *string)
{
    while (*string) {
        UChar32 code;
        size_t size = decode_utf8(string, &code);
        append_code_point(text, size ? code : REPLACEMENT_CHARACTER);
        string += size ? size : 1;
    }
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = 0;
    }
}

char *text_finish(struct text *text, struct arena *arena)
{
    char *string = arena_string(arena, text_string(text));
    text_free(text);
    return string;
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}

const char *path_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/' || *path == '\\')
            name = path + 1;
    return name;
}
