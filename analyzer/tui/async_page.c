/* The pending async methods: a list of their stacks, and one stack with its source. */
#include "target/activity/activity.h"
#include "target/waits/describe.h"
#include "tui/page.h"

struct link link_to_async(struct browser *browser, const struct wait_node *node)
{
    const struct async_stacks *stacks = &target_activity(browser->target)->async;
    size_t place = stacks->group_of[node->index];
    if (!place && node_awaited(node))
        place = stacks->group_of[node_awaited(node)->index];
    return place ? (struct link){.kind = LINK_ASYNC_STACK, .detail = place - 1} : (struct link){0};
}

static struct async_frame *telling_frame(const struct async_group *group)
{
    vector_each (frame, &group->frames)
        if ((*frame)->origin == ORIGIN_APPLICATION)
            return *frame;
    return group->frames.count ? group->frames.items[0] : NULL;
}

void build_async_stacks(struct page *page, struct link link)
{
    (void)link;
    struct target *target = page->browser->target;
    const struct activity *activity = target_activity(target);
    struct arena arena = {0};
    page_name(page, "async");
    page_heading(page, "Async stacks");
    if (activity->graph->problem)
        line_append(page_add(page, (struct link){0}), INK_WARNING, activity->graph->problem);
    else if (!activity->graph->has_tasks)
        line_append(page_add(page, (struct link){0}), INK_FAINT,
                    "the heap is not searched after a crash; :dumpasync does that");
    else if (!activity->async.groups.count)
        line_append(page_add(page, (struct link){0}), INK_FAINT, "no async method is pending");
    vector_each (group, &activity->async.groups) {
        struct async_frame *frame = telling_frame(group);
        struct line *line = page_add(
            page, (struct link){.kind = LINK_ASYNC_STACK, .detail = (uint64_t)(group - activity->async.groups.items)});
        line_format(line, group->has_application_code ? INK_PLAIN : INK_FAINT, "%6zu  %s", group->count,
                    frame ? describe_async_frame(target, frame, &arena) : "?");
        if (group->awaited)
            line_format(line, INK_FAINT, " -> %s", describe_node(activity->graph, group->awaited, &arena));
        page_offer_start(page, START_LIKELY);
    }
    arena_free(&arena);
}

void build_async_stack(struct page *page, struct link link)
{
    struct browser *browser = page->browser;
    const struct activity *activity = target_activity(browser->target);
    const struct async_group *group = &activity->async.groups.items[link.detail];
    struct arena arena = {0};
    page_name(page, "async stack");
    page_heading(page, "%zu async stack%s of this shape", group->count, group->count == 1 ? "" : "s");
    if (group->awaited) {
        page_fact(page, group->awaited->thread ? "runs on" : "awaits", link_to_node(browser, group->awaited), "%s",
                  describe_awaited(activity->graph, group->awaited, &arena));
        page_wrap(page, LABEL_WIDTH);
        const struct wait_node *holder = wait_kind_is_lock(group->awaited->kind) ? node_need(group->awaited) : NULL;
        if (holder)
            page_fact(page, "holder", link_to_node(browser, holder), "%s",
                      describe_node(activity->graph, holder, &arena));
    }
    page_pointer(page, "first task", LINK_OBJECT, group->first->address);
    page_gap(page);
    vector_each (frame, &group->frames)
        line_append(page_add(page, (struct link){0}), (*frame)->origin == ORIGIN_APPLICATION ? INK_PLAIN : INK_FAINT,
                    describe_async_frame(browser->target, *frame, &arena));
    if (group->problem)
        line_append(page_add(page, (struct link){0}), INK_WARNING, group->problem);
    const struct async_frame *shown = telling_frame(group);
    if (shown && shown->file)
        add_source_rows(page, shown->file, shown->line);
    arena_free(&arena);
}
