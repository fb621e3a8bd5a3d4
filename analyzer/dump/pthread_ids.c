/*
 * The macOS kernel writes no thread ids. libpthread keeps one in a structure that lies just above each thread's stack;
 * those of the main thread and of threads with their own stacks lie elsewhere, on the same list.
 */
#include "base/budgets.h"
#include "base/map.h"
#include "dump/reader.h"

enum {
    PTHREAD_STACK_TOP = 0xb0,
    PTHREAD_STACK_BOTTOM = 0xb8, /* the stack's size, on macOS 10.13 */
    PTHREAD_ID = 0xd8,
    PTHREAD_SELF = 0xe0,
    PTHREAD_NAME_SIZE = 64,
    SCAN_STEP = 4096,
};

/* The list is a TAILQ: a pointer to the next structure, then a pointer to the pointer to this one. */
struct pthread_layout {
    uint64_t link, name;
};

static const struct pthread_layout layouts[] = {{0x10, 0x50}, {0x60, 0x70}};

struct pthread {
    uint64_t address, bottom, top;
};

struct pthread_search {
    struct dump *dump;
    struct map seen;
    VECTOR(struct pthread) found;
    uint64_t page_budget;
};

static bool read_pthread(const struct dump *dump, uint64_t address, struct pthread *pthread)
{
    if (!address || dump_u64_or_zero(dump, address + PTHREAD_SELF) != address ||
        !dump_u64_or_zero(dump, address + PTHREAD_ID))
        return false;
    uint64_t top = dump_u64_or_zero(dump, address + PTHREAD_STACK_TOP);
    uint64_t bottom = dump_u64_or_zero(dump, address + PTHREAD_STACK_BOTTOM);
    *pthread = (struct pthread){address, bottom < top / 2 ? top - bottom : bottom, top};
    return pthread->bottom < top;
}

static const struct pthread_layout *layout_of(const struct dump *dump, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (dump_u64_or_zero(dump, dump_u64_or_zero(dump, address + layouts[i].link + 8)) == address)
            return &layouts[i];
    return NULL;
}

static void add_pthread(struct pthread_search *search, uint64_t address)
{
    struct pthread pthread;
    if (read_pthread(search->dump, address, &pthread) && map_add(&search->seen, address))
        vector_push(&search->found, pthread);
}

static void scan_above(struct pthread_search *search, uint64_t sp)
{
    uint64_t address = (sp / SCAN_STEP + 1) * SCAN_STEP;
    for (size_t page = 0; page < MAX_PTHREAD_SCAN_PAGES && search->page_budget; page++, address += SCAN_STEP) {
        struct pthread pthread;
        search->page_budget--;
        if (!dump_view(search->dump, address).data)
            return;
        if (read_pthread(search->dump, address, &pthread)) {
            add_pthread(search, address);
            return;
        }
    }
}

static void follow_links(struct pthread_search *search)
{
    for (size_t i = 0; i < search->found.count; i++) {
        uint64_t address = search->found.items[i].address;
        const struct pthread_layout *layout = layout_of(search->dump, address);
        if (!layout)
            continue;
        add_pthread(search, dump_u64_or_zero(search->dump, address + layout->link));
        add_pthread(search, dump_u64_or_zero(search->dump, address + layout->link + 8) - layout->link);
    }
}

static void identify(struct dump *dump, struct dump_thread *thread, const struct pthread *pthread)
{
    uint64_t id = dump_u64_or_zero(dump, pthread->address + PTHREAD_ID);
    if (!thread->os_id)
        thread->id_source = "pthread";
    else if ((uint32_t)thread->os_id != (uint32_t)id)
        return;
    thread->os_id = id;
    const struct pthread_layout *layout = layout_of(dump, pthread->address);
    struct bytes name = layout ? dump_view(dump, pthread->address + layout->name) : (struct bytes){0};
    if (bytes_u8(name, 0) && name.size >= PTHREAD_NAME_SIZE)
        thread->name = dump_copy_text(dump, bytes_slice(name, 0, PTHREAD_NAME_SIZE));
}

static int compare_stacks(const void *left, const void *right)
{
    return compare_u64(((const struct pthread *)left)->top, ((const struct pthread *)right)->top);
}

static int locate_in_stack(const void *key, const void *item)
{
    uint64_t sp = *(const uint64_t *)key;
    const struct pthread *pthread = item;
    return (sp > pthread->top) - (sp < pthread->bottom);
}

void identify_pthreads(struct dump *dump)
{
    struct pthread_search search = {.dump = dump, .page_budget = MAX_SCANNED_PAGES};
    vector_each (thread, &dump->threads)
        scan_above(&search, thread->registers.value[dump->arch->sp]);
    follow_links(&search);
    vector_sort(&search.found, compare_stacks);
    for (size_t i = 0; search.found.count && i < dump->threads.count; i++) {
        struct dump_thread *thread = &dump->threads.items[i];
        const struct pthread *pthread = bsearch(&thread->registers.value[dump->arch->sp], search.found.items,
                                                search.found.count, sizeof *pthread, locate_in_stack);
        if (pthread)
            identify(dump, thread, pthread);
    }
    vector_free(&search.found);
    map_free(&search.seen);
}
