#include "report/text_stack.h"

#include <inttypes.h>

#include "target/crash.h"
#include "target/groups.h"

enum {
    MOST_IDS_LISTED = 6,
    MODULE_COLUMN_LIMIT = 28,
    SHORTENED_HEAD = 30,
    SHORTENED_TAIL = 10,
    BRIEF_LINES = 3,
};

struct line {
    const struct frame *frame;
    struct place place;
    size_t merged; /* how many frames it stands for */
};

typedef VECTOR(struct line) line_list;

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

static void print_line(struct printer *printer, const struct line *line, int module_width)
{
    const struct frame *frame = line->frame;
    const struct place *place = &line->place;
    print(printer, STYLE_FAINT, "   %-*s  ", module_width, place->module ? place->module : "");
    if (place->name)
        print(printer, frame->kind == FRAME_MANAGED ? STYLE_PLAIN : STYLE_FAINT, "%s", place->name);
    else if (place->module_offset)
        print(printer, STYLE_FAINT, "+0x%" PRIx64, place->module_offset);
    else
        print(printer, STYLE_FAINT, "0x%" PRIx64 "%s", frame->ip,
              frame->kind == FRAME_MANAGED ? " (managed code)" : "");
    if (line->merged > 1)
        print(printer, STYLE_FAINT, " and %zu more", line->merged - 1);
    if (place->file)
        print(printer, STYLE_FAINT, "   %s:%" PRIu32, path_name(place->file), place->line);
    if (frame->repeat > 1)
        print(printer, STYLE_WARNING, "   x %" PRIu32, frame->repeat);
    if (frame->trust > TRUST_INSTRUCTIONS)
        print(printer, STYLE_FAINT, "   (by %s)", frame_trust_name(frame->trust));
    end_line(printer);
}

static void print_lines(struct printer *printer, const line_list *lines, enum stack_detail detail)
{
    size_t width = 0;
    size_t head = detail == STACK_BRIEF ? BRIEF_LINES : SHORTENED_HEAD,
           tail = detail == STACK_BRIEF ? 0 : SHORTENED_TAIL;
    size_t skipped = detail != STACK_WHOLE && lines->count > head + tail + 1 ? lines->count - head - tail : 0;
    for (size_t i = 0; i < lines->count; i++) {
        const char *module = i - head < skipped ? NULL : lines->items[i].place.module;
        if (module && strlen(module) > width && strlen(module) <= MODULE_COLUMN_LIMIT)
            width = strlen(module);
    }
    for (size_t i = 0; i < lines->count; i++) {
        if (skipped && i == head) {
            print(printer, STYLE_FAINT, "   ... %zu more", skipped);
            end_line(printer);
            i += skipped - 1;
        } else {
            print_line(printer, &lines->items[i], (int)width);
        }
    }
}

static bool merges_with(const struct line *previous, const struct line *line)
{
    return !previous->place.name && !line->place.name && line->place.module &&
           previous->place.module == line->place.module && previous->frame->repeat == line->frame->repeat;
}

static void print_stack(struct printer *printer, const struct stack *stack, enum stack_detail detail)
{
    bool has_managed = false;
    vector_each (frame, &stack->frames)
        has_managed |= frame->kind == FRAME_MANAGED;
    line_list lines = {0};
    for (size_t i = stack->first; i < stack->frames.count; i++) {
        const struct frame *frame = &stack->frames.items[i];
        if (!frame_is_informative(frame) || (detail == STACK_BRIEF && has_managed && frame->kind != FRAME_MANAGED))
            continue;
        struct line line = {
            frame, frame_place(printer->target, frame, detail != STACK_BRIEF || lines.count <= BRIEF_LINES), 1};
        if (detail != STACK_WHOLE && lines.count && merges_with(vector_last(&lines), &line))
            vector_last(&lines)->merged++;
        else
            vector_push(&lines, line);
    }
    print_lines(printer, &lines, detail);
    vector_free(&lines);
    if (stack->left_out && detail != STACK_BRIEF)
        print_remark(printer, "%" PRIu64 " frames in the middle are left out", stack->left_out);
    if (stack->ending && detail != STACK_BRIEF)
        print_remark(printer, "%s", stack->ending);
}

static void print_exception(struct printer *printer, const struct exception *exception, enum stack_detail detail)
{
    for (const char *label = "exception"; exception; exception = exception->inner, label = "inner exception") {
        /* The runtime marks a fatal error with an exception that was never thrown. */
        if (!exception->count && !exception->message)
            continue;
        print(printer, STYLE_STRONG, "  %s %s", label, exception->type ? exception->type : "of unknown type");
        if (exception->message)
            print(printer, STYLE_PLAIN, ": %s", exception->message);
        end_line(printer);
        if (detail == STACK_BRIEF)
            return;
        struct frame *frames = allocate(exception->count, sizeof *frames);
        line_list lines = {0};
        for (size_t i = 0; i < exception->count; i++) {
            frames[i] = exception_trace_frame(printer->target, &exception->items[i]);
            vector_push(&lines, (struct line){&frames[i], frame_place(printer->target, &frames[i], true), 1});
        }
        print_lines(printer, &lines, detail);
        vector_free(&lines);
        free(frames);
        if (exception->frames_left_out)
            print_remark(printer, "%" PRIu64 " outer frames are left out", exception->frames_left_out);
        if (exception->inner_left_out)
            print_remark(printer, "further inner exceptions are left out");
    }
}

static void print_id(struct printer *printer, const struct thread *thread)
{
    if (thread->os_id)
        print(printer, STYLE_STRONG, "%" PRIu64, thread->os_id);
    else
        print(printer, STYLE_STRONG, "#%td", thread - printer->target->threads.items);
}

static void print_heading(struct printer *printer, const struct thread *thread)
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
    if (crash && crash->thread == thread)
        print(printer, STYLE_ERROR, ", %s", crash->signal);
}

void print_threads(struct printer *printer, struct thread *const *threads, size_t count, enum stack_detail detail)
{
    if (count == 1) {
        print_heading(printer, threads[0]);
    } else {
        print(printer, STYLE_STRONG, "%zu threads: ", count);
        for (size_t i = 0; i < count && i < MOST_IDS_LISTED; i++) {
            print(printer, STYLE_PLAIN, "%s", i ? ", " : "");
            print_id(printer, threads[i]);
        }
        print(printer, STYLE_PLAIN, "%s", count > MOST_IDS_LISTED ? ", ..." : "");
    }
    end_line(printer);
    print_stack(printer, thread_stack(printer->target, threads[0]), detail);
    if (count == 1)
        print_exception(printer, thread_exception(printer->target, threads[0]), detail);
}

void print_every_thread(struct printer *printer)
{
    struct target *target = printer->target;
    thread_groups groups = group_threads(target, NULL);
    struct text *texts = allocate(groups.count, sizeof *texts);
    struct map text_of_thread = {0};
    vector_each (group, &groups) {
        struct printer part = {target, &texts[group - groups.items], printer->colour};
        print_stack(&part, group->threads.items[0]->stack, STACK_WHOLE);
        vector_each (thread, &group->threads)
            map_put(&text_of_thread, (uintptr_t)*thread, part.output);
    }
    for (size_t i = 0; i < target->os_thread_count; i++) {
        const struct thread *thread = &target->threads.items[i];
        end_line(printer);
        print_heading(printer, thread);
        end_line(printer);
        text_append(printer->output, text_string(map_get(&text_of_thread, (uintptr_t)thread)));
        print_exception(printer, thread_exception(target, thread), STACK_WHOLE);
    }
    for (size_t i = 0; i < groups.count; i++)
        text_free(&texts[i]);
    free(texts);
    map_free(&text_of_thread);
    thread_groups_free(&groups);
}
