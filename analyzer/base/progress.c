#include "base/progress.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_LINE "\r\x1b[K"

static atomic_bool line_shown;

static void print_escaped(const char *before, const char *after, const char *format, va_list arguments)
{
    struct text plain = {0}, line = {0};
    text_vformat(&plain, format, arguments);
    text_append_escaped(&line, text_string(&plain));
    fprintf(stderr, "%s%s%s", before, text_string(&line), after);
    text_free(&plain);
    text_free(&line);
}

void clear_progress(void)
{
    if (atomic_exchange(&line_shown, false))
        fputs(ERASE_LINE, stderr);
}

void print_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* The progress line may be that of a parent process, so it is always erased. */
    print_escaped(isatty(STDERR_FILENO) ? ERASE_LINE "rtdump: " : "rtdump: ", "\n", format, arguments);
    va_end(arguments);
}

void print_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    va_list arguments;
    va_start(arguments, format);
    line_shown = true;
    /* Wrapping is turned off, since a line that has wrapped cannot be erased. */
    print_escaped(ERASE_LINE "\x1b[?7l", "\x1b[?7h", format, arguments);
    va_end(arguments);
}
