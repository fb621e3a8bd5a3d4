#include "report/screen.h"

/* By the start of a finding's id; the first that fits counts. */
static const struct step {
    const char *id, *command, *purpose;
} STEPS[] = {
    {"crash.unhandled-exception", "sos DUMP -c 'pe -nested' -c 'clrstack -a'",
     "the exception, and each frame's arguments"},
    {"crash.fail-fast", "sos DUMP -c 'clrstack -a' -c dso", "each frame's arguments, and the objects on the stack"},
    {"crash.assert", "sos DUMP -c bt -c 'clrstack -a'", "the whole stack, and each frame's arguments"},
    {"crash.stack-overflow", "sos DUMP -c bt", "the recursion, and what started it"},
    {"crash.stack-smashed", "sos DUMP -c bt -c dumpstack", "the stack, and the return addresses that are left on it"},
    {"crash.", "sos DUMP -c bt", "the whole stack; `frame N` then shows a frame's registers and code"},
    {"object.", "sos DUMP -c verifyheap", "all damage in the heap; `lno ADDRESS` shows its neighbours"},
    {"handle.", "sos DUMP -c gchandles", "every handle"},
    {"chunk.", "tui DUMP", "the damaged structure, and what else holds the bad value"},
    {"method-table.", "tui DUMP", "the damaged structure, and what else holds the bad value"},
    {"precode.wrong", "tui DUMP", "the damaged structure, and what else holds the bad value"},
    {"thread", "sos DUMP -c threadstore -c clrthreads", "the runtime's list of threads"},
    {"hang.thread-pool", "sos DUMP -c threadpool -c dumpasync", "the queued work, and what each async method awaits"},
    {"task.", "sos DUMP -c dumpasync", "what each async method awaits"},
    {"memory.", "memory DUMP", "what holds the memory"},
    {"", "tui DUMP", "every thread, and what it waits for"},
};

static void print_step(struct printer *printer, const char *label, const char *command, const char *purpose)
{
    print(printer, STYLE_FAINT, "%-6s ", label);
    print(printer, STYLE_PLAIN, "rtdump %-44s", command);
    print(printer, STYLE_FAINT, "  %s", purpose);
    end_line(printer);
}

void print_next_steps(struct printer *printer, const struct analysis *analysis)
{
    const struct finding *lead = analysis->findings.count ? analysis->findings.items[0] : NULL;
    const char *id = lead && lead->kind != FINDING_SIGNAL && printer->target->clr ? lead->id : "";
    const struct step *step = STEPS;
    while (!starts_with(id, step->id))
        step++;
    print_step(printer, "next", step->command, step->purpose);
    print_step(printer, "", "--all DUMP", "every finding, and every frame of every thread");
}
