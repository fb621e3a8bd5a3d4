#include "sos/engineers/engineers.h"
#include "sos/table.h"

static const struct sos_command COMMANDS[] = {
    {"gcinfo", NULL, sos_gcinfo, "METHODDESC|ADDRESS", "Show where a method's code keeps references.",
     "+ and - say which registers and stack slots start and stop holding one. clrstack -gc shows their values.", false},
    {"ehinfo", NULL, sos_ehinfo, "METHODDESC|ADDRESS", "Show the exception clauses of a method's code.", NULL, false},
    {"dumpil", NULL, sos_dumpil, "METHODDESC", "Disassemble a method's IL.", NULL, false},
    {"dumplog", NULL, sos_dumplog, "[FILE]", "Print the stress log, newest message first, or write it to FILE.",
     "The runtime keeps one when it is started with DOTNET_StressLog=1.", false},
    {"dumpgcdata", NULL, sos_dumpgcdata, "", "Count the GC's reasons to compact, and its other mechanisms.", NULL,
     false},
    {"runtimes", NULL, sos_runtimes, "", "List the .NET runtimes in the process.", NULL, true},
};

const struct sos_group sos_engineer_commands = {"Runtime internals", COMMANDS, COUNT_OF(COMMANDS)};
