#include "clr/death_note.h"
#include "sos/marks.h"
#include "sos/table.h"
#include "target/stacks.h"

/* Keeps the line breaks of a message. Other control characters are escaped as usual. */
static void print_lines(struct sos *sos, const char *label, const char *key, const char *text)
{
    sos_literal(sos, label);
    sos_put(sos, key, as_string(text));
    for (text = text ? text : "<none>"; text;) {
        size_t length = strcspn(text, "\n");
        sos_line(sos, "%.*s", (int)length, text);
        text = text[length] ? text + length + 1 : NULL;
        if (text)
            sos_text(sos, "%*s", (int)strlen(label), "");
    }
}

static void print_trace(struct sos *sos, const struct exception *exception, bool with_lines)
{
    sos_line(sos, "StackTrace (generated):");
    sos_line(sos, exception->count ? "    SP               IP               Function" : "<none>");
    sos_begin_list(sos, "frames");
    vector_each (entry, exception) {
        struct frame frame = exception_trace_frame(sos->target, entry);
        struct place place = frame_place(sos->target, &frame, with_lines);
        sos_begin_object(sos, NULL);
        sos_show(sos, "    ", "sp", as_upper_pointer(entry->sp));
        sos_show(sos, " ", "ip", as_upper_pointer(entry->ip));
        sos_show(sos, " ", "module", as_name(place.module));
        sos_show(sos, "!", "name", as_name(place.name));
        if (frame.code && frame.code->method_start)
            sos_text(sos, "+0x%" PRIx64, entry->ip - frame.code->method_start);
        if (place.file)
            sos_text(sos, " [%s @ %u]", place.file, place.line);
        sos_put(sos, "file", as_string(place.file));
        sos_put(sos, "line", place.file ? as_number(place.line) : as_unknown(NULL));
        sos_end_line(sos);
        sos_end(sos);
    }
    sos_end(sos);
    sos_literal(sos, exception->count ? "\n" : "");
}

static void print_exception(struct sos *sos, const char *key, const struct exception *exception, bool with_lines)
{
    sos_begin_object(sos, key);
    sos_field(sos, "Exception object: ", "address", as_pointer(exception->address));
    sos_field(sos, "Exception type:   ", "type", as_name(exception->type));
    if (exception->message_absent)
        sos_field(sos, "Message:          ", "message", as_unknown("<not in the dump>"));
    else
        print_lines(sos, "Message:          ", "message", exception->message);
    if (exception->inner) {
        sos_begin_object(sos, "inner");
        sos_show(sos, "InnerException:   ", "type", as_name(exception->inner->type));
        sos_show(sos, ", Use printexception ", "address", as_upper_pointer(exception->inner->address));
        sos_line(sos, " to see more.");
        sos_end(sos);
    } else {
        sos_field(sos, "InnerException:   ", "inner", as_unknown("<none>"));
    }
    print_trace(sos, exception, with_lines);
    print_lines(sos, "StackTraceString: ", "stack_trace_string", exception_trace_text(sos->clr, exception));
    sos_field(sos, "HResult: ", "hresult", as_hex(exception->hresult, 0));
    sos_end(sos);
}

static void print_nested(struct sos *sos, const struct clr_thread *thread, bool in_full, bool with_lines)
{
    address_list nested = clr_thread_nested_exceptions(sos->clr, thread);
    if (nested.count && !in_full)
        sos_warn(sos, "There are nested exceptions on this thread. Run with -nested for details");
    sos_begin_list(sos, "nested");
    vector_each (object, &nested) {
        const struct exception *exception = in_full ? clr_exception(sos->clr, *object) : NULL;
        if (exception) {
            sos_literal(sos, "\nNested exception -------------------------------------------------------------\n");
            print_exception(sos, NULL, exception, with_lines);
        }
    }
    vector_free(&nested);
}

static bool printexception(struct sos *sos)
{
    bool nested = false, with_lines = false;
    const struct sos_option options[] = {{"nested", .given = &nested}, {"lines", .given = &with_lines}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 1))
        return false;
    const struct clr_thread *thread = sos->thread ? sos->thread->managed : NULL;
    uint64_t object = thread ? clr_thread_last_thrown(sos->clr, thread) : 0;
    if (thread && !object)
        object = clr_thread_current_exception(sos->clr, thread);
    if (sos->operands.count && !sos_address(sos, sos->operands.items[0], &object))
        return false;
    if (!sos->operands.count && !object) {
        sos_field(sos, "", "exception",
                  as_unknown(thread ? "There is no current managed exception on this thread"
                                    : "The current thread is unmanaged"));
        return true;
    }
    const struct exception *exception = clr_exception(sos->clr, object);
    if (!exception)
        return fail_as_not(sos, object, "an exception");
    print_exception(sos, "exception", exception, with_lines);
    if (thread)
        print_nested(sos, thread, nested, with_lines);
    return true;
}

static bool crashinfo(struct sos *sos)
{
    static const char *const REASONS[] = {
        [DEATH_UNHANDLED_EXCEPTION] = "UnhandledException",
        [DEATH_FAIL_FAST] = "EnvironmentFailFast",
        [DEATH_ACCESS_VIOLATION] = "EnvironmentFailFast",
        [DEATH_RUNTIME_ERROR] = "InternalFailFast",
    };
    if (!sos_parse(sos, NULL, 0, 0, 0))
        return false;
    const struct death_note *note = clr_death_note(sos->clr);
    if (!note || note->kind == DEATH_NOT_BY_RUNTIME) {
        sos_field(sos, "", "reason", as_unknown("No crash info to display; analyze names the cause of any crash"));
        return true;
    }
    sos_field(sos, "CrashReason:        ", "reason", as_string(REASONS[note->kind]));
    sos_field(sos, "ThreadId:           ", "os_id", upper_case(as_hex_id(note->os_id, 4)));
    sos_field(sos, "RuntimeVersion:     ", "version", as_name(clr_version(sos->clr)));
    print_lines(sos, "Message:            ", "message", note->message);
    sos_begin_list(sos, "exceptions");
    for (const struct exception *exception = note->exception; exception; exception = exception->inner) {
        sos_end_line(sos);
        print_exception(sos, NULL, exception, false);
    }
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"printexception", "pe", printexception, "[-nested] [-lines] [OBJECT]",
     "Show an exception, or the current thread's last one.",
     "-nested  also those that the thread was handling when it threw\n"
     "-lines   with source lines",
     false},
    {"crashinfo", NULL, crashinfo, "", "Show the account of its crash that NativeAOT's runtime leaves.", NULL, false},
};

const struct sos_group sos_exception_commands = {"Threads", COMMANDS, COUNT_OF(COMMANDS)};
