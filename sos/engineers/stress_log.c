/* dumplog. */
#include "clr/threads/stress_log.h"
#include "sos/engineers/engineers.h"
#include "sos/transcript.h"

static const char *seconds(const struct stress_log *log, uint64_t ticks, struct arena *arena)
{
    return arena_format(arena, "%.9f", (double)(ticks - log->start_ticks) / (double)log->ticks_per_second);
}

static void print_settings(struct sos *sos, const struct stress_log *log, const struct stress_messages *messages)
{
    sos_field(sos, "STRESS LOG at 0x", "address", as_pointer(log->address));
    sos_field(sos, "    facilitiesToLog  = 0x", "facilities", as_hex(log->facilities, 0));
    sos_field(sos, "    levelToLog       = ", "level", as_number(log->level));
    sos_field(sos, "    MaxLogSizePerThread = 0x", "size_per_thread", as_hex_id(log->size_per_thread, 0));
    sos_field(sos, "    MaxTotalLogSize = 0x", "total_size", as_hex_id(log->total_size, 0));
    sos_field(sos, "    CurrentTotalLogChunk = ", "chunk_count", as_number(log->chunk_count));
    sos_field(sos, "    ThreadsWithLogs  = ", "thread_count", as_number(messages->thread_count));
    sos_literal(sos, "\nTHREAD  TIMESTAMP     FACILITY                              MESSAGE\n  ID  (sec from start)\n");
}

static void print_message(struct sos *sos, const struct stress_log *log, const struct stress_message *message)
{
    static const struct sos_column COLUMNS[] = {
        {"", "os_id", 4}, {"", "seconds", 13}, {"", NULL, 0}, {"", "facilities", -20}, {"", "message", 0}};
    struct arena arena = {0};
    struct text facilities = {0}, text = {0};
    stress_facilities_append(message->facilities, &facilities);
    stress_message_append(sos->clr, message, &text);
    sos_row(sos, COLUMNS, as_hex_id(message->os_id, 0), as_string(seconds(log, message->ticks, &arena)), as_string(":"),
            as_string(text_finish(&facilities, &arena)), as_string(text_finish(&text, &arena)));
    arena_free(&arena);
}

static bool print_log(struct sos *sos, const void *context)
{
    const struct stress_log *log = context;
    struct stress_messages messages = stress_log_messages(sos->clr, log);
    print_settings(sos, log, &messages);
    sos_begin_list(sos, "messages");
    for (size_t i = 0; i < messages.list.count && !sos_stopped(sos); i++)
        print_message(sos, log, &messages.list.items[i]);
    sos_end(sos);
    sos_line(sos, "%zu total entries", messages.list.count);
    if (messages.incomplete)
        sos_warn(sos, "Part of the log is damaged, or not in the dump.");
    vector_free(&messages.list);
    return true;
}

bool sos_dumplog(struct sos *sos)
{
    struct stress_log log;
    if (!sos_parse(sos, NULL, 0, 0, 1))
        return false;
    if (!clr_stress_log(sos->clr, &log))
        return sos_fail(sos,
                        "the dump holds no stress log; run the program with DOTNET_StressLog=1, and dump its heap");
    return sos->operands.count ? print_to_file(sos, sos->operands.items[0], print_log, &log) : print_log(sos, &log);
}
