/* Every limit on work that a dump can ask for. A walk that reaches one stops and says so. */
#pragma once

/* Containers and images */
enum {
    MAX_UNPACKED_GIB = 256, /* of a compressed or piped dump, holes included */
    MAX_IMAGES = 8192,
    MAX_IMAGE_SEGMENTS = 256,
    MAX_IMAGE_HEADER_SIZE = 1 << 20,
    MAX_COPIED_TABLE_BYTES = 256 << 20, /* in all, of tables that are pieced together from a dump's segments */
    MAX_DEBUG_SECTION_SIZE = 1 << 30,
    MAX_PATH_LENGTH = 4096,
    MAX_SEARCH_ENTRIES = 200000,
    MAX_SEARCH_DEPTH = 32,
    MAX_RENAMED_CANDIDATES = 20000, /* files opened in all, to find ones whose name has changed */
    MAX_SCANNED_PAGES = 1 << 22,    /* when images must be found by their headers */
    MAX_PTHREAD_SCAN_PAGES = 1 << 14,
    MAX_MANGLED_NAME_LENGTH = 1024,
    MAX_DEMANGLED_NAME_LENGTH = 8192,
    MAX_CFI_RECORD_SIZE = 1 << 18,
    MAX_EXPRESSION_STEPS = 1000,
    MAX_EPILOGUE_STEPS = 4000,
    MAX_RETURN_SCAN_WORDS = 1024,
};

/* Metadata and logs */
enum {
    MAX_METADATA_NAME_LENGTH = 4096,
    MAX_TYPE_NESTING = 64,
    MAX_SIGNATURE_DEPTH = 64,
    MAX_SIGNATURE_TEXT = 16 * 1024,
    MAX_PE_HEADER_SIZE = 4096,
    MAX_PE_COPY_SIZE = 256 << 20, /* for each assembly: bytes joined from several segments, or inflated */
    MAX_PE_PAGES_COMPARED = 16,   /* for each section, to verify a file when the dump lacks its headers */
    MAX_DEBUG_DIRECTORY_ENTRIES = 32,
    MAX_DEBUG_INFO_SIZE = 1 << 20, /* of one method */
    MAX_LOG_SIZE = 256 << 20,      /* of a longer log, the end is read */
    MAX_LOG_ENTRIES = 4096,
    MAX_LOG_MESSAGE_LENGTH = 4096,
    MAX_LOG_MESSAGE_LINES = 32,
    MAX_LOGS_BESIDE_DUMP = 256,
    MAX_LOG_SEARCH_SIZE = 16 << 20, /* of each log beside a dump, this much of the end is searched for the pid */
    MAX_LOG_SEARCH_TOTAL = 64 << 20,
    MAX_ASSERT_LINES = 128, /* between an assert and its place there may be a stack */
};

/* Triage and downloads */
enum {
    DEFAULT_TRIAGE_SECONDS = 300,
    DEFAULT_TRIAGE_MEMORY_MIB = 4096,
    DEFAULT_UNPACK_MIB = 64 * 1024, /* for each archive */
    MAX_ARCHIVE_ENTRIES = 200000,
    MAX_ARCHIVE_NESTING = 3,
    MAX_TRIAGE_DEPTH = 32,
    MAX_TRIAGE_REPORT_SIZE = 32 * 1024, /* of the text that is kept for a bucket's example */
    MAX_LOG_RESULTS = 64,               /* processes counted from one log */
    MAX_SNIFFED_INPUT = 8 << 20,        /* of a compressed file, to see what it holds */
    MAX_CRASH_REPORT_SIZE = 64 << 20,
    MAX_DOWNLOAD_GIB = 64,
    MAX_LISTING_SIZE = 64 << 20,
    MAX_REDIRECTS = 10,
    MAX_FRUITLESS_ATTEMPTS = 5,
    MAX_DOWNLOAD_ATTEMPTS = 100,
    MAX_RETRY_SECONDS = 60,
    MAX_STALL_SECONDS = 60,
};

/* The runtime's structures */

/* Stacks */

/* Front ends */
