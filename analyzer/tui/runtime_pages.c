/* The runtime's own structures. Each page shows verified links first, then the members as stored. */
#include "clr/code/precode.h"
#include "clr/details.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "tui/address.h"
#include "tui/page.h"

static void start_page(struct page *page, const char *structure, uint64_t address, const char *subject)
{
    page_name(page, "%s", structure);
    page_heading(page, "%s 0x%" PRIx64 "%s%s", structure, address, subject ? "  " : "", subject ? subject : "");
}

static void add_absence(struct page *page, uint64_t address)
{
    page_fact(page, "memory", link_to(LINK_MEMORY, address), "the dump does not hold this structure");
}

static unsigned place_in_chunk(struct clr *clr, const struct method *method)
{
    struct chunk chunk;
    struct method member = {0};
    unsigned index = 0;
    if (chunk_read(clr, method->chunk, &chunk))
        while (chunk_next_method(clr, &chunk, &member) && member.address != method->address)
            index++;
    return index;
}

static void add_entry_points(struct page *page, const struct method *method)
{
    struct clr *clr = page->browser->clr;
    struct precode precode;
    uint64_t temporary = method_temporary_entry_point(clr, method, place_in_chunk(clr, method));
    uint64_t entry = method_entry_point(clr, method);
    if (precode_read(clr, temporary, &precode))
        page_pointer(page, "precode", LINK_PRECODE, temporary);
    if (entry != temporary)
        page_pointer(page, "entry point", precode_read(clr, entry, &precode) ? LINK_PRECODE : LINK_MEMORY, entry);
    page_pointer(page, "native code", LINK_MEMORY, method_native_code(clr, method));
}

void build_method(struct page *page, struct link link)
{
    struct clr *clr = page->browser->clr;
    struct method method;
    start_page(page, "MethodDesc", link.address, clr_method_name(clr, link.address));
    if (!method_read(clr, link.address, &method)) {
        add_absence(page, link.address);
        return;
    }
    const struct module *module = clr_method_module(clr, link.address);
    page_pointer(page, "chunk", LINK_CHUNK, method.chunk);
    page_pointer(page, "MethodTable", LINK_METHOD_TABLE, chunk_owner(clr, method.chunk));
    add_entry_points(page, &method);
    page_pointer(page, "module", LINK_MODULE, module ? module->address : 0);
    if (method.row)
        page_fact(page, "token", (struct link){0}, "0x06%06" PRIx32, method.row);
    add_member_rows(page, "MethodDesc", link.address);
}

static void add_method_rows(struct page *page, const struct chunk *chunk)
{
    struct clr *clr = page->browser->clr;
    for (struct method method = {0}; chunk_next_method(clr, chunk, &method);) {
        struct link link = link_to(LINK_METHOD, method.address);
        struct line *line = page_add(page, link);
        const char *name = clr_method_name(clr, method.address);
        line_format(line, INK_LINK, "0x%" PRIx64, method.address);
        line_format(line, INK_PLAIN, "  %s  ", name ? name : "");
        if (!link_leads_to_damage(page->browser, link_to(LINK_CHUNK, chunk->address)))
            append_damage_warning(page->browser, link, line);
    }
}

void build_chunk(struct page *page, struct link link)
{
    struct clr *clr = page->browser->clr;
    struct chunk chunk;
    uint64_t owner = chunk_owner(clr, link.address);
    start_page(page, "MethodDescChunk", link.address, owner ? clr_type_name(clr, owner) : NULL);
    page_name(page, "chunk");
    page_pointer(page, "belongs to", LINK_METHOD_TABLE, owner);
    add_member_rows(page, "MethodDescChunk", link.address);
    if (chunk_read(clr, link.address, &chunk)) {
        page_heading(page, "Methods");
        add_method_rows(page, &chunk);
    }
}

static void add_chunks(struct page *page, uint64_t ee_class)
{
    struct chunk_walk walk = chunk_walk_start(page->browser->clr, ee_class);
    for (struct chunk chunk; chunk_walk_next(&walk, &chunk);) {
        page_gap(page);
        page_pointer(page, "chunk", LINK_CHUNK, chunk.address);
        add_method_rows(page, &chunk);
    }
    if (walk.looped)
        line_append(page_add(page, (struct link){0}), INK_WARNING, "the list of chunks loops");
}

void build_method_table(struct page *page, struct link link)
{
    struct clr *clr = page->browser->clr;
    struct method_table table;
    start_page(page, "MethodTable", link.address, clr_type_name(clr, link.address));
    if (!method_table_read(clr, link.address, &table)) {
        add_absence(page, link.address);
        return;
    }
    page_pointer(page, "EEClass", LINK_CLASS, table.ee_class);
    page_pointer(page, "canonical", LINK_METHOD_TABLE, table.canonical == table.address ? 0 : table.canonical);
    add_member_rows(page, "MethodTable", link.address);
    add_static_rows(page, link.address);
    add_chunks(page, table.ee_class);
}

void build_class(struct page *page, struct link link)
{
    struct clr *clr = page->browser->clr;
    start_page(page, "EEClass", link.address, clr_type_name(clr, class_method_table(clr, link.address).value));
    add_member_rows(page, "EEClass", link.address);
    add_chunks(page, link.address);
}

void build_precode(struct page *page, struct link link)
{
    struct clr *clr = page->browser->clr;
    struct precode precode;
    if (!precode_read(clr, link.address, &precode)) {
        start_page(page, "precode", link.address, NULL);
        add_absence(page, link.address);
        return;
    }
    start_page(page, precode_kind_name(precode.kind), link.address, clr_method_name(clr, precode.method));
    page_name(page, "precode");
    page_fact(page, "entry point", link_to(LINK_MEMORY, link.address), "0x%" PRIx64 "  leads to %s", link.address,
              precode_leads_to_prestub(clr, &precode) ? "the prestub" : "its target");
    page_gap(page);
    add_word_rows(page, page_label(page, "Target", (struct link){0}), precode.target_slot, sizeof precode.target);
    add_word_rows(page, page_label(page, "MethodDesc", (struct link){0}), precode.method_slot, sizeof precode.method);
    page_offer_start(page, START_LIKELY);
}

void build_module(struct page *page, struct link link)
{
    const struct module *module = clr_module_at(page->browser->clr, link.address);
    start_page(page, "Module", link.address, module ? module->file_name : NULL);
    if (module && module->path)
        page_fact(page, "path", (struct link){0}, "%s", module->path);
    page_pointer(page, "image", LINK_MEMORY, module ? module->base : 0);
    add_member_rows(page, "Module", link.address);
}

static void add_thread_link(struct page *page, const char *label, struct thread *thread)
{
    if (thread)
        append_thread_title(page->browser, thread, page_label(page, label, link_to_thread(thread)));
}

void build_runtime_thread(struct page *page, struct link link)
{
    struct browser *browser = page->browser;
    start_page(page, "Thread", link.address, NULL);
    add_thread_link(page, "stack", target_thread_at(browser->target, link.address));
    page_pointer(page, "store", LINK_THREAD_STORE, clr_thread_store(browser->clr)->address);
    add_member_rows(page, "Thread", link.address);
}

void build_thread_store(struct page *page, struct link link)
{
    struct target *target = page->browser->target;
    const struct thread_store *store = clr_thread_store(target->clr);
    start_page(page, "ThreadStore", link.address, NULL);
    page_fact(page, "threads", (struct link){0}, "%zu in its list, %zu more outside it", store->listed_count,
              store->count - store->listed_count);
    add_thread_link(page, "locked by", target_thread_with_id(target, store->lock_owner_os_id));
    add_thread_link(page, "suspender", target_thread_at(target, store->suspender));
    add_member_rows(page, "ThreadStore", link.address);
}
