#include "base/bus_error.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/error.h"

/* A signal handler can reach nothing but a global. */
static struct {
    bus_error_exit *leave;
    void (*tidy_up)(void);
    struct watched_dump {
        struct bytes contents;
        int descriptor;
    } dumps[2]; /* the latest first; no command opens more */
    atomic_bool entered;
} handling;

static const char *dump_cause(const struct watched_dump *dump)
{
    struct stat file;
    struct statfs disk;
    bool is_whole = fstat(dump->descriptor, &file) == 0 && (size_t)file.st_size >= dump->contents.size;
    if (!is_whole || fstatfs(dump->descriptor, &disk) != 0 || disk.f_bavail)
        return "the dump changed while it was read, or its disk failed; try again once it is complete";
    return file.st_nlink ? "cannot read the dump's holes: No space left on its device; move it or make room"
                         : "cannot read the unpacked dump: No space left on device; set TMPDIR to a directory with "
                           "more room";
}

static const char *cause_at(const void *address)
{
    for (const struct watched_dump *dump = handling.dumps; dump < handling.dumps + COUNT_OF(handling.dumps); dump++)
        if ((uintptr_t)address - (uintptr_t)dump->contents.data < dump->contents.size)
            return dump_cause(dump);
    return "a log, library or assembly changed while it was read, or its disk failed";
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    /* Several workers can fault at once, and one message is enough. */
    while (atomic_exchange(&handling.entered, true))
        pause();
    if (handling.tidy_up)
        handling.tidy_up();
    if (info->si_code == BUS_ADRERR)
        handling.leave(cause_at(info->si_addr));
    signal(number, SIG_DFL);
    raise(number);
}

void bus_error_catch(bus_error_exit *leave)
{
    handling.leave = leave;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
}

void bus_error_prepare(void (*tidy_up)(void))
{
    handling.tidy_up = tidy_up;
}

void bus_error_watch_dump(struct bytes contents, int descriptor)
{
    handling.dumps[1] = handling.dumps[0];
    handling.dumps[0] = (struct watched_dump){contents, descriptor};
}
