/* Every limit on work that a dump can ask for. A walk that reaches one stops and says so. */
#pragma once

/* Containers and images */
enum {
    MAX_UNPACKED_GIB = 256,    /* of a compressed or piped dump, holes included */
    MAX_UNPACKED_TEXT_GIB = 8, /* of a compressed or piped log */
    MAX_IMAGES = 8192,
    MAX_IMAGE_SEGMENTS = 256,
    MAX_IMAGE_HEADER_SIZE = 1 << 20,
    MAX_COPIED_TABLE_BYTES = 256 << 20, /* in all, of tables that are pieced together from a dump's segments */
    MAX_DWARF_DEPTH = 16,               /* of scopes, base classes and typedefs */
    MAX_DWARF_ENTRIES = 100 << 20,      /* visited to index an image's types */
    MAX_DWARF_LOOKUP_ENTRIES = 4 << 20, /* and by all look-ups in that index */
    MAX_DEBUG_SECTION_SIZE = 1 << 30,
    MAX_COMPRESSION_RATIO = 1032, /* the most that deflate reaches; a claim of more gets no memory */
    MAX_DWARF_LINE_SECONDS = 10,
    MAX_DWARF_TYPE_SECONDS = 120,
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
    MAX_VARIABLES = 4096, /* arguments, or locals, of one method */
    MAX_SIGNATURE_TEXT = 16 * 1024,
    MAX_PE_HEADER_SIZE = 4096,
    MAX_PE_COPY_SIZE = 256 << 20, /* for each assembly: bytes joined from several segments, or inflated */
    MAX_PE_PAGES_COMPARED = 16,   /* for each section, to verify a file when the dump lacks its headers */
    MAX_DEBUG_DIRECTORY_ENTRIES = 32,
    MAX_DEBUG_INFO_SIZE = 1 << 20, /* of one method */
    MAX_LOG_GIB = 2,               /* of a longer log, the end is read */
    MAX_LOG_SIZE = 256 << 20,      /* the same for a log in UTF-16, which is decoded at once */
    LOG_PIECE_SIZE = 64 << 20,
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
    MAX_SYMBOL_STALL_SECONDS = 20,
    MAX_PATTERN_STEPS = 1000000, /* of a Known Issue's pattern, from one place in a line */
    PATTERN_ALLOWANCE_MS = 2000, /* for each pattern in a run, and then for each MiB that it searches: */
    PATTERN_MS_FOR_A_MIB = 200,
};

/* The runtime's structures */
enum {
    MAX_LAYOUT_INHERITANCE = 16,
    MAX_DAC_TABLES = 64,
    MAX_DESCRIPTOR_SIZE = 4 << 20,
    MAX_SALVAGE_SEARCH = 256 << 20, /* bytes searched for each structure when the globals are lost */
    MAX_MANAGED_THREADS = 1 << 20,
    MAX_FRAME_CHAIN = 1 << 18,
    MAX_MODULES = 1 << 17,
    MAX_TYPES = 1 << 23,
    MAX_TABLE_SLOTS = 1 << 26, /* of lookup maps and hash tables, in one walk of all types */
    MAX_TYPE_ARGUMENTS = 64,
    MAX_TYPE_DEPTH = 32, /* of arguments within arguments, in a name */
    MAX_NAME_LENGTH = 8192,
    MAX_INHERITANCE_DEPTH = 1024,
    MAX_FIELDS = 1 << 17, /* of a type, with those that it inherits */
    MAX_CHUNKS_IN_CLASS = 1 << 14,
    MAX_CHUNKS = 1 << 23,
    MAX_OWNER_SEARCH = 256 << 10, /* bytes after a chunk in which its MethodTable is looked for */
    MAX_LIST_LENGTH = 4096,       /* of hash chains and other lists that are short in any sound runtime */
    MAX_METHOD_SIZE = 16 << 20,
    MAX_FUNCLETS = 1 << 14,
    MAX_STRING_LENGTH = 4096, /* characters read of a message or a name */
    MAX_INNER_EXCEPTIONS = 32,
    MAX_LISTED_EXCEPTIONS = 256,   /* of one AggregateException */
    MAX_EXCEPTION_CHAIN = 1 << 14, /* followed to find the root cause */
    MAX_EXCEPTIONS_WRITTEN = 4096, /* in the tree of one thread's exception */
    MAX_EXCEPTION_FRAMES = 1 << 14,
    MAX_SYNC_BLOCKS = 1 << 26,
    MAX_GC_HEAPS = 1024,
    MAX_GC_SEGMENTS = 1 << 20,
    MAX_HANDLE_SEGMENTS = 1 << 14,
    MAX_BREAKS_IN_A_PIECE = 64, /* of the heap; further ones are only counted */
    MAX_ERRORS_IN_A_PIECE = 256,
    MAX_STACK_ROOT_SEARCH = 256 << 20, /* bytes of one stack */
    MAX_ASYNC_DEPTH = 1024,
    QUICK_HEAP_CHECK_SIZE = 256 << 20,
    MAX_FINDINGS_OF_A_FIELD = 20,
    MAX_HOLDER_SEARCH = 1 << 30, /* bytes searched for other copies of a bad value */
    MAX_GC_SLOTS = 1 << 16,      /* of one method */
    MAX_STRESS_MESSAGES = 1 << 24,
    MAX_RUNTIME_DATA = 1 << 20, /* this much of the end of the runtime's library is searched for its stress log */
};

/* NativeAOT */
enum {
    MAX_AOT_HEADER_SEARCH = 64 << 20, /* bytes of each writable segment of an image */
    MAX_AOT_METHODS = 1 << 24,
    MAX_IMPORT_STUB_SIZE = 4096,
    MAX_THREAD_STATICS_SIZE = 1 << 20,
    MAX_CRASH_TEXT_SIZE = 8192, /* the size of the runtime's buffer */
};

/* Work that may grow only with the dump: see dump_allowance(). */
enum {
    LEAST_ALLOWANCE = 1 << 20,
    BYTES_PER_STEP = 4,
    FREE_SEARCH_STEPS = 32, /* of a search that is short in a sound runtime; further ones share an allowance */
};

/* Stacks */
enum {
    MAX_STACK_FRAMES = 1 << 21,
    MAX_FRAMES_IN_ALL = 1 << 24,
    MAX_KEPT_FRAMES = 1 << 14, /* of one stack, after folding; the middle is left out */
    MAX_RECURSION_CYCLE = 64,
    MAX_STACK_SWITCHES = 64,
    MAX_STACK_SEARCH = 1 << 20,  /* bytes of one stack that are searched for a value */
    MAX_FRAME_SEARCH = 32 << 10, /* bytes of the frames that abort, searched for their reason */
};

/* Checks */
enum {
    MAX_FINDINGS_OF_A_KIND = 200,
    MAX_RESETS_REPORTED = 50,
    MAX_OBJECT_SEARCH = 1 << 20, /* bytes that are searched backwards for the start of an object */
    MAX_ASSERT_SEARCH = 512 << 20,
    MAX_ASSERT_SEARCH_IN_HEAP = 16 << 20,
};

/* The wait graph */
enum {
    LONG_WAIT_MILLISECONDS = 5000, /* a shorter timeout or delay counts as a nap */
    MAX_WAIT_HANDLES = 64,
    MAX_WAIT_FRAMES_SIZE = 2048, /* bytes of a stack that are searched for the timeout of its wait */
    MAX_LINKED_SOURCES = 8,
    MAX_ASYNC_FRAMES = 128, /* listed of one stack */
    MAX_QUEUE_DEPTH = 12,   /* of references from a synchronization context to the work in its queue */
    MAX_QUEUE_SEARCH = 1 << 16,
    MAX_SEMAPHORE_USES = 64,   /* in one method */
    MAX_NAME_SEARCH = 1 << 17, /* references followed to name what is waited for */
    MAX_NAME_DEPTH = 6,
    MAX_NAMED_ELEMENTS = 256, /* of one collection */
};

/* The thread browser */
enum {
    MAX_COMMAND_OUTPUT = 512 << 20,
    MAX_HEAP_SEARCHED_FOR_LOCKS = 64 << 20, /* a larger one would delay the first screen */
};

/* What holds the memory */
enum {
    MAX_BRANCHES = 1 << 18, /* of the folded dominator tree; past it, small objects count for the branch above them */
    MAX_BRANCH_DEPTH = 64,
    MAX_HOLDER_PATH = 256,
    MAX_HELD_TYPES = 10,
};
