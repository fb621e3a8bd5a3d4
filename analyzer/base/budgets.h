/* Every limit on work that a dump can ask for. A walk that reaches one stops and says so. */
#pragma once

/* Containers and images */

/* Metadata and logs */
enum {
    MAX_METADATA_NAME_LENGTH = 4096,
    MAX_TYPE_NESTING = 64,
    MAX_SIGNATURE_DEPTH = 64,
    MAX_SIGNATURE_TEXT = 16 * 1024,
    MAX_PE_HEADER_SIZE = 4096,
    MAX_PE_COPY_SIZE = 256 << 20, /* for each assembly: bytes joined from several segments, or inflated */
    MAX_PE_PAGES_COMPARED = 16,   /* for each section, to verify a file when the dump lacks its headers */
    MAX_LOG_SIZE = 256 << 20,     /* of a longer log, the end is read */
    MAX_LOG_ENTRIES = 4096,
    MAX_LOG_MESSAGE_LENGTH = 4096,
    MAX_LOG_MESSAGE_LINES = 32,
    MAX_LOGS_BESIDE_DUMP = 256,
    MAX_LOG_SEARCH_SIZE = 4 << 20, /* of each log beside a dump, this much of the end is searched for the pid */
    MAX_LOG_SEARCH_TOTAL = 32 << 20,
};

/* The runtime's structures */

/* Stacks */

/* Front ends */
