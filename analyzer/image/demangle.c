#include "image/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/budgets.h"
#include "base/text.h"

struct output {
    char text[MAX_DEMANGLED_NAME_LENGTH];
    size_t length;
    jmp_buf too_long;
};

/* Back references let a short name grow exponentially. The demangler holds only stack memory, so leaving it is safe. */
static void append(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    if (size >= sizeof output->text - output->length)
        longjmp(output->too_long, 1);
    memcpy(output->text + output->length, piece, size);
    output->length += size;
    output->text[output->length] = '\0';
}

static bool demangle_into(struct output *output, const char *name)
{
    output->length = 0;
    if (setjmp(output->too_long))
        return false;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append, output) && output->length;
}

const char *demangle(struct arena *arena, const char *name)
{
    if (*name == '?' && strlen(name) <= MAX_MANGLED_NAME_LENGTH)
        return demangle_msvc(arena, name);
    struct output output;
    bool mangled = starts_with(name, "_Z") && strlen(name) <= MAX_MANGLED_NAME_LENGTH;
    return mangled && demangle_into(&output, name) ? arena_string(arena, output.text) : name;
}
