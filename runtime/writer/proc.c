#include "writer/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    READ_SIZE = 4096,
    /* Fields of /proc/PID/stat, numbered as in proc(5). */
    STAT_NAME = 2,
    STAT_USER_TIME = 14,
    STAT_KERNEL_TIME = 15,
    STAT_START_TIME = 22,
};

int proc_open(pid_t id, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool proc_read(pid_t id, const char *name, struct scratch *contents)
{
    contents->size = 0;
    int file = proc_open(id, name);
    if (file < 0)
        return false;
    ssize_t got;
    do {
        char *space = scratch_extend(contents, READ_SIZE);
        got = space ? TEMP_FAILURE_RETRY(read(file, space, READ_SIZE)) : -1;
        if (space)
            contents->size -= READ_SIZE - (got > 0 ? (size_t)got : 0);
    } while (got > 0);
    close(file);
    return got == 0;
}

bool proc_list_threads(pid_t pid, struct scratch *ids)
{
    ids->size = 0;
    int directory = proc_open(pid, "task");
    if (directory < 0)
        return false;
    _Alignas(struct dirent64) char entries[READ_SIZE];
    long got;
    while ((got = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0) {
        for (long at = 0; at < got;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
            if (id > 0)
                scratch_append(ids, &id, sizeof id);
            at += entry->d_reclen;
        }
    }
    close(directory);
    return got == 0 && !ids->failed;
}

static const char *value_of(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? line + strlen(key) : "";
}

/* The line lists the id in each nested namespace, the innermost last. */
static pid_t innermost_id(const char *ids, pid_t id)
{
    for (char *end; *ids == '\t'; ids = end)
        id = (pid_t)strtol(ids + 1, &end, 10);
    return id;
}

static void parse_status(const char *text, pid_t tid, struct proc_status *status)
{
    *status = (struct proc_status){
        .state = *value_of(text, "\nState:\t"),
        .pid = (pid_t)strtol(value_of(text, "\nTgid:"), NULL, 10),
        .parent = (pid_t)strtol(value_of(text, "\nPPid:"), NULL, 10),
        .tracer = (pid_t)strtol(value_of(text, "\nTracerPid:"), NULL, 10),
        .inner_tid = innermost_id(value_of(text, "\nNSpid:"), tid),
        .uid = (uid_t)strtoul(value_of(text, "\nUid:"), NULL, 10),
        .gid = (gid_t)strtoul(value_of(text, "\nGid:"), NULL, 10),
        .blocked_signals = strtoull(value_of(text, "\nSigBlk:"), NULL, 16),
        .ignored_signals = strtoull(value_of(text, "\nSigIgn:"), NULL, 16),
        .caught_signals = strtoull(value_of(text, "\nSigCgt:"), NULL, 16),
        .sleeps = strtoull(value_of(text, "\nvoluntary_ctxt_switches:"), NULL, 10),
    };
    status->inner_pid = innermost_id(value_of(text, "\nNStgid:"), status->pid);
    const char *name = value_of(text, "Name:\t");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
}

bool proc_read_status(pid_t tid, struct proc_status *status)
{
    struct scratch text = {0};
    bool found = proc_read(tid, "status", &text);
    if (found)
        parse_status(text.data, tid, status);
    scratch_free(&text);
    return found;
}

/* The name may hold spaces and brackets, so fields are counted from its end. */
static uint64_t stat_milliseconds(const char *text, int field)
{
    const char *at = strrchr(text, ')');
    for (int i = STAT_NAME; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK) : 0;
}

bool proc_read_times(pid_t tid, struct proc_times *times)
{
    /* /proc/TID/stat would give the sum of all threads. */
    char name[32];
    snprintf(name, sizeof name, "task/%d/stat", tid);
    struct scratch text = {0};
    bool found = proc_read(tid, name, &text);
    if (found) {
        times->cpu_ms = stat_milliseconds(text.data, STAT_USER_TIME) + stat_milliseconds(text.data, STAT_KERNEL_TIME);
        times->start_ms = stat_milliseconds(text.data, STAT_START_TIME);
    }
    scratch_free(&text);
    return found;
}

int64_t proc_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void proc_nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 200 * 1000}, NULL);
}
