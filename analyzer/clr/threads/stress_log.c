#include "clr/threads/stress_log.h"

#include <inttypes.h>

#include "base/budgets.h"
#include "clr/objects/object.h"
#include "clr/types/names.h"
#include "image/symbols.h"

enum {
    CHUNK_SIZE = 32 << 10,
    MESSAGE_HEADER_SIZE = 16,
    LONGEST_MESSAGE = MESSAGE_HEADER_SIZE + 63 * 8,
    MODULE_COUNT = 5,
    MODULE_ENTRY_SIZE = 16,
    WIDEST_NUMBER = 64,
};

static bool read_log(struct clr *clr, uint64_t address, struct stress_log *log)
{
    *log = (struct stress_log){
        .address = address,
        .facilities = (uint32_t)clr_read_or_zero(clr, address, StressLog_facilitiesToLog),
        .level = (uint32_t)clr_read_or_zero(clr, address, StressLog_levelToLog),
        .size_per_thread = clr_read_or_zero(clr, address, StressLog_MaxSizePerThread),
        .total_size = clr_read_or_zero(clr, address, StressLog_MaxSizeTotal),
        .chunk_count = clr_read_or_zero(clr, address, StressLog_totalChunk),
        .ticks_per_second = clr_read_or_zero(clr, address, StressLog_tickFrequency),
        .start_ticks = clr_read_or_zero(clr, address, StressLog_startTimeStamp),
    };
    return log->ticks_per_second && log->size_per_thread && clr_read_or_zero(clr, address, StressLog_logs);
}

/* Only newer runtimes say where the log is. In all of them, it holds the library's base twice in a row. */
bool clr_stress_log(struct clr *clr, struct stress_log *log)
{
    const struct dump *dump = clr->process->dump;
    const struct image *image = clr->image;
    if (!image || !clr_has(clr, StressLog_modules))
        return false;
    uint64_t from = image->end - image->start > MAX_RUNTIME_DATA ? image->end - MAX_RUNTIME_DATA : image->start;
    for (size_t i = dump_segment_index(dump, from); i < dump->segments.count; i++) {
        const struct dump_segment *segment = &dump->segments.items[i];
        if (segment->start >= image->end)
            break;
        uint64_t start = from > segment->start ? from : segment->start;
        struct bytes data = bytes_from(segment->bytes, start - segment->start);
        for (size_t at = 0; at < data.size && at < MAX_RUNTIME_DATA; at += 8)
            if (bytes_u64(data, at) == image->start && bytes_u64(data, at + 8) == image->start &&
                read_log(clr, start + at + 8 - clr_value_or_zero(clr, StressLog_modules), log))
                return true;
    }
    return false;
}

struct log_reader {
    struct clr *clr;
    const struct stress_log *log;
    struct stress_messages *messages;
    struct map seen;
    uint64_t os_id;
};

/* A message gives its format as an offset into the log's modules, laid end to end. */
static uint64_t format_address(const struct log_reader *reader, uint64_t offset)
{
    uint64_t module = reader->log->address + clr_value_or_zero(reader->clr, StressLog_modules);
    for (unsigned i = 0; i < MODULE_COUNT; i++, module += MODULE_ENTRY_SIZE) {
        uint64_t size = clr_pointer_or_zero(reader->clr, module + 8);
        if (offset < size)
            return clr_pointer_or_zero(reader->clr, module) + offset;
        offset -= size;
    }
    return 0;
}

static void read_messages(struct log_reader *reader, uint64_t address, uint64_t end)
{
    while (address < end) {
        uint64_t header[2];
        if (!dump_read(reader->clr->process->dump, address, header, sizeof header) ||
            reader->messages->list.count >= MAX_STRESS_MESSAGES) {
            reader->messages->incomplete = true;
            return;
        }
        struct stress_message message = {
            .os_id = reader->os_id,
            .ticks = header[1] >> 13,
            .facilities = (uint32_t)header[0],
            .format = format_address(reader, header[0] >> 38 | (header[1] & 0x1fff) << 26),
            .arguments = address + MESSAGE_HEADER_SIZE,
            .argument_count = header[0] >> 32 & 63,
            .serial = reader->messages->list.count,
        };
        if (!message.ticks)
            return;
        vector_push(&reader->messages->list, message);
        address = message.arguments + 8 * (uint64_t)message.argument_count;
    }
}

/* A thread fills each chunk from its end, and clears what is left at its start. */
static uint64_t first_message(struct clr *clr, uint64_t buffer)
{
    uint64_t address = buffer;
    while (address < buffer + LONGEST_MESSAGE && !clr_pointer_or_zero(clr, address))
        address += 8;
    return address;
}

static void read_thread_log(struct log_reader *reader, uint64_t thread_log)
{
    struct clr *clr = reader->clr;
    uint64_t current = clr_read_or_zero(clr, thread_log, ThreadStressLog_curWriteChunk);
    uint64_t newest = clr_read_or_zero(clr, thread_log, ThreadStressLog_curPtr);
    uint64_t tail = clr_read_or_zero(clr, thread_log, ThreadStressLog_chunkListTail);
    uint64_t buffer = clr_value_or_zero(clr, StressLogChunk_buf);
    bool wrapped = clr_read_or_zero(clr, thread_log, ThreadStressLog_writeHasWrapped);
    if (!current || newest - (current + buffer) > CHUNK_SIZE) {
        reader->messages->incomplete |= current != 0;
        return;
    }
    reader->messages->thread_count++;
    reader->os_id = clr_read_or_zero(clr, thread_log, ThreadStressLog_threadId);
    read_messages(reader, newest, current + buffer + CHUNK_SIZE);
    for (uint64_t chunk = current; chunk != tail || wrapped;) {
        if (!clr_read(clr, chunk, StressLogChunk_next, &chunk) || !map_add(&reader->seen, chunk)) {
            reader->messages->incomplete = true;
            return;
        }
        /* The newest message may have overwritten part of the oldest. */
        read_messages(reader, first_message(clr, chunk + buffer),
                      chunk == current ? newest - LONGEST_MESSAGE : chunk + buffer + CHUNK_SIZE);
        if (chunk == current)
            return;
    }
}

static int compare_messages(const void *left, const void *right)
{
    const struct stress_message *one = left, *other = right;
    return one->ticks != other->ticks ? compare_u64(other->ticks, one->ticks) : compare_u64(one->serial, other->serial);
}

struct stress_messages stress_log_messages(struct clr *clr, const struct stress_log *log)
{
    struct stress_messages messages = {0};
    struct log_reader reader = {.clr = clr, .log = log, .messages = &messages};
    for (uint64_t thread_log = clr_read_or_zero(clr, log->address, StressLog_logs);
         thread_log && map_add(&reader.seen, thread_log);) {
        read_thread_log(&reader, thread_log);
        messages.incomplete |= !clr_read(clr, thread_log, ThreadStressLog_next, &thread_log);
    }
    map_free(&reader.seen);
    vector_sort(&messages.list, compare_messages);
    return messages;
}

/* After %p, a letter says what the pointer points to. */
static const char *pointer_name(struct clr *clr, char letter, uint64_t pointer)
{
    struct image *image = letter == 'K' || letter == 'V' ? process_image_at(clr->process, pointer) : NULL;
    struct symbol symbol;
    if (image)
        return image_symbol_at(clr->process, image, pointer, &symbol) ? symbol.name : NULL;
    if (letter == 'T')
        return clr_type_name(clr, pointer & ~(uint64_t)OBJECT_MARK_BITS);
    return letter == 'M' && method_is_valid(clr, pointer) ? clr_method_name(clr, pointer) : NULL;
}

struct conversion {
    char letter;
    int width;
    bool zeros, alternate, wide;
};

/* Reads what follows a percent sign. The format comes from the dump, so it is never given to printf. */
static const char *read_conversion(const char *format, struct conversion *conversion)
{
    size_t flags = strspn(format, "#0- +");
    char *rest;
    unsigned long width = strtoul(format + flags, &rest, 10);
    rest += strspn(rest, ".0123456789");
    size_t sizes = starts_with(rest, "I64") ? 3 : strspn(rest, "hlzjtI");
    *conversion = (struct conversion){
        .letter = rest[sizes],
        .width = (width < WIDEST_NUMBER ? (int)width : WIDEST_NUMBER) * (memchr(format, '-', flags) ? -1 : 1),
        .zeros = memchr(format, '0', flags),
        .alternate = memchr(format, '#', flags),
        .wide = sizes && *rest != 'h',
    };
    return rest + sizes + (conversion->letter != 0);
}

static void append_argument(struct clr *clr, struct conversion conversion, uint64_t value, struct text *text)
{
    uint64_t number = conversion.wide ? value : (uint32_t)value;
    int digits = conversion.zeros && conversion.width > 0 ? conversion.width : 1;
    const char *string = conversion.letter == 's' ? clr_utf8(clr, value) : NULL;
    double real;
    memcpy(&real, &value, sizeof real);
    if (string)
        text_format(text, "%*s", conversion.width, string);
    else if (conversion.letter == 'd' || conversion.letter == 'i')
        text_format(text, "%*.*" PRId64, conversion.width, digits, conversion.wide ? (int64_t)value : (int32_t)value);
    else if (conversion.letter == 'u')
        text_format(text, "%*.*" PRIu64, conversion.width, digits, number);
    else if (conversion.letter == 'x' || conversion.letter == 'X')
        text_format(text, conversion.letter == 'x' ? "%s%*.*" PRIx64 : "%s%*.*" PRIX64,
                    conversion.alternate && number ? "0x" : "", conversion.width, digits, number);
    else if (conversion.letter == 'f')
        text_format(text, "%g", real);
    else
        text_format(text, "0x%" PRIx64, value);
}

void stress_message_append(struct clr *clr, const struct stress_message *message, struct text *text)
{
    const char *format = bytes_string(process_view(clr->process, message->format), 0);
    if (!format || strnlen(format, MAX_STRING_LENGTH) == MAX_STRING_LENGTH) {
        text_format(text, "<the format at 0x%" PRIx64 " cannot be read>", message->format);
        for (uint64_t i = 0; i < message->argument_count; i++)
            text_format(text, " 0x%" PRIx64, clr_pointer_or_zero(clr, message->arguments + 8 * i));
        return;
    }
    for (uint64_t used = 0; *format;) {
        size_t plain = strcspn(format, "%\t");
        text_append_bytes(text, format, plain);
        if (format[plain] != '%') {
            text_append(text, format[plain] ? "    " : "");
            format += plain + (format[plain] != 0);
            continue;
        }
        struct conversion conversion;
        format = read_conversion(format + plain + 1, &conversion);
        if (conversion.letter == '%' || used >= message->argument_count) {
            text_append(text, conversion.letter == '%' ? "%" : "?");
            continue;
        }
        uint64_t value = clr_pointer_or_zero(clr, message->arguments + 8 * used++);
        append_argument(clr, conversion, value, text);
        const char *name =
            conversion.letter == 'p' && *format && strchr("KMTV", *format) ? pointer_name(clr, *format++, value) : NULL;
        if (name)
            text_format(text, " (%s)", name);
    }
    while (text->length && strchr("\n ", text->data[text->length - 1]))
        text_truncate(text, text->length - 1);
}

void stress_facilities_append(uint32_t facilities, struct text *text)
{
    static const char *const NAMES[] = {"GC",
                                        "GCINFO",
                                        "STUBS",
                                        "JIT",
                                        "LOADER",
                                        "METADATA",
                                        "SYNC",
                                        "EEMEM",
                                        "GCALLOC",
                                        "CORDB",
                                        "CLASSLOADER",
                                        "CORPROF",
                                        "DIAGNOSTICS_PORT",
                                        "DBGALLOC",
                                        "EH",
                                        "ENC",
                                        "ASSERT",
                                        "VERIFIER",
                                        "THREADPOOL",
                                        "GCROOTS",
                                        "INTEROP",
                                        "MARSHALER",
                                        "TIEREDCOMPILATION",
                                        "ZAP",
                                        "STARTUP",
                                        "APPDOMAIN",
                                        "CODESHARING",
                                        "STORE",
                                        "SECURITY",
                                        "LOCKS",
                                        "BCL",
                                        "ALWAYS"};
    if (facilities == UINT32_MAX) {
        text_append(text, "`ALL`");
        return;
    }
    for (unsigned bit = 0; bit < COUNT_OF(NAMES); bit++)
        if (facilities >> bit & 1)
            text_format(text, "`%s", NAMES[bit]);
    text_append(text, "`");
}
