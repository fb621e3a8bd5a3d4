#include "target/waits/describe.h"

#include "base/budgets.h"
#include "clr/objects/delegate.h"
#include "clr/types/names.h"
#include "target/activity/roles.h"
#include "target/waits/builder.h"

enum {
    MOST_CLAUSES = 4,
    LONGEST_PATTERN = 200,
};

const char *node_type_name(const struct wait_graph *graph, const struct wait_node *node)
{
    if (node->kind == WAIT_HANDLE_MUTEX)
        return "System.Threading.Mutex";
    return node->type ? clr_type_name(graph->target->clr, node->type) : NULL;
}

struct async_frame *node_async_frame(const struct wait_graph *graph, const struct wait_node *node)
{
    async_steps steps = {0};
    if (node_is_async(node))
        task_steps(graph->target, node->task, &steps);
    struct async_frame *frame = steps.count ? steps.items[0].frame : NULL;
    for (size_t i = steps.count; i-- > 0;)
        frame = steps.items[i].frame->origin == ORIGIN_APPLICATION ? steps.items[i].frame : frame;
    vector_free(&steps);
    return frame;
}

static const char *with_line(const char *name, const char *file, uint32_t line, struct arena *arena)
{
    return file && line ? arena_format(arena, "%s (%s:%" PRIu32 ")", name, path_name(file), line) : name;
}

const char *describe_async_frame(struct target *target, struct async_frame *frame, struct arena *arena)
{
    async_frame_locate(target, frame);
    return with_line(frame->name, frame->file, frame->line, arena);
}

/* The task of runtime async is that of the method which began its chain. */
static const struct async_frame *outermost_frame(const struct wait_graph *graph, const struct wait_node *node)
{
    async_steps steps = {0};
    if (node_is_async(node))
        task_steps(graph->target, node->task, &steps);
    const struct async_frame *frame = steps.count ? vector_last(&steps)->frame : NULL;
    vector_free(&steps);
    return frame;
}

const char *node_label(const struct wait_graph *graph, const struct wait_node *node)
{
    struct target *target = graph->target;
    struct delegate_call call;
    const struct async_frame *frame = outermost_frame(graph, node);
    if (node->name || frame)
        return node->name ? node->name : frame->name;
    if (node->kind == WAIT_STATIC_CONSTRUCTOR)
        return node_type_name(graph, node);
    if (node->kind == WAIT_TASK && node->task && !node_is_async(node) &&
        delegate_call(target->clr, field_bits(target->clr, node->address, "m_action"), 0, &call) && call.method)
        return source_method_name(target, call.method);
    return NULL;
}

static const char *describe_thread(const struct wait_graph *graph, struct thread *thread, struct arena *arena)
{
    const char *name = thread_name(graph->target, thread);
    enum thread_role role = thread_role(graph->target, thread);
    if (role == ROLE_APPLICATION ||
        (name && role != ROLE_MAIN && role != ROLE_FINALIZER && !starts_with(name, ".NET ")))
        return arena_format(arena, name ? "thread %" PRIu64 " \"%s\"" : "thread %" PRIu64 "%.0s", thread->os_id,
                            name ? name : "");
    return arena_format(arena, "thread %" PRIu64 " (%s)", thread->os_id, thread_role_name(role));
}

static const char *describe_task(const struct wait_graph *graph, const struct wait_node *node, struct arena *arena)
{
    const char *label = node_label(graph, node);
    if (node->needs || node->unknown || node_is_async(node))
        return label ? arena_format(arena, "the task of %s", label) : "a task";
    return label ? arena_format(arena, "the bare task of %s (a TaskCompletionSource)", label)
                 : "a bare task (of a TaskCompletionSource)";
}

static const char *describe_object(const struct wait_graph *graph, const struct wait_node *node, struct arena *arena)
{
    const char *type = node->kind == WAIT_HANDLE_MUTEX ? node_type_name(graph, node)
                       : node->type                    ? clr_short_type_name(graph->target->clr, node->type)
                                                       : NULL;
    if (node->kind == WAIT_HANDLE && type && ends_with(type, "SafeWaitHandle"))
        type = "System.Threading.WaitHandle";
    const char *object = type ? arena_format(arena, "%s 0x%" PRIx64, type, node->address)
                              : arena_format(arena, "%s at 0x%" PRIx64, wait_kind_noun(node->kind), node->address);
    if (node->kind == WAIT_SEMAPHORE)
        object = arena_format(arena, "%s, count %" PRId32, object,
                              (int32_t)field_bits(graph->target->clr, node->address, "m_currentCount"));
    if (node->name)
        object = arena_format(arena, "%s (%s)", node->name, object);
    return node->part ? arena_format(arena, "%s %s", node->part, object) : object;
}

const char *describe_node(const struct wait_graph *graph, const struct wait_node *node, struct arena *arena)
{
    if (node->thread)
        return describe_thread(graph, node->thread, arena);
    if (node->detail)
        return node->detail;
    if (node->kind == WAIT_STATIC_CONSTRUCTOR && node_type_name(graph, node))
        return arena_format(arena, "the static constructor of %s", node_type_name(graph, node));
    if (node->kind == WAIT_JOIN && node->needs)
        return arena_format(arena, "%s to end", describe_thread(graph, node->needs->to->thread, arena));
    if ((node->kind == WAIT_TASKS || node->kind == WAIT_HANDLES) && node->needs)
        return arena_format(arena, "%s of %" PRIu32 " pending %s", node->needs_any ? "any" : "all", node->need_count,
                            node->kind == WAIT_TASKS ? "tasks" : "wait handles");
    if (node->kind == WAIT_TASK)
        return describe_task(graph, node, arena);
    return node->address && node->kind != WAIT_MODULE_INITIALIZER ? describe_object(graph, node, arena)
                                                                  : wait_kind_noun(node->kind);
}

/* The last async method of a chain. `shown` becomes the last one that is the application's, if there is any. */
static const struct wait_node *descend(const struct wait_graph *graph, const struct wait_node *node,
                                       const struct wait_node **shown)
{
    *shown = node;
    for (unsigned depth = 0; depth < MAX_ASYNC_DEPTH; depth++) {
        const struct wait_node *next = node_awaited(node);
        if (!next || !node_is_async(next) || next == *shown)
            break;
        const struct async_frame *frame = node_async_frame(graph, node = next);
        *shown = frame && frame->origin == ORIGIN_APPLICATION ? node : *shown;
    }
    return node;
}

const struct wait_node *node_worker(const struct wait_graph *graph, const struct wait_node *node)
{
    if (!node_is_async(node))
        return node;
    const struct wait_node *shown, *last = descend(graph, node, &shown), *next = node_awaited(last);
    if (next && next->thread)
        return next;
    const struct async_frame *frame = node_async_frame(graph, shown);
    return frame && frame->origin == ORIGIN_APPLICATION ? shown : last;
}

static void append_holders(const struct wait_graph *graph, const struct wait_node *node, struct text *text,
                           struct arena *arena)
{
    const struct wait_node *holder = node_awaited(node);
    if (!holder)
        return;
    const char *relation = wait_kind_relation(node->kind), *place = describe_place(graph, holder, arena);
    if (!relation)
        return;
    text_format(text, ", which %s %s", holder->thread || !place ? describe_node(graph, holder, arena) : place,
                relation);
    if (node->need_count > 1)
        text_format(text, " with %" PRIu32 " more", node->need_count - 1);
}

const char *describe_awaited(const struct wait_graph *graph, const struct wait_node *node, struct arena *arena)
{
    struct text text = {0};
    text_append(&text, describe_node(graph, node, arena));
    for (unsigned clause = 0; clause < MOST_CLAUSES && !node->thread && !node->detail; clause++) {
        const struct wait_node *shown = node, *last = node_is_async(node) ? descend(graph, node, &shown) : node;
        const struct wait_node *next = node_awaited(last);
        const char *place = describe_place(graph, shown, arena);
        if (!next)
            break;
        if (node_is_async(node) && node_is_async(next)) {
            text_append(&text, node->deadlocked ? ", which is deadlocked" : ", at the head of a very long chain");
            break;
        }
        if (next->thread || wait_kind_is_lock(last->kind)) {
            append_holders(graph, last, &text, arena);
            break;
        }
        const struct async_frame *frame = node_async_frame(graph, shown);
        if (node_is_async(node) && frame && frame->origin == ORIGIN_APPLICATION)
            text_format(&text, "; %s awaits ", place);
        else if (node_is_async(node))
            text_append(&text, ", which awaits ");
        else
            text_append(&text, node->kind == WAIT_TASK ? ", which waits for " : ", such as ");
        text_append(&text, describe_node(graph, node = next, arena));
    }
    if (node->abandoned)
        text_append(&text, ", whose owner has ended");
    return text_finish(&text, arena);
}

static bool is_system_frame(struct target *target, struct thread *thread, const struct frame *frame)
{
    return process_image_at(target->process, frame_instruction(frame)) ==
           process_image_at(target->process, thread->os->registers.pc);
}

const struct frame *thread_telling_frame(struct target *target, struct thread *thread)
{
    const struct stack *stack = thread_stack(target, thread);
    for (enum code_origin origin = ORIGIN_APPLICATION; origin > ORIGIN_NONE; origin--) {
        const struct frame *frame = thread_frame_of(target, thread, origin);
        if (frame)
            return frame;
    }
    if (stack->first >= stack->frames.count || !thread->os)
        return NULL;
    bool is_blocked = thread_kernel_wait(target, thread).blocked == BLOCKED_YES;
    for (size_t i = stack->first; is_blocked && i < stack->frames.count; i++)
        if (!is_system_frame(target, thread, &stack->frames.items[i]))
            return &stack->frames.items[i];
    return &stack->frames.items[stack->first];
}

const char *thread_function(struct target *target, struct thread *thread)
{
    const struct frame *frame = thread_telling_frame(target, thread);
    if (!frame || frame->kind == FRAME_MANAGED)
        return frame ? source_method_name(target, frame->method) : NULL;
    struct place place = frame_place(target, frame, false);
    return place.name ? place.name : place.module;
}

const char *describe_place(const struct wait_graph *graph, const struct wait_node *node, struct arena *arena)
{
    struct target *target = graph->target;
    if (!node->thread) {
        struct async_frame *frame = node_async_frame(graph, node);
        return frame ? describe_async_frame(target, frame, arena) : NULL;
    }
    const char *function = thread_function(target, node->thread);
    const struct frame *frame = thread_telling_frame(target, node->thread);
    struct place place =
        function && frame->kind == FRAME_MANAGED ? frame_place(target, frame, true) : (struct place){0};
    return function ? with_line(function, place.file, place.line, arena) : NULL;
}

/* The runner of a match lies in the registers or frames that are below the application's. */
static const char *regex_pattern(struct target *target, struct thread *thread, const struct frame *caller)
{
    const struct stack *stack = thread_stack(target, thread);
    struct registers registers = thread_wait_registers(target, thread);
    address_list words = {0};
    const char *pattern = NULL;
    for (unsigned number = 0; number < MAX_REGISTERS; number++)
        vector_push(&words, registers.value[number]);
    read_stack_words(target->clr, stack->frames.items[stack->first].sp, caller->sp, &words);
    vector_each (word, &words)
        if (!pattern && *object_definition_name(target, *word))
            pattern =
                clr_string(target->clr, field_bits(target->clr, field_bits(target->clr, *word, "runregex"), "pattern"));
    vector_free(&words);
    return pattern;
}

/* The outermost method of the framework that the application's frame has called. */
static void append_callee(struct target *target, struct thread *thread, struct text *text)
{
    const struct stack *stack = thread_stack(target, thread);
    const struct frame *caller = thread_telling_frame(target, thread), *callee = NULL;
    bool in_regex = false;
    for (const struct frame *frame = stack->frames.items + stack->first; caller && frame < caller; frame++) {
        callee =
            frame_origin(target, frame) != ORIGIN_NONE || (!callee && frame->kind == FRAME_NATIVE) ? frame : callee;
        in_regex |= starts_with(method_callee(target, frame->method)->type, "System.Text.RegularExpressions.");
    }
    const char *pattern = in_regex ? regex_pattern(target, thread, caller) : NULL;
    const char *name = !callee          ? NULL
                       : callee->method ? source_method_name(target, callee->method)
                                        : frame_place(target, callee, false).name;
    if (pattern)
        text_format(text, ", matching the Regex %.*s", LONGEST_PATTERN, pattern);
    else if (name)
        text_format(text, ", inside %s", name);
}

/* Code that blocks in a continuation also blocks whoever completed the task, often the very loop that it waits for. */
static void append_completer(struct target *target, struct thread *thread, struct text *text)
{
    bool in_application = false, in_completion = false;
    vector_each (frame, &thread_stack(target, thread)->frames) {
        const struct callee *callee = method_callee(target, frame->method);
        bool is_own = frame_origin(target, frame) == ORIGIN_APPLICATION;
        if (is_own && in_completion && strcmp(callee->name, "MoveNext") != 0) {
            text_format(text, "; it is a continuation that runs inside %s", source_method_name(target, frame->method));
            return;
        }
        in_application |= is_own;
        in_completion = !is_own && in_application && (in_completion || strcmp(callee->name, "RunContinuations") == 0);
    }
}

static void append_cpu(struct target *target, const struct thread *thread, struct text *text)
{
    const struct dump_thread_activity *activity = &thread->os->activity;
    if (activity->state == 'R' && !activity->recent_sleeps && target->dump->watched_ms)
        text_format(text, "; spinning, with %.1f s of CPU time so far", (double)activity->cpu_ms / 1000);
}

/* What an async method awaits, past the framework's own async methods. */
static const struct wait_node *awaited_in_the_end(const struct wait_graph *graph, const struct wait_node *node)
{
    const struct wait_node *shown = node, *last = node_is_async(node) ? descend(graph, node, &shown) : node;
    return node_awaited(shown == node && node_awaited(last) ? last : node);
}

const char *describe_doing(const struct wait_graph *graph, const struct wait_node *node, size_t count,
                           struct arena *arena)
{
    const struct wait_node *awaited = awaited_in_the_end(graph, node);
    const char *place = describe_place(graph, node, arena), *ending = count == 1 ? "s" : "";
    bool sleeps = awaited && awaited->kind == WAIT_SLEEP && !awaited->detail;
    struct text text = {0};
    text_format(&text, "%s%s%s%s",
                node->running ? "run"
                : sleeps      ? "sleep"
                              : "wait",
                ending, place ? " in " : "", place ? place : "");
    if (awaited && !sleeps)
        text_format(&text, "%s for %s", node->timed ? ", with a timeout," : "",
                    describe_awaited(graph, awaited, arena));
    else if (sleeps && !node->timed)
        text_append(&text, " without a timeout");
    if (node->thread && node->thread->os &&
        (node->running || (awaited && awaited->kind == WAIT_IO && graph->target->clr)))
        append_callee(graph->target, node->thread, &text);
    if (node->thread && awaited && awaited->kind == WAIT_TASK)
        append_completer(graph->target, node->thread, &text);
    if (node->running && node->thread && node->thread->os)
        append_cpu(graph->target, node->thread, &text);
    return text_finish(&text, arena);
}
