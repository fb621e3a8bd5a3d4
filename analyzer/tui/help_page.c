/* The keys, and the words of the thread list. */
#include "tui/page.h"

enum {
    KEY_COLUMN = 22,
};

static void add_entry(struct page *page, const char *name, const char *meaning)
{
    struct line *line = page_add(page, (struct link){0});
    line_pad(line, 2);
    line_append(line, INK_LINK, name);
    line_pad(line, KEY_COLUMN);
    line_append(line, INK_PLAIN, meaning);
    page_wrap(page, KEY_COLUMN);
}

void build_help(struct page *page, struct link link)
{
    static const char *const MARKS[MARK_COUNT] = {
        [MARK_CRASHED] = "took the fatal signal",
        [MARK_ASSERT] = "failed an assert",
        [MARK_ORPHAN] = "missing from the runtime's list of threads",
        [MARK_DEADLOCK] = "part of a deadlock",
        [MARK_IMPLICATED] = "named by some other error or warning",
        [MARK_SUSPENDER] = "is suspending the runtime, or has suspended it",
        [MARK_HOLDS] = "holds a lock",
        [MARK_WAITS] = "waits for a lock, a task or another thread",
        [MARK_THROWS] = "is throwing or handling an exception",
        [MARK_UNSTARTED] = "has not started",
        [MARK_DEAD] = "has ended",
    };
    (void)link;
    page_name(page, "keys");
    for (size_t i = 0; i < binding_count; i++) {
        if (bindings[i].heading)
            page_heading(page, "%s", bindings[i].heading);
        if (bindings[i].names)
            add_entry(page, bindings[i].names, bindings[i].purpose);
    }
    page_heading(page, "The thread list");
    add_entry(page, "MGD", "managed id");
    add_entry(page, "GC", "cooperative or preemptive mode");
    add_entry(page, "PLACE", "the program's own innermost method, if there is one");
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        add_entry(page, mark_name(mark), MARKS[mark]);
}
