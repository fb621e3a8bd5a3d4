#include "sos/heap/heap.h"
#include "sos/table.h"

// clang-format off
static const struct sos_command COMMANDS[] = {
    {"dumpheap", NULL, sos_dumpheap,
     "[-stat] [-type TEXT] [-mt MT] [-min SIZE] [-max SIZE] [-short] [-strings] [-live] [-dead] [-gen GENERATION] "
     "[-thinlock] [-bycount] [-heap N] [-segment ADDRESS] [START [END]]",
     "List the heap's objects, and count them by type.",
     "-stat prints only the counts, -short only the addresses, and -strings counts equal strings. -type takes a part\n"
     "of a name. Sizes are decimal, or hex after 0x. GENERATION is gen0, gen1, gen2, loh, poh or foh. -live and -dead\n"
     "take any word on a stack for a root. After a damaged object the walk goes on, and says what it skipped.", false},
    {"dumpobj", "do", sos_dumpobj, "[-nofields] [-refs] OBJECT", "Show an object and its fields.",
     "A reference that leads to no object is marked. -refs lists every reference that the object holds.", false},
    {"dumparray", "da", sos_dumparray, "[-start N] [-length N] [-details] [-nofields] ARRAY",
     "Show the elements of an array.", NULL, false},
    {"dumpvc", NULL, sos_dumpvc, "MT ADDRESS", "Show a struct that lies in an object, an array or a frame.", NULL, false},
    {"dumpdelegate", NULL, sos_dumpdelegate, "DELEGATE", "Show the methods that a delegate calls.", NULL, false},
    {"dumpexceptions", NULL, sos_dumpexceptions, "[-type TEXT]", "List the exceptions in the heap.", NULL, false},
    {"listnearobj", "lno", sos_listnearobj, "ADDRESS", "Show the objects before, at and after an address.",
     "The one before a damaged object is the one whose overrun would do that damage.", false},
    {"dumpstackobjects", "dso", sos_dumpstackobjects, "[-verify] [TOP [BOTTOM]]",
     "List the objects that the current thread's registers and stack point to.",
     "Some of them may be left over from calls that have returned.", false},
    {"objsize", NULL, sos_objsize, "[-stat] [-strings] OBJECT", "List everything that an object keeps alive.", NULL,
     false},
    {"gcroot", NULL, sos_gcroot, "[-nostacks] [-nofold] [-limit N] OBJECT",
     "Show a shortest path from each root that keeps an object alive.",
     "Roots on stacks are conservative, and say so: the slot may be one that the method no longer uses.", false},
    {"pathto", NULL, sos_pathto, "[-nofold] SOURCE OBJECT", "Show a shortest path from one object to another.", NULL,
     false},
    {"gcwhere", NULL, sos_gcwhere, "ADDRESS", "Show the heap, segment and generation of an address.", NULL, false},
    {"gchandles", NULL, sos_gchandles, "[-stat] [-type KIND]", "List the GC's handles.",
     "KIND is Strong, Pinned, WeakShort, WeakLong, Dependent, AsyncPinned, SizedRef or RefCounted.", false},
    {"finalizequeue", "fq", sos_finalizequeue, "[-allReady] [-short] [-stat] [-mt MT]",
     "List the objects that have a finalizer still to run.",
     "-allReady keeps those that are ready, or that no root keeps alive.", false},
    {"eeheap", NULL, sos_eeheap, "[-gc] [-loader] [-heap N]", "List the GC's segments, or the loader heaps, and their sizes.",
     NULL, false},
    {"gcheapstat", NULL, sos_gcheapstat, "[-inclUnrooted]", "Show the size and the free space of each generation.", NULL,
     false},
    {"sizestats", NULL, sos_sizestats, "", "Count each generation's objects by their size.", NULL, false},
    {"dumpgen", "dg", sos_dumpgen, "[-type TEXT] [-mt MT] GENERATION", "Count one generation's objects by type.",
     "GENERATION is gen0, gen1, gen2, loh, poh or foh. With -mt it lists the objects.", false},
    {"retained", NULL, sos_retained, "[-all] [OBJECT]", "Show what would be freed with an object, and what retains it.",
     "Without OBJECT it starts at the roots. -all lists all that it retains, each object before those that it\n"
     "dominates.", false},
    {"dumpconcurrentdictionary", "dcd", sos_dcd, "DICTIONARY", "Show the entries of a dictionary, concurrent or not.",
     NULL, false},
    {"dumpconcurrentqueue", "dcq", sos_dcq, "QUEUE", "Show the items of a queue, a list, a stack or a set.", NULL, false},
    {"timerinfo", "ti", sos_timerinfo, "[-stat]", "List the timers that wait, and count them by callback.", NULL, false},
    {"dumpalc", NULL, sos_dumpalc, "[OBJECT]", "Show the load context of an object's type, or list all contexts.", NULL,
     false},
    {"analyzeoom", "ao", sos_analyzeoom, "", "Show the last allocation that failed, and the heap's limit.", NULL, false},
    {"maddress", NULL, sos_maddress, "[-summary]", "Show what each part of the address space is used for.", NULL, true},
    {"verifyheap", NULL, sos_verifyheap, "[-heap N] [-segment ADDRESS] [-ignoreGCState] [START [END]]",
     "Check every object's type, size, header and references.", NULL, false},
    {"verifyobj", "vo", sos_verifyobj, "OBJECT", "Check one object.", NULL, false},
    {"dumpasync", NULL, sos_dumpasync,
     "[--stats] [--coalesce] [--fields] [--tasks] [--completed] [--type TEXT] [--methodtable MT] [--address OBJECT]",
     "Show the async methods that have not completed, as stacks.",
     "Each stack starts with the task that must complete first. The number in brackets is the await at which a method\n"
     "stands, from 0; -1 means that it is running.", false},
    {"threadpool", NULL, sos_threadpool, "[-wi] [-stat] [-ti]", "Show the thread pool's workers and its queued work.",
     "-wi lists the work items, -stat counts them by type, and -ti shows why the number of workers changed.", false},
    {"syncblk", NULL, sos_syncblk, "[-all] [-locks] [INDEX]", "Show the monitors that are held, and who waits for what.",
     "MonitorHeld is 1 for the owner plus 2 for each waiter. The waits include System.Threading.Lock and Thread.Join.\n"
     "-locks searches the heap for held locks that have no sync block.", false},
};
// clang-format on

const struct sos_group sos_heap_commands = {"Heap and objects", COMMANDS, COUNT_OF(COMMANDS)};
