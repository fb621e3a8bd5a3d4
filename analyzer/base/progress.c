#include "base/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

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
    if (isatty(STDERR_FILENO))
        fputs("\r\x1b[K", stderr);
}

void print_notice(const char *format, ...)
{
    clear_progress();
    va_list arguments;
    va_start(arguments, format);
    print_escaped("rtdump: ", "\n", format, arguments);
    va_end(arguments);
}

void print_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    va_list arguments;
    va_start(arguments, format);
    /* Wrapping is off meanwhile, or a long line could not be taken back. */
    print_escaped("\r\x1b[K\x1b[?7l", "\x1b[?7h", format, arguments);
    va_end(arguments);
}
