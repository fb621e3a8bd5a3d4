#include "collect/suspect.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "base/text.h"
#include "writer/proc.h"

enum suspicion {
    ENDED,
    WAITS_FOR_ANOTHER,
    NATIVE_PROGRAM,
    BUILD_SERVER,
    SDK_TOOL,
    DOTNET_PROGRAM,
};

struct kinship {
    pid_t child, parent;
};

void add_descendants(process_list *processes)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    VECTOR(struct kinship) all = {0};
    for (const struct dirent *entry; (entry = readdir(proc));) {
        struct proc_status status;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && proc_read_status(pid, &status))
            vector_push(&all, (struct kinship){pid, status.parent});
    }
    closedir(proc);
    struct map listed = {0};
    vector_each (pid, processes)
        map_add(&listed, (uint64_t)*pid);
    for (size_t i = 0; i < processes->count; i++)
        vector_each (pair, &all)
            if (pair->parent == processes->items[i] && map_add(&listed, (uint64_t)pair->child))
                vector_push(processes, pair->child);
    map_free(&listed);
    vector_free(&all);
}

/* A single-file or NativeAOT program maps no libcoreclr, but its runtime names its threads. */
static bool runs_dotnet(pid_t pid, const struct scratch *threads, struct scratch *text)
{
    scratch_each (const pid_t, tid, threads) {
        struct proc_status status;
        if (proc_read_status(*tid, &status) && starts_with(status.name, ".NET "))
            return true;
    }
    return proc_read(pid, "maps", text) && strstr(text->data, "/libcoreclr.so");
}

/* `dotnet test` and `dotnet run` start these. A build server stays on, idle, after its build. */
static enum suspicion judge_dotnet(pid_t pid, struct scratch *text)
{
    static const struct {
        const char *argument;
        enum suspicion suspicion;
    } tools[] = {
        {"VBCSCompiler.dll", BUILD_SERVER}, {"VBCSCompiler", BUILD_SERVER},   {"rzc.dll", BUILD_SERVER},
        {"MSBuild.dll", SDK_TOOL},          {"vstest.console.dll", SDK_TOOL}, {"datacollector.dll", SDK_TOOL},
    };
    proc_read(pid, "cmdline", text);
    for (size_t at = 0; at < text->size; at += strlen(text->data + at) + 1)
        for (size_t i = 0; i < COUNT_OF(tools); i++)
            if (strcmp(path_name(text->data + at), tools[i].argument) == 0)
                return tools[i].suspicion;
    return proc_read(pid, "maps", text) && strstr(text->data, "/Microsoft.DotNet.Cli.Utils.dll") ? SDK_TOOL
                                                                                                 : DOTNET_PROGRAM;
}

/* /proc/PID/syscall holds the number of the call that the process is blocked in, and then its arguments. */
static bool waits_for_child_or_pipe(pid_t pid, struct scratch *text)
{
    if (!proc_read(pid, "syscall", text))
        return false;
    char *arguments, path[64];
    long call = strtol(text->data, &arguments, 10);
    if (arguments == text->data)
        return false;
    if (call == SYS_wait4 || call == SYS_waitid || call == SYS_rt_sigsuspend)
        return true;
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%llu", pid, strtoull(arguments, NULL, 16));
    return (call == SYS_read || call == SYS_write || call == SYS_splice) && stat(path, &status) == 0 &&
           S_ISFIFO(status.st_mode);
}

static enum suspicion judge_process(pid_t pid)
{
    struct scratch threads = {0}, text = {0};
    struct proc_status status;
    proc_list_threads(pid, &threads);
    bool has_one_thread = scratch_count(&threads, pid_t) <= 1;
    enum suspicion suspicion = NATIVE_PROGRAM;
    if (!proc_read_status(pid, &status) || (has_one_thread && proc_has_ended(&status)))
        suspicion = ENDED;
    else if (runs_dotnet(pid, &threads, &text))
        suspicion = judge_dotnet(pid, &text);
    else if (has_one_thread && waits_for_child_or_pipe(pid, &text))
        suspicion = WAITS_FOR_ANOTHER;
    scratch_free(&threads);
    scratch_free(&text);
    return suspicion;
}

pid_t choose_suspect(const process_list *processes)
{
    pid_t chosen = 0;
    enum suspicion highest = WAITS_FOR_ANOTHER;
    uint64_t latest_start = 0;
    vector_each (pid, processes) {
        enum suspicion suspicion = judge_process(*pid);
        struct proc_times times;
        if (suspicion < highest || !proc_read_times(*pid, &times) ||
            (suspicion == highest && times.start_ms < latest_start))
            continue;
        chosen = *pid;
        highest = suspicion;
        latest_start = times.start_ms;
    }
    return chosen;
}
