/* What holds the memory: the holders, and the dominator tree, which Enter unfolds branch by branch. */
#include "target/memory/usage.h"
#include "tui/page.h"

enum {
    UNFOLDED_SHARE = 20, /* a branch is unfolded in place if it retains one part in so many of the page's */
    MOST_CHILDREN = 100,
    CHILDREN_IN_PLACE = 5,
    BYTES_WIDTH = 10,
};

static bool report_progress(void *browser, uint64_t done, uint64_t total)
{
    return !browser_working(browser, "reading the heap", done, total);
}

void holders_open(struct browser *browser)
{
    if (!browser->usage) {
        browser_start_work(browser);
        struct memory_usage *usage =
            memory_usage_create(browser->target, &(struct ownership_options){.progress = {report_progress, browser}});
        bool finished = browser_end_work(browser);
        if (finished && !usage->ownership)
            browser_say(browser, INK_WARNING, "%s", usage->heap_problem.message);
        if (!finished || !usage->ownership) {
            memory_usage_free(usage);
            return;
        }
        browser->usage = usage;
    }
    browser_open(browser, (struct link){.kind = LINK_HOLDERS});
}

static struct line *add_size(struct page *page, uint32_t index, uint64_t bytes)
{
    struct line *line = page_add(page, (struct link){.kind = LINK_HOLDERS, .detail = index});
    uint64_t live = page->browser->usage->branches.items->retained;
    struct text size = {0};
    text_append_size(&size, bytes);
    line_format(line, INK_PLAIN, "%*s ", BYTES_WIDTH, text_string(&size));
    line_format(line, INK_FAINT, "%3" PRIu64 " %%  ", live ? 100 * bytes / live : 0);
    text_free(&size);
    return line;
}

static void add_branch(struct page *page, uint32_t index, unsigned indent, const char *sign)
{
    const struct memory_usage *usage = page->browser->usage;
    const struct branch *branch = &usage->branches.items[index];
    struct line *line = add_size(page, index, branch->retained);
    struct text name = {0};
    if (branch->count > 1) {
        text_append_count(&name, branch->count);
        text_append(&name, " ");
    }
    branch_append_name(usage->ownership, branch, &name);
    line_format(line, INK_FAINT, "%*s%s ", (int)indent, "", sign);
    line_append(line, INK_LINK, text_string(&name));
    line_append(line, INK_FAINT, branch->shared ? "  shared" : "");
    text_free(&name);
}

static void add_children(struct page *page, uint32_t parent, unsigned indent, uint64_t least)
{
    const struct branch *branches = page->browser->usage->branches.items;
    uint32_t child = branches[parent].first_child;
    for (unsigned left = indent ? CHILDREN_IN_PLACE : MOST_CHILDREN; child && left;
         left--, child = branches[child].next_sibling) {
        bool unfolded = branches[child].retained > least;
        add_branch(page, child, indent, !branches[child].first_child ? " " : unfolded ? "-" : "+");
        if (unfolded)
            add_children(page, child, indent + 1, least);
    }
    if (child)
        line_format(page_add(page, (struct link){0}), INK_FAINT, "%*sand smaller ones", BYTES_WIDTH + 10 + (int)indent,
                    "");
}

static void add_ancestors(struct page *page, uint32_t index)
{
    if (!index)
        return;
    add_ancestors(page, page->browser->usage->branches.items[index].parent);
    add_branch(page, index, 0, "-");
}

void build_holders(struct page *page, struct link link)
{
    const struct memory_usage *usage = page->browser->usage;
    uint32_t index = (uint32_t)link.detail;
    const struct branch *branch = &usage->branches.items[index];
    page_name(page, "%s", index ? kind_facts(usage->ownership, branch->step.kind)->name : "holders");
    if (index) {
        add_ancestors(page, index);
        page_gap(page);
        page_pointer(page, "largest", LINK_OBJECT, object_at_place(&usage->ownership->heap, branch->example));
    } else {
        page_heading(page, "Holders");
        for (size_t i = 0; i < usage->holders.count && i < CHILDREN_IN_PLACE; i++) {
            const struct holder *holder = &usage->holders.items[i];
            struct line *line = add_size(page, holder->branches.items[0], holder->retained);
            line_append(line, INK_LINK, holder->name);
            line_format(line, INK_FAINT, " -> %s", *vector_last(&holder->path));
        }
    }
    page_heading(page, index ? "It retains" : "Dominator tree");
    size_t first = page->rows.count;
    add_children(page, index, 0, branch->retained / UNFOLDED_SHARE);
    if (index && first < page->rows.count)
        page->start = first;
}
