/* One thread, and the threads that share its stack. */
#include "target/crash.h"
#include "target/waits/describe.h"
#include "tui/page.h"

enum {
    MOST_LISTED = 8,
};

static void append_thread_name(struct browser *browser, const struct thread *thread, struct line *line)
{
    const char *name = roster_member(&browser->roster, thread)->name;
    if (thread->os_id)
        line_format(line, INK_PLAIN, "thread %" PRIu64, thread->os_id);
    else
        line_format(line, INK_PLAIN, "thread #%td", thread - browser->target->threads.items);
    if (name)
        line_format(line, INK_PLAIN, " \"%s\"", name);
}

void append_thread_title(struct browser *browser, const struct thread *thread, struct line *line)
{
    const struct crash *crash = target_crash(browser->target);
    append_thread_name(browser, thread, line);
    if (thread->managed)
        line_format(line, INK_PLAIN, " (managed %" PRIu32 "%s)", thread->managed->managed_id,
                    thread->managed->in_list ? "" : ", not in the thread store");
    if (crash && crash->thread == thread && crash->signal)
        line_format(line, INK_ERROR, ", %s", crash_name(crash));
}

void append_marks(struct line *line, unsigned marks)
{
    for (enum mark mark = 0; marks >> mark; mark++) {
        enum ink ink = mark <= MARK_IMPLICATED ? INK_ERROR : mark < MARK_UNSTARTED ? INK_WARNING : INK_FAINT;
        if (marks >> mark & 1)
            line_format(line, ink, "%s%s", mark_name(mark), marks >> mark > 1 ? " " : "");
    }
}

static void append_object(struct browser *browser, uint64_t object, struct line *line)
{
    const char *type = object_type_name(browser->clr, object);
    line_format(line, INK_PLAIN, "%s 0x%" PRIx64, type ? type : "the object", object);
}

static void append_awaited(struct browser *browser, const struct wait_node *node, struct line *line)
{
    struct arena arena = {0};
    line_append(line, INK_PLAIN, describe_node(browser->roster.graph, node, &arena));
    arena_free(&arena);
}

struct link link_to_node(struct browser *browser, const struct wait_node *node)
{
    if (node->thread)
        return link_to_thread(node->thread);
    if (node->kind == WAIT_STATIC_CONSTRUCTOR)
        return link_to(LINK_METHOD_TABLE, node->type);
    struct link async = node_is_async(node) ? link_to_async(browser, node) : (struct link){0};
    return async.kind ? async : link_to(node->type ? LINK_OBJECT : LINK_MEMORY, node->address);
}

static void add_wait(struct page *page, const struct wait_node *awaited)
{
    struct browser *browser = page->browser;
    const struct wait_node *need = node_need(awaited);
    struct thread *owner =
        need && (wait_kind_is_lock(awaited->kind) || awaited->kind == WAIT_JOIN) ? need->thread : NULL;
    struct line *line = page_add(page, owner ? link_to_thread(owner) : link_to_node(browser, awaited));
    line_append(line, INK_WARNING, "waits ");
    if (!owner) {
        struct arena arena = {0};
        line_format(line, INK_PLAIN, "for %s%s", describe_awaited(browser->roster.graph, awaited, &arena),
                    need ? " (press o)" : "");
        arena_free(&arena);
        return;
    }
    line_format(line, INK_PLAIN, "for thread %" PRIu64 " (press o) to %s", owner->os_id,
                awaited->kind == WAIT_JOIN                 ? "end"
                : awaited->kind == WAIT_STATIC_CONSTRUCTOR ? "finish "
                                                           : "release ");
    if (awaited->kind != WAIT_JOIN)
        append_awaited(browser, awaited, line);
}

void add_thread_summary(struct page *page, struct thread *thread)
{
    struct browser *browser = page->browser;
    const struct wait_node *awaited = roster_member(&browser->roster, thread)->awaited;
    if (awaited && (awaited->address || awaited->needs))
        add_wait(page, awaited);
    const struct exception *exception = thread_exception(browser->target, thread);
    /* The runtime marks a fatal error with an exception that was never thrown. */
    if (exception && (exception->count || exception->message)) {
        struct line *line = page_add(page, link_to(LINK_EXCEPTION, exception->address));
        bool current = roster_member(&browser->roster, thread)->marks >> MARK_THROWS & 1;
        line_append(line, INK_WARNING, current ? "throws " : "last threw ");
        line_format(line, INK_PLAIN, "%s%s%s", exception->type ? exception->type : "an exception",
                    exception->message ? ": " : "", exception->message ? exception->message : "");
        if (current)
            page_offer_start(page, START_LIKELY);
    }
}

static void add_locks(struct page *page, const struct thread *thread)
{
    struct browser *browser = page->browser;
    size_t waiters = 0;
    const struct member *member = roster_member(&browser->roster, thread);
    if (member->awaited && member->awaited->address)
        append_awaited(browser, member->awaited, page_label(page, "waits on", link_to_node(browser, member->awaited)));
    each_waiter (held, member->node) {
        each_waiter (edge, held->from) {
            if (!edge->from->thread || waiters++ >= MOST_LISTED)
                continue;
            struct line *line = page_label(page, "holds up", link_to_thread(edge->from->thread));
            append_thread_name(browser, edge->from->thread, line);
            line_append(line, INK_PLAIN, held->from->kind == WAIT_JOIN ? ", which joins it" : " with ");
            if (held->from->kind != WAIT_JOIN)
                append_awaited(browser, held->from, line);
        }
    }
    if (waiters > MOST_LISTED)
        page_fact(page, "holds up", (struct link){0}, "%zu more threads", waiters - MOST_LISTED);
    size_t held = 0;
    vector_each (lock, &browser->roster.locks)
        if (lock->owner == thread && held++ < MOST_LISTED)
            append_object(browser, lock->object, page_label(page, "holds", link_to(LINK_OBJECT, lock->object)));
    if (held > MOST_LISTED)
        page_fact(page, "holds", (struct link){0}, "%zu more locks", held - MOST_LISTED);
    const struct thread_store *store = browser->clr ? clr_thread_store(browser->clr) : NULL;
    if (store && (thread == target_thread_at(browser->target, store->holder) ||
                  thread == target_thread_with_id(browser->target, store->lock_owner_os_id)))
        page_fact(page, "holds", link_to(LINK_THREAD_STORE, store->address), "the thread store lock");
}

static void add_runtime_facts(struct page *page, const struct clr_thread *managed)
{
    page_fact(page, "Thread", link_to(LINK_RUNTIME_THREAD, managed->address), "0x%" PRIx64 "  %s%s%s", managed->address,
              managed->cooperative ? "cooperative" : "preemptive",
              managed->state & THREAD_BACKGROUND ? ", background" : "",
              managed->state & THREAD_POOL_WORKER ? ", pool worker" : "");
    page_pointer(page, "object", LINK_OBJECT, clr_thread_object(page->browser->clr, managed));
}

void build_thread(struct page *page, struct link link)
{
    struct browser *browser = page->browser;
    struct thread *thread = link.thread;
    const struct member *member = roster_member(&browser->roster, thread);
    page_name(page, "thread %" PRIu64, thread->os_id);
    struct line *title = page_add(page, (struct link){0});
    append_thread_title(browser, thread, title);
    line_append(title, INK_PLAIN, "  ");
    append_marks(title, member->marks);
    vector_each (finding, &browser->analysis->findings)
        if (finding_names_thread(*finding, thread))
            line_append(page_label(page, "finding", (struct link){.kind = LINK_FINDING, .finding = *finding}),
                        INK_PLAIN, (*finding)->id);
    if (thread->managed)
        add_runtime_facts(page, thread->managed);
    add_locks(page, thread);
    size_t equals = member->stack->group ? member->stack->group->threads.count : 0;
    if (equals > 1)
        page_fact(page, "same stack", (struct link){.kind = LINK_GROUP, .thread = thread}, "%zu threads", equals);
    page_gap(page);
    add_thread_summary(page, thread);
    add_stack_rows(page, thread, false);
}

void build_group(struct page *page, struct link link)
{
    struct browser *browser = page->browser;
    const struct member *first = roster_member(&browser->roster, link.thread);
    size_t count = 0;
    vector_each (member, &browser->roster.sorted)
        count += (*member)->stack == first->stack;
    page_name(page, "%zu threads", count);
    page_heading(page, "%zu threads with the same stack", count);
    vector_each (member, &browser->roster.sorted) {
        if ((*member)->stack != first->stack)
            continue;
        struct line *line = page_add(page, link_to_thread((*member)->thread));
        append_thread_title(browser, (*member)->thread, line);
        line_append(line, INK_PLAIN, "  ");
        append_marks(line, (*member)->marks);
    }
}
