#include "report/frame_lines.h"

#include <inttypes.h>

#include "report/screen.h"
#include "target/loaded/native_code.h"
#include "target/user_code.h"

enum {
    MODULE_COLUMN_LIMIT = 28,
    OTHER_COLUMNS = 32, /* the margins, a line number, and a count or a remark on trust */
    LONGEST_FILE_NAME = 64,
    ROOMY = 10, /* lines, from which on folded frames at either end get one of their own */
};

enum weight {
    WEIGHT_PLUMBING, /* the C library and the runtime, in a stack that has managed frames */
    WEIGHT_FRAMEWORK,
    WEIGHT_BOUNDARY, /* the innermost frames, and what the application calls */
    WEIGHT_APPLICATION,
};

struct line {
    const struct frame *frame;
    size_t merged; /* how many frames it stands for */
    enum weight weight;
    bool hidden;
};

typedef VECTOR(struct line) line_list;

/* The parameters go first, and then the start: a long name ends in the method's own. */
static void print_name(struct printer *printer, enum style style, const char *name, size_t width)
{
    size_t length = strlen(name), stem = strcspn(name, "(");
    if (length <= width) {
        print(printer, style, "%s", name);
        return;
    }
    size_t room = width - strlen("...(...)"), start = stem > room ? stem - room : 0;
    print(printer, style, "%s%.*s%s", start ? "..." : "", (int)(stem - start), name + start,
          stem < length ? "(...)" : "");
}

static void print_line(struct printer *printer, const struct line *line, size_t module_width, bool whole)
{
    const struct frame *frame = line->frame;
    struct place place = frame_place(printer->target, frame, true);
    print(printer, STYLE_FAINT, "   %-*s  ", (int)module_width, place.module ? place.module : "");
    if (place.name)
        print_name(printer, frame->kind == FRAME_MANAGED ? STYLE_PLAIN : STYLE_FAINT, place.name,
                   whole ? SIZE_MAX
                         : SCREEN_COLUMNS - OTHER_COLUMNS - module_width -
                               (place.file ? strnlen(path_name(place.file), LONGEST_FILE_NAME) : 0));
    else if (place.module_offset)
        print(printer, STYLE_FAINT, "+0x%" PRIx64, place.module_offset);
    else
        print(printer, STYLE_FAINT, "0x%" PRIx64 "%s", frame->ip,
              frame->kind == FRAME_MANAGED ? " (managed code)" : "");
    if (line->merged > 1)
        print(printer, STYLE_FAINT, " and %zu more", line->merged - 1);
    if (place.file)
        print(printer, STYLE_FAINT, "   %s:%" PRIu32, path_name(place.file), place.line);
    if (frame->repeat > 1)
        print(printer, STYLE_WARNING, "   x %" PRIu32, frame->repeat);
    if (frame->trust > TRUST_INSTRUCTIONS)
        print(printer, STYLE_FAINT, "   (by %s)", frame_trust_name(frame->trust));
    end_line(printer);
}

static void print_fold(struct printer *printer, size_t count, const char *whose)
{
    if (!count)
        return;
    print(printer, STYLE_FAINT, "   ... %zu %s", count, whose);
    end_line(printer);
}

static void print_lines(struct printer *printer, const line_list *lines, bool whole)
{
    size_t width = 0, hidden = 0;
    vector_each (line, lines) {
        const char *module = line->hidden ? NULL : frame_place(printer->target, line->frame, false).module;
        if (module && strlen(module) > width && strlen(module) <= MODULE_COLUMN_LIMIT)
            width = strlen(module);
    }
    bool any = false;
    vector_each (line, lines) {
        if (line->hidden) {
            hidden += line->merged;
            continue;
        }
        print_fold(printer, any ? hidden : 0, "more");
        print_line(printer, line, width, whole);
        hidden = 0;
        any = true;
    }
    print_fold(printer, hidden, "more");
}

static bool is_plumbing(struct target *target, const struct frame *frame)
{
    enum native_origin origin = native_origin(target, frame);
    return origin == NATIVE_SYSTEM || origin == NATIVE_RUNTIME;
}

/* abort() and the wait for createdump, and the runtime's code that led there unless symbols make it worth reading. */
static size_t count_aborting_frames(struct target *target, const struct frame *frames, size_t count)
{
    size_t system = 0, all, aborting = 0;
    for (; system < count && native_origin(target, &frames[system]) == NATIVE_SYSTEM; system++) {
        const char *name = frame_place(target, &frames[system], false).name;
        aborting = name && ends_with(name, "abort") ? system : aborting;
    }
    for (all = system; all < count && (frames[all].record || native_origin(target, &frames[all]) == NATIVE_RUNTIME);
         all++)
        if (!frames[all].record && frame_place(target, &frames[all], false).name)
            return aborting;
    return all > system && all < count ? all : aborting;
}

static bool starts_threads(struct target *target, const struct frame *frame)
{
    const char *name =
        frame_origin(target, frame) == ORIGIN_CORE_LIBRARY ? frame_place(target, frame, false).name : NULL;
    return name && (starts_with(name, "System.Threading.Thread.StartCallback(") ||
                    starts_with(name, "System.Threading.Thread+StartHelper.") ||
                    starts_with(name, "System.Environment.CallEntryPoint("));
}

/* The frames that start the thread or the program. The runtime's count among them only below managed code. */
static size_t count_host_frames(struct target *target, const struct frame *frames, size_t count, bool has_managed)
{
    size_t end = count;
    for (; end > 1; end--) {
        const struct frame *frame = &frames[end - 1];
        enum native_origin origin = native_origin(target, frame);
        if (!(frame->record && !frame->method) && origin != NATIVE_SYSTEM && origin != NATIVE_HOST &&
            !(origin == NATIVE_RUNTIME && has_managed) && !starts_threads(target, frame))
            break;
    }
    return end > 1 || has_managed ? count - end : 0;
}

static bool merges_with(struct target *target, const struct frame *previous, const struct frame *frame)
{
    struct place one = frame_place(target, previous, false), other = frame_place(target, frame, false);
    return !one.name && !other.name && other.module && one.module == other.module && previous->repeat == frame->repeat;
}

static void weigh(struct target *target, line_list *lines, bool has_managed, bool of_crash)
{
    bool innermost = true;
    for (size_t i = 0; i < lines->count; i++) {
        struct line *line = &lines->items[i];
        const struct frame *frame = line->frame;
        bool is_own = frame_origin(target, frame) == ORIGIN_APPLICATION || frame->repeat > 1 ||
                      (frame->kind == FRAME_NATIVE && !is_plumbing(target, frame));
        line->weight = is_own                                        ? WEIGHT_APPLICATION
                       : has_managed && frame->kind != FRAME_MANAGED ? WEIGHT_PLUMBING
                                                                     : WEIGHT_FRAMEWORK;
        if (innermost && (of_crash || line->weight > WEIGHT_PLUMBING)) {
            line->weight = of_crash || is_own ? WEIGHT_APPLICATION : WEIGHT_BOUNDARY;
            innermost = false;
        }
        if (is_own && i && line[-1].weight == WEIGHT_FRAMEWORK)
            line[-1].weight = WEIGHT_BOUNDARY;
    }
}

/* With a line for each run of hidden ones, except at the top. */
static size_t count_printed(const line_list *lines)
{
    size_t count = 0;
    for (size_t i = 0; i < lines->count; i++)
        count += !lines->items[i].hidden || (i && !lines->items[i - 1].hidden);
    return count;
}

/* Hides the lighter lines, outermost first. A single hidden line would take as much room as it frees. */
static void hide_runs(line_list *lines, enum weight heaviest, size_t most_lines)
{
    size_t printed = count_printed(lines);
    for (size_t end = lines->count; end && printed > most_lines;) {
        size_t start = end, shown = 0, folds = 0;
        for (; start && lines->items[start - 1].weight <= heaviest; start--) {
            shown += !lines->items[start - 1].hidden;
            folds += lines->items[start - 1].hidden && start > 1 && !lines->items[start - 2].hidden;
        }
        size_t kept = start > 0;
        for (size_t i = start; shown + folds > kept && i < end; i++)
            lines->items[i].hidden = true;
        printed -= shown + folds > kept ? shown + folds - kept : 0;
        end = start ? start - 1 : 0;
    }
}

/* Keeps the innermost lines and, if there is room, the outermost ones, which show what started it all. */
static void hide_middle(line_list *lines, size_t most_lines)
{
    size_t tail = most_lines / 4, head = most_lines - tail - 1, printed = 0, end = lines->count;
    for (; end && tail; end--)
        tail -= !lines->items[end - 1].hidden || (end > 1 && !lines->items[end - 2].hidden);
    for (size_t i = 0; i < end; i++) {
        printed += !lines->items[i].hidden || (i && !lines->items[i - 1].hidden);
        lines->items[i].hidden |= printed > head;
    }
}

static void fit(line_list *lines, size_t most_lines, bool has_managed)
{
    for (enum weight weight = WEIGHT_PLUMBING; has_managed && weight < WEIGHT_APPLICATION; weight++)
        hide_runs(lines, weight, most_lines);
    if (count_printed(lines) > most_lines)
        hide_middle(lines, most_lines);
}

void print_frames(struct printer *printer, const struct frame *frames, size_t count, size_t most_lines, bool of_crash)
{
    struct target *target = printer->target;
    bool whole = most_lines == EVERY_LINE, has_managed = false, roomy = most_lines >= ROOMY;
    for (size_t i = 0; i < count; i++)
        has_managed |= frames[i].kind == FRAME_MANAGED;
    size_t first = of_crash && !whole ? count_aborting_frames(target, frames, count) : 0;
    size_t host = whole ? 0 : count_host_frames(target, frames + first, count - first, has_managed);
    line_list lines = {0};
    for (const struct frame *frame = frames + first; frame < frames + count - host; frame++) {
        if (!frame_is_informative(frame))
            continue;
        if (!whole && lines.count && merges_with(target, vector_last(&lines)->frame, frame))
            vector_last(&lines)->merged++;
        else
            vector_push(&lines, (struct line){.frame = frame, .merged = 1});
    }
    if (!whole) {
        weigh(target, &lines, has_managed, of_crash);
        fit(&lines, most_lines - (roomy && first) - (roomy && host > 1), has_managed);
    }
    print_fold(printer, roomy && first > 1 ? first : 0, "frames that end the process");
    print_lines(printer, &lines, whole);
    print_fold(printer, roomy && host > 1 ? host : 0, "frames that start the thread");
    vector_free(&lines);
}
