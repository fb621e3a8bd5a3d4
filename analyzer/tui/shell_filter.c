#include "tui/shell_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MILLISECONDS = 20,
};

/* A file, unlike a pipe, cannot fill up while we read the other end. -1 on failure. */
static int file_holding(const struct text *text)
{
    int file = memfd_create("output", MFD_CLOEXEC);
    if (file >= 0 && pwrite(file, text_string(text), text->length, 0) != (ssize_t)text->length) {
        close(file);
        return -1;
    }
    return file;
}

/* Starts the shell in a session of its own, so that it cannot draw on our screen. Gives 0 or an errno value. */
static int start_shell(const char *command, int input, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int problem =
        posix_spawn(pid, "/bin/sh", &actions, &attributes, (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

static void collect(struct browser *browser, pid_t pid, int output, struct sos_sink sink)
{
    char buffer[1 << 16];
    uint64_t total = 0;
    while (browser_working(browser, "bytes from the shell", total, 0)) {
        if (poll(&(struct pollfd){output, POLLIN, 0}, output >= 0, POLL_MILLISECONDS) <= 0) {
            if (output < 0 && waitpid(pid, NULL, WNOHANG) != 0)
                return;
            continue;
        }
        ssize_t size = read(output, buffer, sizeof buffer);
        if (size <= 0)
            output = -1;
        else if (!sink.write(sink.context, buffer, (size_t)size))
            break;
        total += size > 0 ? (uint64_t)size : 0;
    }
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

bool shell_filter(struct browser *browser, const char *command, const struct text *input, struct sos_sink sink,
                  struct error *error)
{
    int ends[2], file = file_holding(input);
    pid_t pid;
    int problem = file < 0 || pipe2(ends, O_CLOEXEC) != 0 ? errno : 0;
    if (file >= 0 && !problem) {
        problem = start_shell(command, file, ends[1], &pid);
        close(ends[1]);
        if (!problem)
            collect(browser, pid, ends[0], sink);
        close(ends[0]);
    }
    if (file >= 0)
        close(file);
    return (file >= 0 && !problem) || fail(error, "cannot start the shell: %s", strerror(problem));
}
