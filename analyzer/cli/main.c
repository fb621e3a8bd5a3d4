#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *usage, *purpose;
    const char *details; /* for its own --help */
};

#define DUMP_OPTIONS                                                                                                   \
    "  --log FILE      the process's console log, for assert text\n"                                                   \
    "  --search DIR    look below DIR for libraries, assemblies and symbols\n"                                         \
    "  --no-files      read nothing but the dump\n"                                                                    \
    "  --layout FILE   try this layout file before the built-in ones\n"                                                \
    "  --quick         check only 256 MiB of the GC heap\n"                                                            \
    "  --deep          read source lines from the system's debug files too\n"                                          \
    "  --symbol-server URL, --debuginfod URL\n"                                                                        \
    "                  fetch missing libraries, assemblies and symbols from there\n"                                   \
    "  --cache DIR     keep downloads in DIR, not in ~/.cache/rtdump\n"

#define HEAP_OPTIONS                                                                                                   \
    "  --memory-limit MIB\n"                                                                                           \
    "                  past this, work in temporary files (half of the machine's)\n"                                   \
    "  --search DIR, --no-files, --layout FILE, --symbol-server URL, --cache DIR\n"                                    \
    "                  as for the report\n"

#define WRITING_OPTIONS                                                                                                \
    "  -o, --output FILE   the core to write\n"                                                                        \
    "  --format macho      write a Mach-O core, not an ELF core\n"

/* The first runs when no other is named. */
static const struct command COMMANDS[] = {
    {"", report_command, "[OPTIONS] DUMP", "name the cause",
     "DUMP is an ELF or Mach-O core, plain, compressed or in an archive.\n"
     "It may be - for standard input, or the URL of a file or a Helix work item.\n"
     "\nOptions:\n"
     "  --json          one JSON document on standard output\n"
     "  --threads       print every frame of every thread\n"
     "  --all           the same, and every finding\n" DUMP_OPTIONS "  --help, --version\n"
     "\nExit status: 0 no error found, 1 at least one, 2 could not analyse.\n"
     "See rtdump COMMAND --help, rtdump(1), rtdump-findings(7) and rtdump-json(5)."},
    {"tui", tui_command, "[OPTIONS] DUMP", "browse threads, frames and memory",
     "Options:\n" DUMP_OPTIONS "\nIn the browser, ? lists the keys and q quits. See rtdump(1)."},
    {"sos", sos_command, "[OPTIONS] DUMP [-c CMD]...", "SOS commands; a prompt without -c",
     "Options:\n"
     "  -c, --command CMD\n"
     "                  run CMD and end; -c help lists the commands\n"
     "  --json          one JSON document on standard output\n" DUMP_OPTIONS
     "\nExit status: 0, or 2 when a command failed. See rtdump-sos(7)."},
    {"memory", memory_command, "[OPTIONS] DUMP", "say what holds the memory",
     "Options:\n"
     "  --json          one JSON document on standard output\n"
     "  --html          one self-contained page, with a chart\n"
     "  --export gcdump|heapsnapshot|folded\n"
     "                  the heap, for other viewers; needs -o\n"
     "  -o, --output FILE\n"
     "                  write to FILE\n" HEAP_OPTIONS
     "\nExit status: 0, or 1 when memory ran out, or 2 without a readable heap.\nSee rtdump-memory(1)."},
    {"diff", diff_command, "[OPTIONS] OLD NEW", "say what grew between two dumps",
     "Options:\n"
     "  --json          one JSON document on standard output\n" HEAP_OPTIONS "\nSee rtdump-memory(1)."},
    {"triage", triage_command, "[OPTIONS] PATH|URL...", "many dumps, grouped by cause", NULL},
    {"collect", collect_command, "PID -o FILE", "dump a live process and let it go on",
     "Options:\n" WRITING_OPTIONS "\nExit status: 0, or 2 when no core was written. See rtdump-collect(1)."},
    {"run", run_command, "-o FILE -- COMMAND...", "run a command; dump it if it crashes",
     "Options:\n" WRITING_OPTIONS "  --timeout TIME      dump and kill the command after 90, 10m, 1h...\n"
     "  --children          watch the processes that the command starts, too\n"
     "\nIt exits as the command did, with 128 + the signal. See rtdump-collect(1)."},
    {"layout", layout_command, "LIBRARY|DUMP", "write a layout file for a runtime",
     "LIBRARY is libcoreclr or a single-file host. From a DUMP it writes what the\nmemory alone proves. The file, for "
     "--layout, goes to standard output.\nSee rtdump(1)."},
};

static const struct command *command_named(const char *name)
{
    for (size_t i = 1; i < COUNT_OF(COMMANDS); i++)
        if (strcmp(name, COMMANDS[i].name) == 0)
            return &COMMANDS[i];
    return NULL;
}

bool is_command_name(const char *word)
{
    return command_named(word);
}

static int print_usage(const struct command *commands, size_t count)
{
    puts("Usage:");
    for (const struct command *command = commands; command < commands + count; command++) {
        int width = printf("  rtdump %s%s%s", command->name, *command->name ? " " : "", command->usage);
        printf("%*s%s\n", width < 43 ? 44 - width : 1, "", command->purpose);
    }
    printf("\n%s\n", commands->details);
    return finish_output(EXIT_NO_ERROR_FOUND);
}

int print_help(void)
{
    puts("rtdump names the cause in a crash dump of a .NET process.\n");
    return print_usage(COMMANDS, COUNT_OF(COMMANDS));
}

int print_command_help(const char *name)
{
    return print_usage(command_named(name), 1);
}

int print_version(void)
{
    puts("rtdump " RTDUMP_VERSION);
    return finish_output(EXIT_NO_ERROR_FOUND);
}

int main(int argc, char **argv)
{
    const struct command *named = argc > 1 ? command_named(argv[1]) : NULL;
    if (argc > 1 && strcmp(argv[1], "help") == 0 && access(argv[1], F_OK) != 0) {
        named = argc > 2 ? command_named(argv[2]) : NULL;
        return named ? named->run(2, (char *[]){argv[2], "--help", NULL}) : print_help();
    }
    return named ? named->run(argc - 1, argv + 1) : COMMANDS[0].run(argc, argv);
}
