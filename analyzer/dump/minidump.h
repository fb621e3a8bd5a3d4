/* What the two halves of the minidump reader share. */
#pragma once

#include "dump/reader.h"

/* The streams that are read; none for one that the file lacks. */
struct minidump {
    struct dump *dump;
    struct bytes threads, modules, memory, exception, system, memory64, miscellany, regions, thread_names;
    struct bytes breakpad, linux_status, crashpad;
};

enum {
    MINIDUMP_THREAD_SIZE = 48,
    MINIDUMP_THREAD_STACK = 24,
};

/* The entries of a stream that starts with their count in four bytes, as far as it holds whole ones. */
struct bytes minidump_list(struct bytes stream, size_t entry_size);
void read_minidump_memory(const struct minidump *minidump);
