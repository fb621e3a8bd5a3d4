/*
 * A command says each thing once, and the session prints it as SOS's text or as JSON. Both are streamed, so a command
 * may print any number of rows. All text is escaped on its way out.
 */
#pragma once

#include "sos/sos.h"

enum sos_value_kind {
    VALUE_NULL,
    VALUE_HEX,    /* a string with 0x in JSON */
    VALUE_HEX_ID, /* hex in text, a number in JSON */
    VALUE_NUMBER,
    VALUE_COUNT, /* with thousands separators in text */
    VALUE_SIGNED,
    VALUE_STRING,
    VALUE_BOOLEAN,
};

struct sos_value {
    enum sos_value_kind kind;
    unsigned digits; /* hex is padded with zeros to so many */
    bool upper_case;
    uint64_t number;
    const char *string;  /* of VALUE_STRING; with any other kind, what the text shows in place of the value */
    const char *problem; /* why the value is wrong: "<-- problem" in text, KEY_problem in JSON */
};

// clang-format off
#define as_hex(value, width) ((struct sos_value){.kind = VALUE_HEX, .digits = (width), .number = (value)})
#define as_upper_hex(value, width) \
    ((struct sos_value){.kind = VALUE_HEX, .digits = (width), .upper_case = true, .number = (value)})
#define as_pointer(value) as_hex(value, 16)
#define as_upper_pointer(value) as_upper_hex(value, 16)
#define as_hex_id(value, width) ((struct sos_value){.kind = VALUE_HEX_ID, .digits = (width), .number = (value)})
#define as_number(value) ((struct sos_value){.kind = VALUE_NUMBER, .number = (value)})
#define as_count(value) ((struct sos_value){.kind = VALUE_COUNT, .number = (value)})
#define as_signed(value) ((struct sos_value){.kind = VALUE_SIGNED, .number = (uint64_t)(value)})
/* NULL gives nothing in text, and null in JSON. */
#define as_string(value) ((struct sos_value){.kind = VALUE_STRING, .string = (value)})
#define as_boolean(value) ((struct sos_value){.kind = VALUE_BOOLEAN, .number = (value)})
/* Null in JSON. */
#define as_unknown(text) ((struct sos_value){.kind = VALUE_NULL, .string = (text)})
// clang-format on

static inline struct sos_value shown_as(struct sos_value value, const char *text)
{
    value.string = text;
    return value;
}

/* `problem` may be NULL. */
static inline struct sos_value marked(struct sos_value value, const char *problem)
{
    value.problem = problem;
    return value;
}

/* Text alone. A newline in what these format is escaped like any other control character. */
void sos_text(struct sos *sos, const char *format, ...) PRINTF_LIKE(2);
void sos_line(struct sos *sos, const char *format, ...) PRINTF_LIKE(2);
void sos_end_line(struct sos *sos);
/* Not escaped: for our own tabs and lines. */
void sos_literal(struct sos *sos, const char *text);

/* JSON alone. Inside a list, `key` is NULL. */
void sos_put(struct sos *sos, const char *key, struct sos_value value);
/* Takes over `value`. */
void sos_put_json(struct sos *sos, const char *key, json_t *value);
void sos_begin_list(struct sos *sos, const char *key);
void sos_begin_object(struct sos *sos, const char *key);
void sos_end(struct sos *sos);

/* Both. In text: `label`, which is literal, then the value. sos_field() also ends the line. */
void sos_show(struct sos *sos, const char *label, const char *key, struct sos_value value);
void sos_field(struct sos *sos, const char *label, const char *key, struct sos_value value);
/* A line of text, and an item of the command's "warnings". */
void sos_warn(struct sos *sos, const char *format, ...) PRINTF_LIKE(2);

struct sos_column {
    const char *heading; /* NULL leaves the column out of the text */
    const char *key;     /* NULL leaves it out of the JSON */
    int width;           /* negative aligns to the left; columns are one space apart */
};

/* Prints the headings, and begins a list that sos_end() ends. */
void sos_begin_table(struct sos *sos, const char *key, const struct sos_column *columns, size_t count);
/* One line, or one object of the list. The problems of its values follow the last column. */
void sos_cells(struct sos *sos, const struct sos_column *columns, const struct sos_value *values, size_t count);
/* The same, but it leaves the line and the object open for more. */
void sos_begin_cells(struct sos *sos, const struct sos_column *columns, const struct sos_value *values, size_t count);

/* `columns` is an array, and each column gets a value. */
#define sos_table(sos, key, columns) sos_begin_table((sos), (key), (columns), COUNT_OF(columns))
#define sos_row(sos, columns, ...)                                                                                     \
    sos_cells((sos), (columns), (const struct sos_value[COUNT_OF(columns)]){__VA_ARGS__}, COUNT_OF(columns))
#define sos_begin_row(sos, columns, ...)                                                                               \
    sos_begin_cells((sos), (columns), (const struct sos_value[COUNT_OF(columns)]){__VA_ARGS__}, COUNT_OF(columns))

/* For session.c. */
struct sos_output {
    struct sos_sink sink;
    bool json, refused;
    struct text pending, scratch;
    struct json_stream stream;
    string_list warnings;
};

void sos_output_start(struct sos *sos, struct sos_sink sink, const char *line);
void sos_output_flush(struct sos_output *output);
/* `error` is NULL when the command succeeded. */
void sos_output_finish(struct sos *sos, const char *error);
