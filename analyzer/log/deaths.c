/* How createdump, shells and service managers tell that a process died, and how they name its dump. */
#include <ctype.h>

#include "dump/dump.h"
#include "log/record.h"

/* The signal that a shell's words start with, or NULL. */
static const char *signal_called(const char *words)
{
    static const char *const NAMES[][2] = {
        {"Abort", "SIGABRT"},
        {"Segmentation fault", "SIGSEGV"},
        {"Illegal instruction", "SIGILL"},
        {"Bus error", "SIGBUS"},
        {"Trace/", "SIGTRAP"},
        {"Floating point exception", "SIGFPE"},
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (starts_with(words, NAMES[i][0]))
            return NAMES[i][1];
    return NULL;
}

static void read_dumped_process(struct parser *parser, struct record *record)
{
    if (decimal_at(record->rest))
        add_death(parser, record, (struct log_death){.pid = decimal_at(record->rest), .witness = WITNESS_CREATEDUMP});
}

/* Crashing thread 2a97 signal 11 (000b) */
static void read_dumped_signal(struct parser *parser, struct record *record)
{
    struct console_log *log = parser->log;
    if (log->deaths.count && vector_last(&log->deaths)->witness == WITNESS_CREATEDUMP)
        vector_last(&log->deaths)->signal = linux_signal_name((int)line_number_at(after(record->rest, " signal ")));
}

/* ./RunTests.sh: line 168:    21 Aborted    (core dumped) ... */
static void read_shell_notice(struct parser *parser, struct record *record)
{
    const char *pid = decimal_at(record->rest) ? after(record->rest, ": ") : NULL;
    const char *signal = pid ? signal_called(pid + strspn(pid, " \t0123456789")) : NULL;
    if (signal)
        add_death(parser, record,
                  (struct log_death){.pid = decimal_at(skip_blanks(pid)), .signal = signal, .witness = WITNESS_SHELL});
}

/* Aborted (core dumped) */
static void read_nameless_notice(struct parser *parser, struct record *record)
{
    const char *signal = NULL;
    for (const char *at = record->line; at < record->marker && !signal; at++)
        signal = signal_called(at);
    add_death(parser, record, (struct log_death){.signal = signal, .witness = WITNESS_SHELL});
}

/* systemd-coredump[30]: Process 21 (dotnet) of user 0 dumped core. */
static void read_coredump_notice(struct parser *parser, struct record *record)
{
    uint64_t pid = decimal_at(after(record->line, "Process "));
    if (pid && strstr(record->rest, "dumped core"))
        add_death(parser, record, (struct log_death){.pid = pid, .witness = WITNESS_CORE_HANDLER});
}

/* shop.service: Main process exited, code=dumped, status=6/ABRT */
static void read_service_notice(struct parser *parser, struct record *record)
{
    add_death(parser, record,
              (struct log_death){.signal = linux_signal_name((int)line_number_at(record->rest)),
                                 .witness = WITNESS_SERVICE_MANAGER});
}

/* [createdump] Writing full dump for process 21 to file C:\dumps\app.dmp. Only Windows' createdump names the pid here.
 */
static void read_written_process(struct parser *parser, struct record *record)
{
    if (strstr(record->line, "[createdump] Writing "))
        read_dumped_process(parser, record);
}

/* Windows ends a process with its exception's code, which shells print as a negative number, and some tools in hex. */
static void read_exit_code(struct parser *parser, struct record *record)
{
    const char *number = record->rest + strspn(record->rest, " :='(");
    uint32_t code = (uint32_t)strtoll(number, NULL, strncasecmp(number, "0x", 2) == 0 ? 16 : 10);
    if (windows_exception_name(code) && windows_exception_signal(code))
        add_death(parser, record,
                  (struct log_death){.signal = windows_exception_signal(code), .witness = WITNESS_SHELL});
}

/* coredump.<pid>.dmp, crashdump_<pid>.dmp, core.<pid> and core.<uid>.<pid> */
static void read_dump_name(struct parser *parser, struct record *record)
{
    if (record->marker > record->line && isalnum((unsigned char)record->marker[-1]))
        return;
    const char *pid = record->rest, *end = pid + strspn(pid, "0123456789");
    if (end > pid && *end == '.' && decimal_at(end + 1)) {
        pid = end + 1;
        end = pid + strspn(pid, "0123456789");
    }
    if (!isalnum((unsigned char)*end) && !(*end == '.' && isdigit((unsigned char)end[1])))
        add_pid(parser, decimal_at(pid));
}

const struct marker DEATH_MARKERS[] = {
    {"Gathering state for process ", read_dumped_process},
    {"Crashing thread ", read_dumped_signal},
    {": line ", read_shell_notice},
    {"(core dumped)", read_nameless_notice},
    {") of user ", read_coredump_notice},
    {"code=dumped, status=", read_service_notice},
    {" for process ", read_written_process},
    {"xit code", read_exit_code},
    {"xit Code", read_exit_code},
    {"xited with code", read_exit_code},
    {"ommand exited with", read_exit_code},
    {"coredump.", read_dump_name},
    {"crashdump_", read_dump_name},
    {"core.", read_dump_name},
    {0},
};
