/* Backtraces of the failed threads, by libunwind. */
#pragma once

/* Loads libunwind, while the process is still sound. Without it no backtrace is printed. */
void backtrace_prepare(void);
/* Survives a stack or a loader list that is too damaged to walk. */
void backtrace_print_failures(void);
