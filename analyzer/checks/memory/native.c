/* Growth outside the GC heap. */
#include "checks/memory/verdicts.h"
#include "target/groups.h"

enum {
    EQUAL_CHUNKS_BYTES = 8 * MEGABYTE,
    MANY_CHUNKS = 16,
    /* The JIT keeps some of its blocks for the next method. */
    JIT_CHUNK_SIZE = (64 << 10) + 16,
    JIT_CACHE_BYTES = 17 * MEGABYTE,
    CHUNKS_PER_THREAD = 2,
    /* The runtime's own use stays below this, plus an amount that grows with the types that it has loaded. */
    RUNTIME_MALLOC = 48 * MEGABYTE,
    MALLOC_PER_LOADER_BYTE = 2,
    MARK_LISTS = 2,
    LEAST_FREE_BYTES = 64 * MEGABYTE,
    LEAST_OTHER_BYTES = 64 * MEGABYTE,
    MANY_THREADS = 200,
    SIZES_SHOWN = 3,
};

/* The server GC takes two lists from malloc that grow with the number of its heaps. */
static uint64_t used_beside_gc(const struct memory_usage *usage)
{
    const struct malloc_usage *malloc = &usage->map.malloc;
    bool server = usage->target->heap && heap_shape(usage->target->heap)->server;
    vector_each (sizes, &malloc->sizes)
        if (server && sizes->count == MARK_LISTS && sizes->size > MEGABYTE)
            return malloc->used - MARK_LISTS * sizes->size;
    return malloc->used;
}

static struct finding *add_native(struct finding *finding, const char *kind, const char *holder, uint64_t bytes)
{
    add_evidence(finding, "kind", json_text(kind));
    add_evidence(finding, "holder", json_text(holder));
    add_evidence(finding, "path", json_texts(&(string_list){&holder, 1, 0}));
    add_number(finding, "bytes", bytes);
    finding->subject = holder;
    return finding;
}

/* More equal chunks than the runtime takes for its threads and its JIT, and a third of what malloc holds. */
static bool is_repeated(const struct memory_usage *usage, const struct chunk_size *sizes)
{
    uint64_t bytes = sizes->count * sizes->size, threads = usage->target->os_thread_count;
    bool of_threads = sizes->size < JIT_CHUNK_SIZE && sizes->count <= CHUNKS_PER_THREAD * threads;
    return sizes->count >= MANY_CHUNKS && !of_threads && bytes >= used_beside_gc(usage) / 3 &&
           bytes >= EQUAL_CHUNKS_BYTES + (sizes->size == JIT_CHUNK_SIZE ? JIT_CACHE_BYTES : 0);
}

static void judge_used_chunks(struct check *check, const struct memory_usage *usage, uint64_t live)
{
    const struct malloc_usage *malloc = &usage->map.malloc;
    const struct chunk_size *commonest = malloc->sizes.items;
    uint64_t used = used_beside_gc(usage);
    bool repeats = commonest && is_repeated(usage, commonest);
    bool large = used >= RUNTIME_MALLOC + MALLOC_PER_LOADER_BYTE * usage->map.bytes[REGION_LOADER_HEAPS];
    if (!commonest || (!repeats && !large) || used < live / 4)
        return;
    struct finding *finding =
        add_native(add_finding(check, FINDING_MEMORY_HOLDER,
                               "%s of native memory are in use in malloc's arenas, beside %s of GC heap",
                               describe_size(check, malloc->used), describe_size(check, usage->gc_committed)),
                   "native", "malloc", malloc->used);
    finding->relevance = used > live;
    for (const struct chunk_size *sizes = commonest;
         sizes < commonest + malloc->sizes.count && sizes < commonest + SIZES_SHOWN; sizes++)
        if (sizes == commonest || sizes->count * sizes->size >= malloc->used / 20)
            add_detail(check, finding, "%s chunks of %s bytes take %s; one is at 0x%" PRIx64,
                       describe_count(check, sizes->count), describe_count(check, sizes->size),
                       describe_size(check, sizes->count * sizes->size), sizes->example);
    add_number(finding, "chunk_size", commonest->size);
    add_number(finding, "chunk_count", commonest->count);
    add_evidence(finding, "example", json_address(commonest->example));
}

static void judge_free_chunks(struct check *check, const struct malloc_usage *malloc, uint64_t live)
{
    if (malloc->free < LEAST_FREE_BYTES || malloc->free < 2 * malloc->used || malloc->free < live / 4)
        return;
    struct finding *finding = add_finding(check, FINDING_MEMORY_FRAGMENTED,
                                          "%s in malloc's %s arenas are free, but not given back to the system",
                                          describe_size(check, malloc->free), describe_count(check, malloc->arenas));
    add_native(finding, "native", "malloc", malloc->free);
    add_detail(check, finding, "MALLOC_ARENA_MAX and MALLOC_TRIM_THRESHOLD_ limit that");
    add_evidence(finding, "space", json_text("malloc"));
    add_number(finding, "size", malloc->free + malloc->used);
}

/* Memory from mmap, or from an allocator other than glibc's. The GC's own tables grow with its heap. */
static void judge_other_memory(struct check *check, const struct memory_usage *usage)
{
    const uint64_t *bytes = usage->map.bytes, written = usage->map.other_written;
    if (!usage->ownership || written < LEAST_OTHER_BYTES + MALLOC_PER_LOADER_BYTE * bytes[REGION_LOADER_HEAPS] +
                                           bytes[REGION_GC_HEAP] / 2 + (bytes[REGION_MALLOC] ? 0 : RUNTIME_MALLOC))
        return;
    struct finding *finding = add_finding(check, FINDING_MEMORY_HOLDER,
                                          "%s of native memory lie in mappings of no known owner, beside %s of GC heap",
                                          describe_size(check, written), describe_size(check, usage->gc_committed));
    add_native(finding, "native", "anonymous mappings", written)->relevance = 1;
    add_detail(check, finding, "the SOS command maddress lists them");
}

/* Each takes a stack, but a server may well keep hundreds. */
static void note_threads(struct check *check, const struct memory_usage *usage)
{
    if (check->target->os_thread_count < MANY_THREADS)
        return;
    thread_groups groups = group_threads(check->target, NULL);
    const struct thread_group *largest = groups.items;
    if (largest && largest->threads.count >= MANY_THREADS) {
        const char *method = innermost_user_method(check, thread_stack(check->target, largest->threads.items[0]), 0);
        struct finding *finding =
            add_finding(check, FINDING_MEMORY_LARGE, "%s threads have the same stack, in %s; the stacks in use take %s",
                        describe_count(check, largest->threads.count), method ? method : "native code",
                        describe_size(check, usage->map.bytes[REGION_STACKS]));
        add_native(finding, "threads", "stacks", usage->map.bytes[REGION_STACKS]);
        add_number(finding, "threads", largest->threads.count);
        add_evidence(finding, "method", json_text(method));
    }
    thread_groups_free(&groups);
}

void judge_native_memory(struct check *check, const struct memory_usage *usage)
{
    uint64_t live = usage->ownership ? usage->ownership->heap.total.live : usage->gc_committed;
    judge_used_chunks(check, usage, live);
    judge_free_chunks(check, &usage->map.malloc, live);
    judge_other_memory(check, usage);
    note_threads(check, usage);
}
