/* The stress log, which the runtime keeps in memory when DOTNET_StressLog=1: a ring of messages for each thread. */
#pragma once

#include "clr/clr.h"

struct stress_log {
    uint64_t address;
    uint32_t facilities, level;
    uint64_t size_per_thread, total_size, chunk_count;
    uint64_t ticks_per_second, start_ticks;
};

struct stress_message {
    uint64_t os_id, ticks;
    uint32_t facilities;
    uint64_t format, arguments; /* addresses */
    unsigned argument_count;
    size_t serial;
};

struct stress_messages {
    VECTOR(struct stress_message) list; /* newest first */
    size_t thread_count;
    bool incomplete; /* part of the log is absent or damaged */
};

/* False when the process kept none, or the dump lacks it. */
bool clr_stress_log(struct clr *clr, struct stress_log *log);
/* The caller frees the list. */
struct stress_messages stress_log_messages(struct clr *clr, const struct stress_log *log);
/* Fills in the message's format, with names for the types, methods and code that it points to. */
void stress_message_append(struct clr *clr, const struct stress_message *message, struct text *text);
/* `GC`GCROOTS` */
void stress_facilities_append(uint32_t facilities, struct text *text);
