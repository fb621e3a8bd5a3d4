#include "report/text_stack.h"

#include <inttypes.h>

#include "base/budgets.h"
#include "report/frame_lines.h"
#include "report/screen.h"
#include "target/activity/roles.h"
#include "target/crash.h"
#include "target/groups.h"

enum {
    MOST_IDS_LISTED = 6,
    FEWEST_TRACE_LINES = 3,
    FEWEST_STACK_LINES = 3,
};

void print(struct printer *printer, enum style style, const char *format, ...)
{
    static const char *const CODES[] = {
        [STYLE_STRONG] = "1",     [STYLE_FAINT] = "2",   [STYLE_ERROR] = "1;31",
        [STYLE_WARNING] = "1;33", [STYLE_NOTE] = "1;36",
    };
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    bool styled = printer->colour && style != STYLE_PLAIN;
    if (styled)
        text_format(printer->output, "\033[%sm", CODES[style]);
    text_append_escaped(printer->output, text_string(&text));
    if (styled)
        text_append(printer->output, "\033[0m");
    text_free(&text);
}

void end_line(struct printer *printer)
{
    text_append(printer->output, "\n");
}

PRINTF_LIKE(2) static void print_remark(struct printer *printer, const char *format, ...)
{
    struct text remark = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&remark, format, arguments);
    va_end(arguments);
    print(printer, STYLE_FAINT, "   (%s)", text_string(&remark));
    end_line(printer);
    text_free(&remark);
}

static void print_stack(struct printer *printer, const struct stack *stack, size_t most_lines, bool of_crash)
{
    size_t remarks = (stack->left_out ? 1U : 0U) + (stack->ending ? 1U : 0U);
    bool with_remarks = most_lines == EVERY_LINE || most_lines >= FEWEST_STACK_LINES + remarks;
    print_frames(printer, stack->frames.items + stack->first, stack->frames.count - stack->first,
                 most_lines - (most_lines && with_remarks ? remarks : 0), of_crash);
    if (stack->left_out && with_remarks)
        print_remark(printer, "%" PRIu64 " frames in the middle are left out", stack->left_out);
    if (stack->ending && with_remarks)
        print_remark(printer, "%s", stack->ending);
}

/* The runtime marks a fatal error with an exception that was never thrown. */
static bool is_mark(const struct exception *exception)
{
    return !exception->count && !exception->message;
}

static void print_exception_heading(struct printer *printer, const char *label, const struct exception *exception)
{
    const char *message = exception_message(printer->target, exception);
    print(printer, STYLE_STRONG, "  %s %s", label, exception->type ? exception->type : "of unknown type");
    if (message)
        print(printer, STYLE_PLAIN, ": %s", message);
    end_line(printer);
}

static void print_trace(struct printer *printer, const struct exception *exception, size_t most_lines)
{
    struct frame *frames = allocate(exception->count, sizeof *frames);
    for (size_t i = 0; i < exception->count; i++)
        frames[i] = exception_trace_frame(printer->target, &exception->items[i]);
    print_frames(printer, frames, exception->count, most_lines - (most_lines && exception->frames_left_out), false);
    free(frames);
    if (exception->frames_left_out)
        print_remark(printer, "%" PRIu64 " outer frames are left out", exception->frames_left_out);
}

static void print_exception_tree(struct printer *printer, const struct exception *exception, size_t depth,
                                 struct map *printed)
{
    size_t total;
    if (printed->count >= MAX_EXCEPTIONS_WRITTEN || !map_add(printed, (uintptr_t)exception))
        return;
    if (!is_mark(exception)) {
        print_exception_heading(printer, depth ? "inner exception" : "exception", exception);
        print_trace(printer, exception, EVERY_LINE);
    }
    exception_list inners =
        depth < MAX_INNER_EXCEPTIONS ? exception_inners(printer->target, exception, &total) : (exception_list){0};
    vector_each (inner, &inners)
        print_exception_tree(printer, *inner, depth + 1, printed);
    vector_free(&inners);
    if (exception->inner_left_out) {
        const struct exception *root = exception_root(printer->target, exception, &total);
        if (total > 1)
            print_remark(printer, "%zu further inner exceptions are left out", total - 1);
        print_exception_tree(printer, root, MAX_INNER_EXCEPTIONS, printed);
    }
}

/* An exception that is still being thrown has the trace that the thread's own stack shows. */
static bool trace_is_on_stack(const struct exception *exception, const struct stack *stack)
{
    size_t matched = 0;
    vector_each (frame, &stack->frames)
        matched += matched < exception->count && frame->kind == FRAME_MANAGED &&
                   frame->method == exception->items[matched].method;
    return matched == exception->count;
}

/* The outermost exception and the root cause, of which the findings have told the rest. */
static void print_exception_ends(struct printer *printer, const struct exception *exception, const struct stack *stack,
                                 size_t most_lines)
{
    size_t depth;
    const struct exception *root = exception_root(printer->target, exception, &depth);
    bool shows_root = depth && !trace_is_on_stack(root, stack), shows_trace = !trace_is_on_stack(exception, stack);
    size_t each = most_lines / (shows_root && shows_trace ? 2 : 1) - 1;
    if (shows_trace) {
        print_exception_heading(printer, "exception", exception);
        if (each >= FEWEST_TRACE_LINES)
            print_trace(printer, exception, each);
    }
    if (shows_root) {
        print_exception_heading(printer, depth > 1 ? "innermost exception" : "inner exception", root);
        if (each >= FEWEST_TRACE_LINES)
            print_trace(printer, root, each);
    }
}

static void print_id(struct printer *printer, const struct thread *thread)
{
    if (thread->os_id)
        print(printer, STYLE_STRONG, "%" PRIu64, thread->os_id);
    else
        print(printer, STYLE_STRONG, "#%td", thread - printer->target->threads.items);
}

static void print_heading(struct printer *printer, const struct thread *thread, const char *role)
{
    const struct crash *crash = target_crash(printer->target);
    const struct clr_thread *managed = thread->managed;
    const char *name = thread_name(printer->target, thread);
    print(printer, STYLE_STRONG, "thread ");
    print_id(printer, thread);
    if (name)
        print(printer, STYLE_STRONG, " \"%s\"", name);
    if (managed)
        print(printer, STYLE_PLAIN, " (managed%s%.0" PRIu32 "%s%s%s)", managed->managed_id ? " " : "",
              managed->managed_id, managed->in_list ? "" : ", not in the thread store",
              managed->cooperative ? ", cooperative" : "",
              thread->matched_by && strcmp(thread->matched_by, "stack") == 0 ? ", matched by stack" : "");
    if (role)
        print(printer, STYLE_PLAIN, ", %s", role);
    if (crash && crash->thread == thread)
        print(printer, STYLE_ERROR, ", %s", crash_name(crash));
}

void print_threads(struct printer *printer, struct thread *const *threads, size_t count, size_t most_lines)
{
    struct target *target = printer->target;
    enum thread_role role = thread_role(target, threads[0]);
    const char *label = role == ROLE_APPLICATION || role == ROLE_NATIVE ? NULL : thread_role_name(role);
    if (count == 1) {
        print_heading(printer, threads[0], label);
    } else {
        print(printer, STYLE_STRONG, "%zu threads: ", count);
        for (size_t i = 0; i < count && i < MOST_IDS_LISTED; i++) {
            print(printer, STYLE_PLAIN, "%s", i ? ", " : "");
            print_id(printer, threads[i]);
        }
        print(printer, STYLE_PLAIN, "%s", count > MOST_IDS_LISTED ? ", ..." : "");
        if (label)
            print(printer, STYLE_PLAIN, " (%s)", label);
    }
    end_line(printer);
    const struct crash *crash = target_crash(target);
    const struct stack *stack = thread_stack(target, threads[0]);
    const struct exception *exception = count == 1 ? thread_exception(target, threads[0]) : NULL;
    struct text below = {0};
    if (exception && most_lines > 2 * FEWEST_STACK_LINES)
        print_exception_ends(&(struct printer){target, &below, printer->colour}, exception, stack,
                             (most_lines - 1) * 3 / 5);
    print_stack(printer, stack, most_lines - 1 - count_lines(&below, 0),
                crash && crash->thread == threads[0] && !crash->from_outside);
    text_append(printer->output, text_string(&below));
    text_free(&below);
}

void print_every_thread(struct printer *printer)
{
    struct target *target = printer->target;
    thread_groups groups = group_threads(target, NULL);
    struct text *texts = allocate(groups.count, sizeof *texts);
    struct map text_of_thread = {0};
    vector_each (group, &groups) {
        struct printer part = {target, &texts[group - groups.items], printer->colour};
        print_stack(&part, group->threads.items[0]->stack, EVERY_LINE, false);
        vector_each (thread, &group->threads)
            map_put(&text_of_thread, (uintptr_t)*thread, part.output);
    }
    for (size_t i = 0; i < target->os_thread_count; i++) {
        const struct thread *thread = &target->threads.items[i];
        end_line(printer);
        print_heading(printer, thread, NULL);
        end_line(printer);
        text_append(printer->output, text_string(map_get(&text_of_thread, (uintptr_t)thread)));
        struct map printed = {0};
        const struct exception *exception = thread_exception(target, thread);
        if (exception)
            print_exception_tree(printer, exception, 0, &printed);
        map_free(&printed);
    }
    for (size_t i = 0; i < groups.count; i++)
        text_free(&texts[i]);
    free(texts);
    map_free(&text_of_thread);
    thread_groups_free(&groups);
}
