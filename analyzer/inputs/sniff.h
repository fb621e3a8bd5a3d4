/* What a file holds, by its first bytes, through any compression. */
#pragma once

#include "base/cursor.h"

enum content_kind {
    CONTENT_OTHER,
    CONTENT_DUMP, /* also of a kind that rtdump refuses, such as a 32-bit core */
    CONTENT_ARCHIVE,
    CONTENT_BINARY,     /* a program, library, assembly or symbol file */
    CONTENT_UNREADABLE, /* so it may be a dump */
};

enum content_kind sniff_plain(struct bytes start);
enum content_kind sniff_file(const char *path);
/* A file that is named like a dump and is none is worth a row that says so. */
bool is_named_like_dump(const char *name);
bool is_named_like_archive(const char *name);
