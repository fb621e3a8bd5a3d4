#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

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

static void append_code_point(struct text *text, uint32_t code)
{
    static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    uint8_t encoded[4];
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        encoded[i] = (uint8_t)(0x80 | (code & 0x3f));
    encoded[0] = (uint8_t)(lead[size] | code);
    text_append_bytes(text, encoded, size);
}

static bool is_surrogate(uint32_t code)
{
    return code >= 0xd800 && code < 0xe000;
}

void text_append_utf16(struct text *text, struct bytes utf16)
{
    for (size_t offset = 0; offset + 2 <= utf16.size; offset += 2) {
        uint32_t code = bytes_u16(utf16, offset);
        uint32_t next = bytes_u16(utf16, offset + 2);
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            offset += 2;
        }
        append_code_point(text, !code || is_surrogate(code) ? REPLACEMENT_CHARACTER : code);
    }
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

/* The length of the UTF-8 sequence at `string`, or 0 when it is invalid. */
static size_t decode_utf8(const char *string, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)string;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;
    size_t size = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    return *code < smallest[size] || *code > 0x10ffff || is_surrogate(*code) ? 0 : size;
}

static bool steers_a_terminal(uint32_t code)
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
        uint32_t code;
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
        uint32_t code;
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
