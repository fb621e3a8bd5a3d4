#include "sos/command.h"

#include <stdio.h>

enum {
    FLUSH_SIZE = 60 << 10,
    NUMBER_SIZE = 32,
};

void sos_output_flush(struct sos_output *output)
{
    if (output->pending.length && !output->refused)
        output->refused = !output->sink.write(output->sink.context, output->pending.data, output->pending.length);
    text_truncate(&output->pending, 0);
}

static void flush_if_full(struct sos_output *output)
{
    if (output->pending.length >= FLUSH_SIZE)
        sos_output_flush(output);
}

/* By hand, since printf would take most of the time of a command that prints millions of rows. */
static const char *spell_number(const struct sos_value *value, char buffer[static NUMBER_SIZE])
{
    char *start = buffer + NUMBER_SIZE - 1, *end = start;
    uint64_t number = value->number;
    *end = 0;
    if (value->kind == VALUE_HEX || value->kind == VALUE_HEX_ID) {
        const char *digits = value->upper_case ? "0123456789ABCDEF" : "0123456789abcdef";
        do
            *--start = digits[number & 15];
        while ((number >>= 4) || (end - start < value->digits && end - start < 16));
        return start;
    }
    bool negative = value->kind == VALUE_SIGNED && (int64_t)number < 0;
    number = negative ? -number : number;
    do {
        if (value->kind == VALUE_COUNT && (end - start) % 4 == 3)
            *--start = ',';
        *--start = (char)('0' + number % 10);
    } while (number /= 10);
    if (negative)
        *--start = '-';
    return start;
}

static void pad(struct text *text, size_t count)
{
    static const char spaces[] = "                                ";
    for (size_t part; count; count -= part) {
        part = count < sizeof spaces ? count : sizeof spaces - 1;
        text_append_bytes(text, spaces, part);
    }
}

static void append_value(struct text *text, const struct sos_value *value, int width)
{
    char buffer[NUMBER_SIZE];
    bool is_text = value->string || value->kind == VALUE_NULL || value->kind == VALUE_STRING;
    const char *spelled = is_text                        ? (value->string ? value->string : "")
                          : value->kind == VALUE_BOOLEAN ? (value->number ? "true" : "false")
                                                         : spell_number(value, buffer);
    size_t length = strlen(spelled), wanted = (size_t)abs(width), padding = length < wanted ? wanted - length : 0;
    pad(text, width > 0 ? padding : 0);
    if (is_text)
        text_append_escaped(text, spelled);
    else
        text_append_bytes(text, spelled, length);
    pad(text, width < 0 ? padding : 0);
}

static void append_problem(struct text *text, const struct sos_value *value)
{
    if (value->problem) {
        text_append(text, "  <-- ");
        text_append_escaped(text, value->problem);
    }
}

static void print_formatted(struct sos_output *output, const char *format, va_list arguments)
{
    if (output->json)
        return;
    text_truncate(&output->scratch, 0);
    text_vformat(&output->scratch, format, arguments);
    text_append_escaped(&output->pending, text_string(&output->scratch));
}

void sos_text(struct sos *sos, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted(&sos->output, format, arguments);
    va_end(arguments);
}

void sos_line(struct sos *sos, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted(&sos->output, format, arguments);
    va_end(arguments);
    sos_end_line(sos);
}

void sos_literal(struct sos *sos, const char *text)
{
    if (!sos->output.json)
        text_append(&sos->output.pending, text);
    flush_if_full(&sos->output);
}

void sos_end_line(struct sos *sos)
{
    sos_literal(sos, "\n");
}

/* NULL unless the output is JSON. */
static struct json_stream *stream_of(struct sos *sos)
{
    if (!sos->output.json)
        return NULL;
    flush_if_full(&sos->output);
    return &sos->output.stream;
}

static const char *quote_address(uint64_t address, char buffer[static NUMBER_SIZE + 1])
{
    char *start = (char *)spell_number(&as_hex(address, 0), buffer);
    *--start = 'x';
    *--start = '0';
    *--start = '"';
    buffer[NUMBER_SIZE - 1] = '"';
    buffer[NUMBER_SIZE] = 0;
    return start;
}

void sos_put(struct sos *sos, const char *key, struct sos_value value)
{
    struct json_stream *stream = stream_of(sos);
    char buffer[2 * NUMBER_SIZE];
    if (!stream)
        return;
    if (value.kind == VALUE_NULL || value.kind == VALUE_STRING)
        json_stream_string(stream, key, value.kind == VALUE_STRING ? value.string : NULL);
    else if (value.kind == VALUE_BOOLEAN)
        json_stream_literal(stream, key, value.number ? "true" : "false");
    else if (value.kind == VALUE_HEX)
        json_stream_literal(stream, key, quote_address(value.number, buffer));
    else
        json_stream_literal(stream, key,
                            spell_number(value.kind == VALUE_SIGNED ? &value : &as_number(value.number), buffer));
    if (value.problem && key) {
        snprintf(buffer, sizeof buffer, "%s_problem", key);
        json_stream_string(stream, buffer, value.problem);
    }
}

void sos_put_json(struct sos *sos, const char *key, json_t *value)
{
    if (sos->output.json)
        json_stream_value(stream_of(sos), key, value);
    else
        json_decref(value);
}

void sos_begin_list(struct sos *sos, const char *key)
{
    if (sos->output.json)
        json_stream_list(stream_of(sos), key);
}

void sos_begin_object(struct sos *sos, const char *key)
{
    if (sos->output.json)
        json_stream_object(stream_of(sos), key);
}

/* Ends the innermost list or object, but never the command's own outer object. */
void sos_end(struct sos *sos)
{
    if (sos->output.stream.closers.length > 1)
        json_stream_end(&sos->output.stream);
}

void sos_show(struct sos *sos, const char *label, const char *key, struct sos_value value)
{
    if (sos->output.json) {
        sos_put(sos, key, value);
        return;
    }
    text_append(&sos->output.pending, label);
    append_value(&sos->output.pending, &value, 0);
    append_problem(&sos->output.pending, &value);
}

void sos_field(struct sos *sos, const char *label, const char *key, struct sos_value value)
{
    sos_show(sos, label, key, value);
    sos_end_line(sos);
}

void sos_warn(struct sos *sos, const char *format, ...)
{
    struct text warning = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&warning, format, arguments);
    va_end(arguments);
    sos_line(sos, "%s", text_string(&warning));
    if (sos->output.json)
        vector_push(&sos->output.warnings, arena_string(&sos->arena, text_string(&warning)));
    text_free(&warning);
}

void sos_begin_table(struct sos *sos, const char *key, const struct sos_column *columns, size_t count)
{
    sos_begin_list(sos, key);
    if (sos->output.json)
        return;
    const char *separator = "";
    for (size_t i = 0; i < count; i++) {
        if (!columns[i].heading)
            continue;
        text_append(&sos->output.pending, separator);
        append_value(&sos->output.pending, &as_string(columns[i].heading), columns[i].width);
        separator = " ";
    }
    sos_end_line(sos);
}

void sos_begin_cells(struct sos *sos, const struct sos_column *columns, const struct sos_value *values, size_t count)
{
    if (sos->output.json) {
        sos_begin_object(sos, NULL);
        for (size_t i = 0; i < count; i++)
            if (columns[i].key)
                sos_put(sos, columns[i].key, values[i]);
        return;
    }
    struct text *text = &sos->output.pending;
    bool first = true;
    for (size_t i = 0; i < count; i++) {
        if (!columns[i].heading)
            continue;
        pad(text, !first);
        append_value(text, &values[i], columns[i].width);
        first = false;
    }
    for (size_t i = 0; i < count; i++)
        append_problem(text, &values[i]);
}

void sos_cells(struct sos *sos, const struct sos_column *columns, const struct sos_value *values, size_t count)
{
    sos_begin_cells(sos, columns, values, count);
    sos_end(sos);
    sos_end_line(sos);
}

void sos_output_start(struct sos *sos, struct sos_sink sink, const char *line)
{
    sos->output = (struct sos_output){.sink = sink, .json = sos->options.json};
    sos->output.stream.output = &sos->output.pending;
    sos_begin_object(sos, NULL);
    sos_put(sos, "command", as_string(line));
}

void sos_output_finish(struct sos *sos, const char *error)
{
    struct sos_output *output = &sos->output;
    while (output->stream.closers.length > 1)
        sos_end(sos);
    sos_begin_list(sos, "warnings");
    vector_each (warning, &output->warnings)
        sos_put(sos, NULL, as_string(*warning));
    sos_end(sos);
    sos_put(sos, "error", as_string(error));
    if (output->json)
        json_stream_end(&output->stream);
    sos_output_flush(output);
    text_free(&output->pending);
    text_free(&output->scratch);
    vector_free(&output->warnings);
}
