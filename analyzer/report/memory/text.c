#include <inttypes.h>

#include "report/memory/memory.h"
#include "report/text_stack.h"

enum {
    HOLDERS_SHOWN = 8,
    TYPES_SHOWN = 10,
    THREADS_SHOWN = 12,
};

struct page {
    struct printer printer;
    struct arena arena;
};

static const char *size_text(struct page *page, uint64_t bytes)
{
    struct text text = {0};
    text_append_size(&text, bytes);
    return text_finish(&text, &page->arena);
}

static const char *count_text(struct page *page, uint64_t count)
{
    struct text text = {0};
    text_append_count(&text, count);
    return text_finish(&text, &page->arena);
}

static const char *change_text(struct page *page, int64_t change, const char *(*spell)(struct page *, uint64_t))
{
    return arena_format(&page->arena, "%s%s", change < 0 ? "-" : "+", spell(page, (uint64_t)llabs(change)));
}

static void print_heading(struct page *page, const char *heading)
{
    end_line(&page->printer);
    print(&page->printer, STYLE_STRONG, "%s", heading);
    end_line(&page->printer);
}

static void print_core(struct page *page, const char *label, struct target *target)
{
    struct text summary = {0};
    report_summary(target, &summary);
    print(&page->printer, STYLE_FAINT, "%-6s ", label);
    print(&page->printer, STYLE_PLAIN, "%s", text_string(&summary));
    end_line(&page->printer);
    text_free(&summary);
}

static void print_region_details(struct page *page, const struct memory_usage *usage, enum region_kind kind)
{
    struct printer *printer = &page->printer;
    const struct malloc_usage *malloc = &usage->map.malloc;
    if (kind == REGION_GC_HEAP && usage->ownership) {
        const struct space_usage *total = &usage->ownership->heap.total;
        print(printer, STYLE_PLAIN, "%s live in %s objects, %s dead, %s free", size_text(page, total->live),
              count_text(page, total->live_count), size_text(page, total->dead), size_text(page, total->free));
        if (usage->gc_limit)
            print(printer, STYLE_PLAIN, "; the limit is %s", size_text(page, usage->gc_limit));
    } else if (kind == REGION_MALLOC && malloc->sizes.count) {
        print(printer, STYLE_PLAIN, "%s used, %s free; most in %s x %s bytes", size_text(page, malloc->used),
              size_text(page, malloc->free), count_text(page, malloc->sizes.items->count),
              count_text(page, malloc->sizes.items->size));
    } else if (kind == REGION_MALLOC && usage->target->process->system != SYSTEM_LINUX) {
        print(printer, STYLE_PLAIN, "only glibc's heap is recognised; this system's is part of other");
    } else if (kind == REGION_STACKS) {
        print(printer, STYLE_PLAIN, "in use by %s threads", count_text(page, usage->target->os_thread_count));
    } else if (kind == REGION_OTHER) {
        print(printer, STYLE_PLAIN, "%s of it written", size_text(page, usage->map.other_written));
    }
}

static void print_regions(struct page *page, const struct memory_usage *usage)
{
    print_heading(page, "where the memory is");
    for (enum region_kind kind = 0; kind < REGION_KIND_COUNT; kind++) {
        bool detailed = kind != REGION_LOADER_HEAPS && kind != REGION_CODE && kind != REGION_IMAGES;
        print(&page->printer, STYLE_PLAIN, "%10s  %-*s", size_text(page, usage->map.bytes[kind]), detailed ? 14 : 0,
              region_kind_name(kind));
        print_region_details(page, usage, kind);
        end_line(&page->printer);
    }
}

static void print_holder(struct page *page, const struct holder *holder, const char *sign)
{
    print(&page->printer, STYLE_PLAIN, "%s", holder->name);
    if (holder->example)
        print(&page->printer, STYLE_FAINT, " -> %s%s%s%s", holder->item_count > 1 ? sign : "",
              holder->item_count > 1 ? count_text(page, holder->item_count) : "", holder->item_count > 1 ? " " : "",
              holder->item_type);
    if (holder->shared && !holder->others_named)
        print(&page->printer, STYLE_FAINT, " (shared)");
    end_line(&page->printer);
}

static void print_heap(struct page *page, const struct memory_usage *usage)
{
    uint64_t live = usage->ownership->heap.total.live;
    print_heading(page, "  retained  share    objects  holder");
    for (size_t i = 0; i < usage->holders.count && i < HOLDERS_SHOWN; i++) {
        const struct holder *holder = &usage->holders.items[i];
        print(&page->printer, STYLE_PLAIN, "%10s  %3" PRIu64 " %% %10s  ", size_text(page, holder->retained),
              holder->retained * 100 / live, count_text(page, holder->objects));
        print_holder(page, holder, "");
    }
    print_heading(page, "     bytes   retained      count  type");
    for (size_t i = 0; i < usage->types.count && i < TYPES_SHOWN; i++) {
        const struct type_summary *type = &usage->types.items[i];
        print(&page->printer, STYLE_PLAIN, "%10s %10s %10s  %s", size_text(page, type->bytes),
              size_text(page, type->retained), count_text(page, type->count), type->name);
        end_line(&page->printer);
    }
}

void memory_text(const struct memory_usage *usage, const struct analysis *verdicts, bool colour, struct text *output)
{
    struct page page = {.printer = {.target = usage->target, .output = output, .colour = colour}};
    print_core(&page, "core", usage->target);
    end_line(&page.printer);
    if (usage->ownership && (!verdicts->findings.count || verdicts->findings.items[0]->severity == SEVERITY_NOTE)) {
        print(&page.printer, STYLE_STRONG, "nothing looks like a leak; rtdump diff on two dumps shows slow growth");
        end_line(&page.printer);
    }
    vector_each (finding, &verdicts->findings)
        print_finding(&page.printer, *finding);
    print_regions(&page, usage);
    if (usage->ownership)
        print_heap(&page, usage);
    arena_free(&page.arena);
}

static void print_change(struct page *page, const char *name, uint64_t older, uint64_t newer)
{
    if (older == newer)
        return;
    print(&page->printer, STYLE_PLAIN, "%10s  %-14s", change_text(page, (int64_t)(newer - older), size_text), name);
    print(&page->printer, STYLE_FAINT, "from %s to %s", size_text(page, older), size_text(page, newer));
    end_line(&page->printer);
}

static void print_heap_growth(struct page *page, const struct growth *growth)
{
    print_heading(page,
                  growth->holders.count && growth->holders.items->change > 0 ? "    change  holder" : "no holder grew");
    for (size_t i = 0; i < growth->holders.count && i < HOLDERS_SHOWN && growth->holders.items[i].change > 0; i++) {
        print(&page->printer, STYLE_PLAIN, "%10s  ", change_text(page, growth->holders.items[i].change, size_text));
        print_holder(page, growth->holders.items[i].holder, "+");
    }
    if (growth->types.count && growth->types.items->change > 0)
        print_heading(page, "    change      count  type");
    for (size_t i = 0; i < growth->types.count && i < TYPES_SHOWN && growth->types.items[i].change > 0; i++) {
        const struct type_change *type = &growth->types.items[i];
        print(&page->printer, STYLE_PLAIN, "%10s %10s  %s", change_text(page, type->change, size_text),
              change_text(page, type->count_change, count_text), type->name);
        end_line(&page->printer);
    }
}

static void print_still_threads(struct page *page, const struct growth *growth)
{
    size_t still = 0, shown = 0;
    vector_each (entry, &growth->threads)
        still += !entry->moved;
    print_heading(page,
                  growth->same_process
                      ? arena_format(&page->arena, "%zu of %zu threads have not moved", still, growth->threads.count)
                      : "the dumps are of different processes, so their threads are not compared");
    vector_each (entry, &growth->threads) {
        if (entry->moved || !entry->method || shown++ >= THREADS_SHOWN)
            continue;
        print(&page->printer, STYLE_PLAIN, "%10" PRIu64 "  in %s", entry->thread->os_id, entry->method);
        end_line(&page->printer);
    }
    if (shown > THREADS_SHOWN) {
        print(&page->printer, STYLE_FAINT, "%10s  and %zu more in the application's code", "", shown - THREADS_SHOWN);
        end_line(&page->printer);
    }
}

void growth_text(const struct growth *growth, bool colour, struct text *output)
{
    const struct memory_usage *older = growth->older, *newer = growth->newer;
    struct page page = {.printer = {.target = newer->target, .output = output, .colour = colour}};
    print_core(&page, "old", older->target);
    print_core(&page, "new", newer->target);
    if (older->ownership && newer->ownership)
        print_heap_growth(&page, growth);
    else
        print_heading(&page, arena_format(&page.arena, "holders and types cannot be compared; in the %s dump, %s",
                                          older->ownership ? "new" : "old",
                                          (older->ownership ? newer : older)->heap_problem.message));
    print_heading(&page, "    change  memory");
    if (older->ownership && newer->ownership)
        print_change(&page, "live objects", older->ownership->heap.total.live, newer->ownership->heap.total.live);
    for (enum region_kind kind = 0; kind < REGION_KIND_COUNT; kind++)
        print_change(&page, region_kind_name(kind), older->map.bytes[kind], newer->map.bytes[kind]);
    print_still_threads(&page, growth);
    arena_free(&page.arena);
}
