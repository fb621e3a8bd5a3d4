/* The Message property of the framework's exceptions. No code of the process can be run, so each is redone here. */
#include "base/budgets.h"
#include "clr/objects/field.h"
#include "clr/types/names.h"
#include "target/crash.h"
#include "target/exceptions.h"

enum {
    MOST_NESTED_MESSAGES = 256,
    PRINTED_TEXT_REACH = 64 << 10,
};

struct composer {
    struct target *target;
    struct clr *clr;
    struct text text;
    unsigned nested;
};

static void append_message(struct composer *composer, const struct exception *exception);

/* NULL also for an empty string. */
static const char *string_field(struct clr *clr, const struct exception *exception, const char *name)
{
    const char *text = clr_string(clr, value_or_zero(clr, object_field(clr, exception->address, name)));
    return text && *text ? text : NULL;
}

static bool derives_from(struct clr *clr, const struct exception *exception, const char *base)
{
    struct method_table table = {.parent = object_method_table(clr, exception->address)};
    for (unsigned depth = 0; depth < MAX_TYPE_DEPTH && method_table_read(clr, table.parent, &table); depth++) {
        const char *name = clr_type_name(clr, table.address);
        if (name && strcmp(name, base) == 0)
            return true;
    }
    return false;
}

/* As ToString() gives it for a string or a number; for anything else, its type stands in. */
static void append_object(struct composer *composer, const char *before, uint64_t object)
{
    struct clr *clr = composer->clr;
    const char *string = clr_string(clr, object), *type = object_type_name(clr, object);
    enum element_type element = type_element(clr, object_method_table(clr, object));
    if (!type)
        return;
    text_append(&composer->text, before);
    if (element == ELEMENT_CLASS || element == ELEMENT_VALUE_TYPE)
        text_append(&composer->text, string ? string : type);
    else
        value_append(clr, (struct value){object_data(object), element, 0}, &composer->text);
    text_append(&composer->text, ".");
}

static void append_inner_messages(struct composer *composer, const struct exception *exception, const char *before,
                                  const char *after)
{
    size_t total;
    exception_list inners = exception_inners(composer->target, exception, &total);
    vector_each (inner, &inners) {
        if (composer->nested++ >= MOST_NESTED_MESSAGES || composer->text.length > MAX_STRING_LENGTH)
            break;
        text_append(&composer->text, before);
        append_message(composer, *inner);
        text_append(&composer->text, after);
    }
    vector_free(&inners);
}

static bool append_missing_member(struct composer *composer, const struct exception *exception)
{
    struct clr *clr = composer->clr;
    const char *type = string_field(clr, exception, "ClassName"), *member = string_field(clr, exception, "MemberName");
    if (!type || !derives_from(clr, exception, "System.MissingMemberException"))
        return false;
    const char *kind = derives_from(clr, exception, "System.MissingMethodException")  ? "Method"
                       : derives_from(clr, exception, "System.MissingFieldException") ? "Field"
                                                                                      : "Member";
    text_format(&composer->text, "%s '%s.%s' not found.", kind, type, member ? member : "");
    return true;
}

/* For a null message. Some types make theirs from other fields when it is first asked for. */
static void append_default(struct composer *composer, const struct exception *exception)
{
    struct clr *clr = composer->clr;
    uint64_t stored;
    const char *class = string_field(clr, exception, "_className"),
               *assembly = string_field(clr, exception, "_assemblyName");
    const char *file = exception_file_name(composer->target, exception);
    if (class && assembly)
        text_format(&composer->text, "Could not load type '%s' from assembly '%s'.", class, assembly);
    else if (file)
        text_format(&composer->text, "Could not load file or assembly '%s'.", file);
    else if (exception->count && exception->type && starts_with(exception->type, "System.") &&
             clr_read(clr, exception->address, ExceptionObject__message, &stored) && !stored && !clr_is_mini_dump(clr))
        text_format(&composer->text, "Exception of type '%s' was thrown.", exception->type);
}

static void append_message(struct composer *composer, const struct exception *exception)
{
    struct clr *clr = composer->clr;
    struct text *text = &composer->text;
    if (append_missing_member(composer, exception))
        return;
    /* A type such as JsonException hides the field with one of its own. */
    const char *message = string_field(clr, exception, "_message"), *name;
    size_t start = text->length;
    if (message || exception->message)
        text_append(text, message ? message : exception->message);
    else
        append_default(composer, exception);
    if (text->length == start && !exception->message)
        return;
    if (derives_from(clr, exception, "System.ArgumentException")) {
        if ((name = string_field(clr, exception, "_paramName")))
            text_format(text, " (Parameter '%s')", name);
        if ((name = string_field(clr, exception, "_invalidCultureName")))
            text_format(text, "\n%s is an invalid culture identifier.", name);
        append_object(composer, "\nActual value was ",
                      value_or_zero(clr, object_field(clr, exception->address, "_actualValue")));
    } else if (derives_from(clr, exception, "System.ObjectDisposedException")) {
        if ((name = string_field(clr, exception, "_objectName")))
            text_format(text, "\nObject name: '%s'.", name);
    } else if (derives_from(clr, exception, "System.AggregateException")) {
        append_inner_messages(composer, exception, " (", ")");
    } else if (derives_from(clr, exception, "System.Reflection.ReflectionTypeLoadException")) {
        append_inner_messages(composer, exception, "\n", "");
    } else if (derives_from(clr, exception, "System.Runtime.CompilerServices.SwitchExpressionException")) {
        append_object(composer, "\nUnmatched value was ",
                      value_or_zero(clr, object_field(clr, exception->address, "<UnmatchedValue>k__BackingField")));
    }
}

/*
 * An application's type may compute its message in any way. But the runtime calls ToString() on the exception that
 * kills it, and the result is among the last objects that the dying thread allocated.
 */
static const char *printed_message(struct target *target, const struct exception *exception)
{
    const struct crash *crash = target_crash(target);
    if (!crash || !crash->thread || !exception->type || starts_with(exception->type, "System.") ||
        thread_exception(target, crash->thread) != exception)
        return NULL;
    const char *heading = arena_format(&target->arena, "%s: ", exception->type);
    uint64_t end = crash->thread->managed->allocation_pointer;
    for (uint64_t distance = 8; distance < PRINTED_TEXT_REACH && distance < end; distance += 8) {
        const char *text = clr_string(target->clr, end - distance);
        const char *trace = text && starts_with(text, heading) ? strstr(text, "\n   at ") : NULL;
        if (!trace)
            continue;
        const char *message = text + strlen(heading), *inner = strstr(message, "\n ---> ");
        trace = inner && inner < trace ? inner : trace;
        return arena_format(&target->arena, "%.*s", (int)(trace - message) - (trace[-1] == '\r'), message);
    }
    return NULL;
}

const char *exception_message(struct target *target, const struct exception *exception)
{
    if (!target->clr || !exception->address)
        return exception->message;
    struct composer composer = {.target = target, .clr = target->clr};
    append_message(&composer, exception);
    if (composer.text.length)
        return text_finish(&composer.text, &target->arena);
    text_free(&composer.text);
    const char *printed = printed_message(target, exception);
    return printed ? printed : exception->message;
}

const char *exception_file_name(struct target *target, const struct exception *exception)
{
    if (!target->clr || !exception->address)
        return NULL;
    const char *name = string_field(target->clr, exception, "<FileName>k__BackingField");
    return name ? name : string_field(target->clr, exception, "_fileName");
}

const char *exception_unloadable(struct target *target, const struct exception *exception)
{
    const char *file = exception_file_name(target, exception);
    if (file)
        return arena_format(&target->arena, "%.*s", (int)strcspn(path_name(file), ","), path_name(file));
    return target->clr && exception->address ? string_field(target->clr, exception, "_className") : NULL;
}
