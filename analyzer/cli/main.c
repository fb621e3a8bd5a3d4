#include <stdio.h>

#include "cli/commands.h"
#include "cli/options.h"

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *usage, *purpose;
};

/* The first runs when no other is named. */
static const struct command COMMANDS[] = {
    {"", report_command, "[OPTIONS] DUMP", "name the cause"},
    {"tui", tui_command, "[OPTIONS] DUMP", "browse threads, frames and memory"},
    {"sos", sos_command, "[OPTIONS] DUMP [-c CMD]...", "SOS commands; a prompt without -c"},
    {"triage", triage_command, "[OPTIONS] PATH|URL...", "many dumps, grouped by cause"},
    {"collect", collect_command, "PID -o FILE", "dump a live process and let it go on"},
    {"run", run_command, "-o FILE -- COMMAND...", "run a command; dump it if it crashes"},
    {"layout", layout_command, "LIBRARY", "write a layout file for a runtime"},
};

int print_help(void)
{
    puts("rtdump names the cause in a crash dump of a .NET process.\n\nUsage:");
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        int width = printf("  rtdump %s%s%s", COMMANDS[i].name, i ? " " : "", COMMANDS[i].usage);
        printf("%*s%s\n", width < 43 ? 44 - width : 1, "", COMMANDS[i].purpose);
    }
    puts("\nDUMP is an ELF or Mach-O core, plain or compressed; - is standard input.\n"
         "It may be a URL, of a file or of a Helix work item.\n"
         "\nOptions:\n"
         "  --json          one JSON document on standard output\n"
         "  --log FILE      the process's console log, for assert text\n"
         "  --search DIR    look below DIR for libraries, assemblies and symbols\n"
         "  --no-files      read nothing but the dump\n"
         "  --layout FILE   try this layout file before the built-in ones\n"
         "  --deep          check the whole GC heap, not only 256 MiB\n"
         "  --threads       print every frame of every thread\n"
         "  --symbol-server URL, --debuginfod URL\n"
         "                  fetch missing libraries, assemblies and symbols from there\n"
         "  --cache DIR     keep downloads in DIR, not in ~/.cache/rtdump\n"
         "  --help, --version\n"
         "\nOptions of collect and run:\n"
         "  --format macho  write a Mach-O core, not an ELF core\n"
         "  --timeout TIME  run: dump and kill the command after 90, 10m, 1h...\n"
         "  --children      run: watch the processes that the command starts, too\n"
         "\nExit status: 0 no error found, 1 at least one, 2 could not analyse.\n"
         "See rtdump(1), rtdump-findings(7) and rtdump-json(5).");
    return finish_output(EXIT_NO_ERROR_FOUND);
}

int main(int argc, char **argv)
{
    for (size_t i = 1; argc > 1 && i < COUNT_OF(COMMANDS); i++)
        if (strcmp(argv[1], COMMANDS[i].name) == 0)
            return COMMANDS[i].run(argc - 1, argv + 1);
    return COMMANDS[0].run(argc, argv);
}
