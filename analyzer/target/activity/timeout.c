#include "target/activity/timeout.h"

#include "target/crash.h"

const char *target_timeout(struct target *target)
{
    const struct dump *dump = target->dump;
    const char *name = path_name(dump->path);
    if (dump->timed_out)
        return "rtdump run took the dump";
    const struct crash *crash = target_crash(target);
    if (crash)
        return crash->from_outside && strcmp(crash->signal, "SIGABRT") == 0 ? "another process sent SIGABRT" : NULL;
    /* Test platforms ask the runtime for an ordinary dump, so only its name tells why. */
    if (strstr(name, "_hangdump."))
        return "vstest's blame collector took the dump";
    return strstr(name, "_hang.dmp") ? "the test platform took a hang dump" : NULL;
}
